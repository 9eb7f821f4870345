title: "LDCformer Table 5: OULU-NPU"
config: fas_oulu.yaml
protocols: [OULU-1, OULU-2, OULU-3, OULU-4]
variants:
  ldcformer: {}
metrics: [apcer, bpcer, acer]
paper:
  OULU-1:
    ldcformer: {apcer: 0.00, bpcer: 0.00, acer: 0.00}
  OULU-2:
    ldcformer: {apcer: 0.36, bpcer: 0.28, acer: 0.32}
  OULU-3:
    ldcformer: {apcer: 0.75 ± 0.94, bpcer: 0.06 ± 0.13, acer: 0.21 ± 0.43}
  OULU-4:
    ldcformer: {apcer: 0.38 ± 0.63, bpcer: 0.13 ± 0.21, acer: 0.25 ± 0.42}
notes:
  - The paper does not say whether its APCER is the worst attack type's or the pooled one.
