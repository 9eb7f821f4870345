# LDCformer on SiW's own protocols.
# --data.protocol chooses: SiW-1, SiW-2-1 to SiW-2-4, SiW-3-1, SiW-3-2.
base: fas_ocim.yaml
data:
  init_args:
    protocol: SiW-1
