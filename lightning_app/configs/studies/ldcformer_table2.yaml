# How many leading blocks get an LDC encoder, under L_ls alone.
title: "LDCformer Table 2: number of LDC encoders"
config: fas_ocim.yaml
settings: {model.dual_weight: 0, model.sc_weight: 0, model.trip_weight: 0, model.tran_weight: 0}
protocols: [ICM-O]
variants:
  N1=0: {model.ldc_blocks: 0}
  N1=1: {model.ldc_blocks: 1}
  N1=2: {model.ldc_blocks: 2}
  N1=3: {model.ldc_blocks: 3}
  N1=4: {model.ldc_blocks: 4}
  N1=5: {model.ldc_blocks: 5}
  N1=6: {model.ldc_blocks: 6}
  N1=7: {model.ldc_blocks: 7}
  N1=8: {model.ldc_blocks: 8}
  N1=9: {model.ldc_blocks: 9}
  N1=10: {model.ldc_blocks: 10}
  N1=11: {model.ldc_blocks: 11}
  N1=12: {model.ldc_blocks: 12}
metrics: [hter, auc]
paper:
  ICM-O:
    N1=0: {hter: 15.67, auc: 88.71}
    N1=1: {hter: 12.70, auc: 93.04}
    N1=2: {hter: 12.21, auc: 94.36}
    N1=3: {hter: 12.23, auc: 93.67}
    N1=4: {hter: 12.99, auc: 92.68}
    N1=5: {hter: 12.84, auc: 93.89}
    N1=6: {hter: 12.55, auc: 94.11}
    N1=7: {hter: 12.84, auc: 94.30}
    N1=8: {hter: 12.83, auc: 94.15}
    N1=9: {hter: 12.78, auc: 94.35}
    N1=10: {hter: 12.40, auc: 94.17}
    N1=11: {hter: 12.85, auc: 94.21}
    N1=12: {hter: 13.96, auc: 92.79}
