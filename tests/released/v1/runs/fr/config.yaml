seed_everything: 0
trainer:
  accelerator: cpu
  strategy: auto
  devices: auto
  num_nodes: 1
  precision: 32-true
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: 2
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 1
  enable_checkpointing: false
  enable_progress_bar: null
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: 5.0
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: false
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: modules.pct_fair_fr.PCTFairFR
  init_args:
    identities: 0
    groups: 0
    image_size: 0
    method: pct
    backbone: iresnet34
    race_backbone: iresnet18
    depths:
    - 1
    - 1
    - 1
    - 1
    race_depths:
    - 1
    - 1
    - 1
    - 1
    widths:
    - 16
    - 16
    - 16
    - 16
    embedding_size: 16
    ct_stages:
    - 2
    - 4
    heads: 2
    initial_weights: null
    margin_loss: arcface
    scale: 64.0
    margin: 0.35
    race_weight: 1.0
    learning_rate: 0.1
    race_learning_rate: 0.01
    momentum: 0.9
    weight_decay: 0.0005
    milestones:
    - 1
    decay_factor: 0.1
data:
  class_path: datamodules.recognition.datamodule.RecognitionDataModule
  init_args:
    root: data
    train:
    - people
    test:
    - people
    batch_size: 8
    images_per_step: 16
    image_size: 32
    num_workers: null
    test_fraction: 0.3333333333333333
    dev_fraction: 0.4
    max_dev_identities: 400
    pairs_per_group: 6000
    folds: 2
    split_seed: 0
wandb:
  mode: auto
  project: livefair
  entity: null
  group: null
  tags: []
  variant: null
checkpoint_every_seconds: 300
