backbone: iresnet34
ct_stages:
- 2
- 4
decay_factor: 0.1
depths:
- 1
- 1
- 1
- 1
embedding_size: 16
groups: 2
heads: 2
identities: 12
image_size: 32
initial_weights: null
learning_rate: 0.1
margin: 0.35
margin_loss: arcface
method: pct
milestones:
- 1
momentum: 0.9
race_backbone: iresnet18
race_depths:
- 1
- 1
- 1
- 1
race_learning_rate: 0.01
race_weight: 1.0
scale: 64.0
weight_decay: 0.0005
widths:
- 16
- 16
- 16
- 16
