# PCT on BUPT-Globalface: the same recipe on the larger, unbalanced set.
base: fr_balancedface.yaml
data:
  init_args:
    train: bupt_globalface
