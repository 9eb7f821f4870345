# fas_deploy.yaml with a ViT-Tiny, for video on a CPU. Prepare the data with --detector yunet.
base: fas_deploy.yaml
model:
  init_args:
    backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k
