# LDCformer trained on OULU-NPU and SiW, and tested on 3D masks, which it has not seen.
# --data.protocol chooses: OS-3DMAD, OS-HKBU, OS-3DMask.
base: fas_ocim.yaml
data:
  init_args:
    protocol: OS-3DMAD
