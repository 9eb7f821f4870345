# LDCformer's recipe on DINOv2 with registers (ViT-B/14, a 16 x 16 grid). This is not in the paper.
# The rates are those published for fine-tuning it on OCIM (arXiv 2604.19196).
base: fas_ocim.yaml
model:
  init_args:
    backbone: vit_base_patch14_reg4_dinov2.lvd142m
    backbone_learning_rate: 0.000005
    learning_rate: 0.00005
