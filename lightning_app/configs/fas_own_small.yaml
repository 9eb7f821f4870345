# fas_own.yaml for video on a CPU: smaller views and the faster detector.
# Prepare each folder with `--for fas_own_small.yaml`.
base: fas_own.yaml
data:
  init_args:
    crop_detector: yunet
    crop_size: 224
    image_size: 224 # two views of 112
