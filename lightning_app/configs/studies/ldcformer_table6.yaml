title: "LDCformer Table 6: unseen domains"
config: fas_ocim.yaml
protocols: [OCI-M, OMI-C, OCM-I, ICM-O]
variants:
  ldcformer: {}
metrics: [hter, auc]
paper:
  OCI-M:
    ldcformer: {hter: 4.52, auc: 98.77}
  OMI-C:
    ldcformer: {hter: 2.33, auc: 99.70}
  OCM-I:
    ldcformer: {hter: 5.36, auc: 98.69}
  ICM-O:
    ldcformer: {hter: 6.77, auc: 97.89}
