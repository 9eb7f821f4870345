# LDCformer's recipe on DINOv2 with registers (ViT-B/14, a 16 x 16 grid). This is not in the paper.
# The rate is the paper's, and has not been tuned for this backbone.
base: fas_ocim.yaml
model:
  init_args:
    backbone: vit_base_patch14_reg4_dinov2.lvd142m
