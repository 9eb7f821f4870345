"""A trial run's figures: accuracy and gaps from its scores, and what its attention does on unseen faces."""

import copy
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score, roc_curve
from torch import Tensor

from datamodules.store import Store
from modules.networks import pct_probes
from modules.pct_fair_fr import PCTFairFR

SHARED_FMR = 0.01
PROBED_IMAGES = 64


def score_figures(scores: pd.DataFrame) -> dict[str, float]:
    """Rates are in percent. AUC is over every pair; the rest is over pairs within a group."""
    within = scores[scores["group"] == scores["group_b"]]
    impostors = within[within["label"] == 0]
    threshold = impostors["score"].quantile(1 - SHARED_FMR)
    fmr = 100 * (impostors["score"] >= threshold).groupby(impostors["group"]).mean()
    eer = pd.Series({group: _eer(pairs) for group, pairs in within.groupby("group")})
    return {
        "AUC": 100 * roc_auc_score(scores["label"], scores["score"]),
        **eer.add_prefix("EER, ").to_dict(),
        "EER, highest less lowest": eer.max() - eer.min(),
        **fmr.add_prefix("FMR, ").to_dict(),
        "FMR, highest less lowest": fmr.max() - fmr.min(),
        "FMR, highest over lowest": fmr.max() / fmr.min(),
    }


def _eer(pairs: pd.DataFrame) -> float:
    fmr, tmr, _ = roc_curve(pairs["label"], pairs["score"])
    return 100 * float(np.interp(0, fmr - (1 - tmr), fmr))


@torch.no_grad()
def attention_figures(checkpoint: Path, store: Path, people: Collection[str]) -> dict[str, float]:
    """By stage: attention's entropy, and how far unit embeddings move without `eps` or its attention."""
    model = PCTFairFR.load_from_checkpoint(checkpoint, map_location="cpu", weights_only=True).eval()
    images = _sampled_images(Store(store), people, model.hparams["image_size"])
    entropies = []
    for batch in images.split(pct_probes.SAMPLED_IMAGES):
        with pct_probes.probed(model.network, pct_probes.entropy) as found:
            model.network(batch)
        entropies.append(found)
    whole, figures = model(images), {}
    for stage in model.network.cross_transformers():
        figures[f"entropy, stage {stage}"] = float(np.mean([found[stage] for found in entropies]))
        changed = copy.deepcopy(model)
        attention = changed.network.cross_transformers()[stage].identity
        for parameter in attention.query.parameters():
            parameter.zero_()
        figures[f"moved by uniform attention, stage {stage}"] = _distance(changed(images), whole)
        attention.output.weight.zero_()  # the bias stays, so that a constant shift cannot pass for `eps`
        figures[f"moved without eps, stage {stage}"] = _distance(changed(images), whole)
    return figures


def _sampled_images(store: Store, people: Collection[str], size: int) -> Tensor:
    faces = store.manifest(["subject", "first_crop"])
    crops = faces["first_crop"][faces["subject"].isin(people)].sample(frac=1, random_state=0)
    return torch.from_numpy(np.stack([store.image(crop, size) for crop in crops.head(PROBED_IMAGES)]))


def _distance(embeddings: Tensor, others: Tensor) -> float:
    return float((embeddings - others).norm(dim=1).mean())
