seed_everything: 0
trainer:
  accelerator: cpu
  strategy: auto
  devices: auto
  num_nodes: 1
  precision: 32-true
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: 12
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 1
  enable_checkpointing: false
  enable_progress_bar: null
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: false
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: modules.ldcformer_fas.LDCformerFAS
  init_args:
    backbone: vit_tiny_patch16_224
    backbone_args:
      depth: 2
      embed_dim: 16
      num_heads: 2
      patch_size: 8
    pretrained: false
    ldc_blocks: 1
    operator: ldc
    ls_weight: 1.0
    dual_weight: 0.0
    sc_weight: 0.0
    trip_weight: 0.1
    tran_weight: 0.1
    learning_rate: 0.002
    auxiliary_backbone: resnet10t
    auxiliary_args:
      layers:
      - 1
      - 1
      - 1
      - 1
      channels:
      - 16
      - 16
      - 16
      - 16
      output_stride: 16
      stem_width: 16
    auxiliary_learning_rate: 0.0005
    auxiliary_epochs: 100
    auxiliary_weights: null
    image_size: 0
    families: 0
data:
  class_path: datamodules.liveness.datamodule.LivenessDataModule
  init_args:
    root: data
    protocol: null
    train:
    - office
    dev: null
    test:
    - street
    batch_size: 12
    image_size: 32
    augment: true
    select_on: dev
    score_by: video
    num_workers: null
wandb:
  mode: auto
  project: livefair
  entity: null
  group: null
  tags: []
  variant: null
checkpoint_every_seconds: 300
