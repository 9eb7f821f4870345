# LDCformer trained on PADISI-Face's full-face attacks, and tested on a partial one.
# --data.protocol chooses: PADISI-funny-eye, PADISI-paper-glasses.
base: fas_ocim.yaml
data:
  init_args:
    protocol: PADISI-funny-eye
