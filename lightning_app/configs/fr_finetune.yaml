# A short, gentle run from trained weights, which also give the network's sizes and the class centres:
#   livefair fit --config fr_finetune.yaml --init RUN_OR_MODEL_OR_FILE --data.train YOUR_DATASET
base: fr_balancedface.yaml
model:
  init_args:
    learning_rate: 0.005
    schedule: cosine
    warmup_steps: 50
trainer:
  max_epochs: 4
