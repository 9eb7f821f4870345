# The local operator, under L_ls alone. `vanilla` is the paper's "ViT + CNN".
title: "LDCformer Table 3: local operators"
config: fas_ocim.yaml
settings: {model.dual_weight: 0, model.sc_weight: 0, model.trip_weight: 0, model.tran_weight: 0}
protocols: [ICM-O]
variants:
  vit: {model.ldc_blocks: 0}
  vanilla: {model.operator: vanilla}
  lbc: {model.operator: lbc}
  sobel: {model.operator: sobel}
  cdc: {model.operator: cdc}
  c_cdc: {model.operator: c_cdc}
  ldc: {model.operator: ldc}
metrics: [hter, auc]
paper:
  ICM-O:
    vit: {hter: 15.67, auc: 88.71}
    vanilla: {hter: 14.12, auc: 89.59}
    lbc: {hter: 13.67, auc: 90.45}
    sobel: {hter: 13.48, auc: 91.54}
    cdc: {hter: 13.30, auc: 90.93}
    c_cdc: {hter: 12.99, auc: 90.92}
    ldc: {hter: 12.21, auc: 94.36}
