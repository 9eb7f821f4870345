title: "PCT: attention heads"
config: fr_balancedface.yaml
settings: {model.method: pct}
variants:
  H=1: {model.heads: 1}
  H=2: {model.heads: 2}
  H=4: {model.heads: 4}
