# A small LDCformer under all five losses, trained from scratch on the data of `livefair demo`.
base: fas_ocim.yaml
model:
  init_args:
    # A ViT behind one convolution: from so few videos, a linear patch embedding learns faces, not textures.
    backbone: vit_tiny_r_s16_p8_224
    backbone_args:
      depth: 2
      embed_dim: 32
      num_heads: 2
      mlp_ratio: 2
      patch_size: 2 # of the convolution's output, so 8 pixels
      class_token: false
      global_pool: avg
    pretrained: false
    learning_rate: 0.002
    auxiliary_backbone: resnet10t
    auxiliary_args:
      channels: [16, 24, 32, 48]
      stem_width: 16
      output_stride: 16
    auxiliary_learning_rate: 0.002
    auxiliary_epochs: 12
data:
  init_args:
    root: demo/data
    image_size: 64
    num_workers: 0
trainer:
  devices: 1
  precision: 32-true # 16 bits save nothing at this size
  max_epochs: 24
  check_val_every_n_epoch: 3
