base: fr_balancedface.yaml
model:
  init_args:
    depths: [1, 1, 1, 1]
    race_depths: [1, 1, 1, 1]
    widths: [16, 16, 16, 16]
    embedding_size: 16
    milestones: [1]
data:
  init_args:
    train: [people]
    test: [people]
    batch_size: 8
    images_per_step: 16
    image_size: 32
    folds: 2
trainer:
  accelerator: cpu
  precision: 32-true
  max_epochs: 2
  log_every_n_steps: 1
