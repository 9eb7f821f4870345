"""Proving that an export computes what its checkpoint does."""

import numpy as np
import torch

from lightning_app.inference.model_folder import ModelFolder, RuntimeCheck
from lightning_app.inference.runtimes import Runtime, fastest_first
from modules.errors import ModelError
from modules.face_model import FaceModel

# The largest change in a face's live log-odds, or distance between its two unit embeddings.
TOLERANCES = {"liveness": {"32": 0.002, "16": 0.2}, "recognition": {"32": 0.0005, "16": 0.05}}
SATURATED = 25  # log-odds past which a float64 probability no longer resolves the tolerance


def difference(outputs: np.ndarray, expected: np.ndarray) -> float:
    """In the terms of TOLERANCES. NaN if an output is not finite."""
    gap = outputs.clip(-SATURATED, SATURATED) - expected.clip(-SATURATED, SATURATED)
    if not np.isfinite(outputs).all():
        return np.nan
    return float(np.linalg.norm(gap.reshape(len(expected), -1), axis=1).max())


def check_runtimes(model: ModelFolder, trained: FaceModel, images: np.ndarray) -> list[RuntimeCheck]:
    """Run `images` through each runtime here, loaded from the folder, and through the checkpoint's model.

    A difference at 32 bits is a fault and raises. At 16 bits it is rounding, and only marks that choice.
    """
    task = model.about.task
    with torch.inference_mode():
        expected = trained(torch.tensor(images))
    if not expected.isfinite().all():
        raise ModelError("The checkpoint's outputs are not finite: training has diverged.")
    if expected.ndim == 1:  # probabilities near 0 or 1 would hide a difference
        expected = expected.logit()
    checks: list[RuntimeCheck] = []
    for name, precision in fastest_first():
        if precision == "int8":
            continue
        runtime = Runtime(model, name, precision)
        # Two sizes of batch, since a graph can be right for only the one that it was traced with.
        found = difference(np.concatenate([runtime(images[:1]), runtime(images[1:])]), expected.numpy())
        tolerance = TOLERANCES[task][precision]
        if precision == "32" and not found <= tolerance:
            raise ModelError(
                f"In {name} the export differs from the checkpoint by {found:.2g}, over the tolerance of "
                f"{tolerance:g}, so nothing was written. Upgrade or uninstall {name}. In your own class, "
                "`inference_network` must compute what `forward` does."
            )
        shown, passed = found if np.isfinite(found) else None, found <= tolerance
        checks.append(
            RuntimeCheck(
                runtime=name, precision=precision, difference=shown, tolerance=tolerance, passed=passed
            )
        )
    return checks
