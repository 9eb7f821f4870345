title: "LDCformer Table 9: unseen partial attacks"
config: fas_padisi.yaml
protocols: [PADISI-funny-eye, PADISI-paper-glasses]
variants:
  ldcformer: {}
metrics: [hter, auc]
paper:
  PADISI-funny-eye:
    ldcformer: {hter: 8.63, auc: 96.23}
  PADISI-paper-glasses:
    ldcformer: {hter: 2.35, auc: 99.33}
notes:
  - The paper does not list its full-face attacks or its halves of the live faces, so the split is ours.
