# No cross transformer, one after a single stage, and one after each.
title: "PCT: stages"
config: fr_balancedface.yaml
variants:
  without_ct: {model.method: baseline}
  stage1: {model.method: pct, model.ct_stages: [1]}
  stage2: {model.method: pct, model.ct_stages: [2]}
  stage3: {model.method: pct, model.ct_stages: [3]}
  stage4: {model.method: pct, model.ct_stages: [4]}
  all_stages: {model.method: pct, model.ct_stages: [1, 2, 3, 4]}
