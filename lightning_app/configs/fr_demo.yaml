# A small PCT, trained from scratch on the data of `livefair demo` and tested on people held out of it.
base: fr_balancedface.yaml
model:
  init_args:
    depths: [1, 1, 1, 1]
    race_depths: [1, 1, 1, 1]
    widths: [16, 32, 48, 64]
    embedding_size: 64
    scale: 16.0 # the paper's 64 suits thousands of identities
    margin: 0.2
    learning_rate: 0.05
    milestones: [6, 9]
data:
  init_args:
    root: demo/data
    train: identities
    test: identities
    test_fraction: 0.2
    dev_fraction: 0.15
    folds: 5
    images_per_step: 32
    image_size: 32
    num_workers: 0
trainer:
  devices: 1
  precision: 32-true # 16 bits save nothing at this size
  max_epochs: 10
