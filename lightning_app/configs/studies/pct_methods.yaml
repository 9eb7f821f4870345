# PCT against its two comparisons. For BUPT-Globalface add --config fr_globalface.yaml, and for
# ResNet-50 --model.backbone iresnet50, each with an --out of its own.
title: "PCT: methods"
config: fr_balancedface.yaml
variants:
  baseline_arcface: {model.method: baseline, model.margin_loss: arcface}
  mtl_arcface: {model.method: mtl, model.margin_loss: arcface}
  pct_arcface: {model.method: pct, model.margin_loss: arcface}
  baseline_cosface: {model.method: baseline, model.margin_loss: cosface}
  mtl_cosface: {model.method: mtl, model.margin_loss: cosface}
  pct_cosface: {model.method: pct, model.margin_loss: cosface}
