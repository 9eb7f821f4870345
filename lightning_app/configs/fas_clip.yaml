# LDCformer's recipe on CLIP's ViT-B/16. This is not in the paper.
# The backbone's rate is the one that FLIP fine-tunes it with; new layers keep the paper's.
base: fas_ocim.yaml
model:
  init_args:
    backbone: vit_base_patch16_clip_quickgelu_224.openai
    backbone_learning_rate: 0.000001
