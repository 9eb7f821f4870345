title: "LDCformer Table 7: two source domains"
config: fas_ocim.yaml
protocols: [MI-C, MI-O]
variants:
  ldcformer: {}
metrics: [hter, auc]
paper:
  MI-C:
    ldcformer: {hter: 15.56, auc: 90.09}
  MI-O:
    ldcformer: {hter: 17.56, auc: 90.08}
