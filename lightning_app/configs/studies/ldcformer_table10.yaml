# Other backbones under all four losses. Only a ViT takes LDC encoders.
title: "LDCformer Table 10: backbones"
config: fas_ocim.yaml
protocols: [ICM-O]
variants:
  mobilevit: {model.backbone: mobilevit_s.cvnets_in1k, model.backbone_args: null, model.ldc_blocks: 0}
  ldcformer: {}
  resnet18: {model.backbone: resnet18.a1_in1k, model.backbone_args: null, model.ldc_blocks: 0}
  resnet34: {model.backbone: resnet34.a1_in1k, model.backbone_args: null, model.ldc_blocks: 0}
metrics: [hter, auc]
costs: true
paper:
  ICM-O:
    mobilevit: {hter: 10.32, auc: 95.92, parameters: 5.63, flops: 33.08, fps: 76.71}
    ldcformer: {hter: 6.77, auc: 97.89, parameters: 87.57, flops: 303.91, fps: 32.73}
    resnet18: {hter: 11.96, auc: 93.95, parameters: 12.51, flops: 33.99, fps: 53.72}
    resnet34: {hter: 11.77, auc: 94.82, parameters: 22.62, flops: 67.38, fps: 48.85}
notes:
  - The paper does not name its MobileViT; MobileViT-S is the one of that size.
