"""The values that PCTFairFR's settings may take."""

from collections.abc import Mapping
from typing import Any, Literal

from losses.arcface import arcface_loss
from losses.cosface import cosface_loss
from modules.errors import ModelError
from modules.networks.iresnet import DEPTHS, STAGES

Backbone = Literal["iresnet18", "iresnet34", "iresnet50", "iresnet100"]
MARGIN_LOSSES = {"arcface": arcface_loss, "cosface": cosface_loss}


def check_settings(settings: Mapping[str, Any]) -> None:
    choices = {
        "method": ("pct", "baseline", "mtl"),
        "backbone": DEPTHS,
        "race_backbone": DEPTHS,
        "margin_loss": MARGIN_LOSSES,
    }
    for name, allowed in choices.items():
        if settings[name] not in allowed:
            raise ModelError(f"{name} is {settings[name]!r}; choose from {', '.join(allowed)}.")
    if settings["identities"] < 2 or settings["image_size"] < 1:
        raise ModelError(
            "PCTFairFR needs image_size and at least 2 identities. `fit` takes both from the data."
        )
    if settings["method"] != "baseline" and settings["race_weight"] and settings["groups"] < 2:
        raise ModelError(
            f"Method {settings['method']} learns from at least 2 groups, and the training data has "
            f"{settings['groups']}. Prepare data with group labels, or set --model.method baseline. "
            "To fine-tune a trained PCT without them, set --model.race_weight 0."
        )
    for name in ("depths", "race_depths", "widths"):
        if settings[name] is not None and (len(settings[name]) != len(STAGES) or min(settings[name]) < 1):
            raise ModelError(
                f"{name} is {list(settings[name])}; give a positive number for each of 4 stages."
            )
    for name in ("embedding_size", "heads", "scale"):
        if not settings[name] > 0:
            raise ModelError(f"{name} is {settings[name]}; it must be positive.")
    for name in ("race_learning_rate", "margin", "race_weight"):
        if not settings[name] >= 0:
            raise ModelError(f"{name} is {settings[name]}; it must be 0 or more.")
    if settings["method"] == "pct":
        stages, heads = list(settings["ct_stages"]), settings["heads"]
        if not stages or not set(stages) <= set(STAGES):
            raise ModelError(
                f"ct_stages is {stages}; name stages from 1 to 4, or set --model.method baseline."
            )
        if uneven := [
            settings["widths"][stage - 1] for stage in stages if settings["widths"][stage - 1] % heads
        ]:
            raise ModelError(
                f"{heads} heads do not divide a stage's {uneven[0]} channels. Change heads or widths."
            )
