# LDCformer on OULU-NPU's own protocols.
# --data.protocol chooses: OULU-1, OULU-2, OULU-3-1 to OULU-3-6, OULU-4-1 to OULU-4-6.
base: fas_ocim.yaml
data:
  init_args:
    protocol: OULU-1
