base: fas_ocim.yaml
model:
  init_args:
    backbone: vit_tiny_patch16_224
    backbone_args: {depth: 3, embed_dim: 24, num_heads: 2, patch_size: 8}
    pretrained: false
    learning_rate: 0.002
    auxiliary_args: {layers: [1, 1, 1, 1], channels: [16, 16, 16, 16], output_stride: 16}
data:
  init_args:
    batch_size: 12
    image_size: 32
trainer:
  accelerator: cpu
  precision: 32-true
  max_epochs: 2
  log_every_n_steps: 1
