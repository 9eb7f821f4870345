title: "LDCformer Table 8: unseen 3D masks"
config: fas_masks.yaml
protocols: [OS-3DMAD, OS-HKBU, OS-3DMask]
variants:
  ldcformer: {}
metrics: [hter, auc]
paper:
  OS-3DMAD:
    ldcformer: {hter: 0.17, auc: 99.99}
  OS-HKBU:
    ldcformer: {hter: 8.60, auc: 97.19}
  OS-3DMask:
    ldcformer: {hter: 30.83, auc: 75.57}
notes:
  - Each mask set is tested whole. The paper names neither its split nor its version of HKBU-MARs.
