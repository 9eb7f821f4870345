# The bounded scores against plain scaled dot products, which training turns one-hot.
title: "PCT: attention scores"
config: fr_balancedface.yaml
settings: {model.method: pct}
variants:
  normalised: {model.normalised_attention: true}
  unnormalised: {model.normalised_attention: false}
