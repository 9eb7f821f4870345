# LDCformer with the paper's recipe, on every device present.
seed_everything: 0
model:
  class_path: modules.ldcformer_fas.LDCformerFAS
  init_args:
    backbone: vit_base_patch16_224.augreg_in21k_ft_in1k
    ldc_blocks: 2
    operator: ldc
    dual_weight: 0.004
    sc_weight: 0.004
    trip_weight: 0.1
    tran_weight: 0.1
    learning_rate: 0.0001
    auxiliary_backbone: resnet18.a1_in1k
    auxiliary_learning_rate: 0.0005
    auxiliary_epochs: 100
data:
  class_path: datamodules.liveness.datamodule.LivenessDataModule
  init_args:
    # The protocol is ICM-O unless `protocol`, or your own `train`, `dev` and `test` lists, are given.
    root: data
    batch_size: 18
    image_size: 224
trainer:
  max_epochs: 200
