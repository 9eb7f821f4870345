# Liveness from a few hundred of your own captures: a linear head on a frozen DINOv2.
# Prepare each folder with `--for fas_own.yaml`, and list them with --data.train '[NAME, ...]'.
seed_everything: 0
model:
  class_path: modules.frozen_fas.FrozenFAS
  init_args:
    backbone: vit_small_patch14_dinov2.lvd142m
    views: [face, wide]
    blocks: [4, 12]
    penalty: 15
data:
  class_path: datamodules.liveness.datamodule.LivenessDataModule
  init_args:
    root: data
    train: [liveness_folder]
    crop_margin: 1.4 # so the face view, its middle half, has a margin of 0.2
    crop_size: 336
    image_size: 336 # two views of 168
    batch_size: 64
    threshold_anchor: 9
    # Other cameras' framing, exposure, colour and finish. Unless `p` is given, each changes half of the images.
    transforms:
      - {class_path: datamodules.augmentation.FrameEdge}
      - {class_path: HorizontalFlip}
      - class_path: Affine # border_mode 4 mirrors
        init_args: {scale: [0.9, 1.1], translate_percent: [-0.02, 0.02], rotate: [-10, 10], keep_ratio: true, border_mode: 4}
      - {class_path: RandomGamma, init_args: {gamma_limit: [60, 220], p: 0.6}}
      - {class_path: RandomBrightnessContrast, init_args: {brightness_limit: 0.25, contrast_limit: 0.4, p: 0.6}}
      - {class_path: ColorJitter, init_args: {brightness: 0, contrast: 0, saturation: 0.4, hue: 0}}
      - {class_path: RGBShift, init_args: {r_shift_limit: 12, g_shift_limit: 12, b_shift_limit: 12}}
      - class_path: OneOf
        init_args:
          p: 0.4
          transforms:
            - {class_path: GaussNoise, init_args: {std_range: [0.005, 0.025]}}
            - class_path: Downscale # by area, then linearly back
              init_args: {scale_range: [0.6, 0.9], interpolation_pair: {downscale: 3, upscale: 1}}
            - {class_path: ImageCompression, init_args: {quality_range: [60, 95]}}
    # What an attacker might do to a picture. Each goes well beyond what a working camera does.
    attack_transforms:
      - class_path: OneOf
        init_args:
          p: 0.2
          transforms:
            - {class_path: MultiplicativeNoise, init_args: {multiplier: [0.1, 0.4]}}
            - {class_path: MultiplicativeNoise, init_args: {multiplier: [1.5, 3]}}
            - {class_path: GaussianBlur, init_args: {sigma_limit: [1.5, 4]}}
            - class_path: Downscale
              init_args: {scale_range: [0.15, 0.4], interpolation_pair: {downscale: 3, upscale: 1}}
            - {class_path: ImageCompression, init_args: {quality_range: [5, 30]}}
            - {class_path: GaussNoise, init_args: {std_range: [0.03, 0.08]}}
trainer:
  max_steps: 20
  check_val_every_n_epoch: 1000 # only the last weights are scored: they have seen the most
  log_every_n_steps: 1
