# PCT on BUPT-Balancedface, with the paper's recipe. docs/pct.md explains each setting.
seed_everything: 0
model:
  class_path: modules.pct_fair_fr.PCTFairFR
  init_args:
    method: pct # or baseline, mtl
    backbone: iresnet34 # or iresnet50
    race_backbone: iresnet18
    ct_stages: [1, 2, 3, 4]
    heads: 2
    margin_loss: arcface # or cosface
    scale: 64.0
    margin: 0.35
    race_weight: 1.0
    learning_rate: 0.1
    race_learning_rate: 0.01
    momentum: 0.9
    weight_decay: 0.0005
    milestones: [16, 24, 28]
    decay_factor: 0.1
data:
  class_path: datamodules.recognition.datamodule.RecognitionDataModule
  init_args:
    root: data
    train: bupt_balancedface
    batch_size: 32 # per device
    images_per_step: 256 # over all devices; accumulation makes up the rest
    image_size: 112
trainer:
  max_epochs: 32
  gradient_clip_val: 5.0
