base: fas_own.yaml
model:
  init_args:
    backbone: vit_tiny_patch16_224
    backbone_args: {depth: 2, embed_dim: 24, num_heads: 2, patch_size: 4}
    pretrained: false
    blocks: [1, 2]
data:
  init_args:
    train: [oulu_npu, casia_fasd]
    test: [msu_mfsd]
    crop_margin: 0.2
    crop_size: 32
    image_size: 32
    batch_size: 16
trainer:
  accelerator: cpu
  precision: 32-true
  max_steps: 6
