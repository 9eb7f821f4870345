"""Proving that a model folder computes what the network that it was made from does."""

import numpy as np

from lightning_app.inference.model_folder import ModelFolder, RuntimeCheck
from lightning_app.inference.runtimes import Network, Runtime, fastest_first, runtimes_for
from modules.errors import ModelError

# The largest change in a face's live log-odds, or distance between its two unit embeddings.
TOLERANCES = {"liveness": {"32": 0.002, "16": 0.2}, "recognition": {"32": 0.0005, "16": 0.05}}
SATURATED = 25  # log-odds past which a float64 probability no longer resolves the tolerance


def difference(outputs: np.ndarray, expected: np.ndarray) -> float:
    """In the terms of TOLERANCES. NaN if an output is missing or not finite."""
    if outputs.shape != expected.shape or not np.isfinite(outputs).all():
        return np.nan
    gap = outputs.clip(-SATURATED, SATURATED) - expected.clip(-SATURATED, SATURATED)
    return float(np.linalg.norm(gap.reshape(len(expected), -1), axis=1).max())


def in_two_batches(network: Network, images: np.ndarray) -> np.ndarray:
    """Of two sizes, since a graph can be right for only the one that it was traced with."""
    return np.concatenate([network(images[:1]), network(images[1:])])


def check_runtimes(model: ModelFolder, images: np.ndarray, expected: np.ndarray) -> list[RuntimeCheck]:
    """Run `images` through each runtime here, loaded from the folder.

    A difference at 32 bits is a fault and raises. At 16 bits it is rounding, and only marks that choice.
    So does any failure of OpenVINO with another maker's graph, which was not written for it.
    """
    checks: list[RuntimeCheck] = []
    for name, precision in fastest_first(*runtimes_for(model)):
        if precision == "int8":
            continue
        may_fail = model.about.imported is not None and name == "openvino"
        try:
            found = difference(in_two_batches(Runtime(model, name, precision), images), expected)
        except (ModelError, RuntimeError):
            if not may_fail:
                raise
            found = np.nan
        tolerance = TOLERANCES[model.about.task][precision]
        shown, passed = found if np.isfinite(found) else None, found <= tolerance
        if precision == "32" and not passed and not may_fail:
            raise ModelError(_mismatch(model, name, found, tolerance))
        checks.append(
            RuntimeCheck(
                runtime=name, precision=precision, difference=shown, tolerance=tolerance, passed=passed
            )
        )
    return checks


def _mismatch(model: ModelFolder, runtime: str, found: float, tolerance: float) -> str:
    gap = f"by {found:.2g}, over the tolerance of {tolerance:g}, so nothing was written"
    if model.about.imported:
        return f"In {runtime} the model differs from its file {gap}. Export it in eval mode, without dropout."
    return (
        f"In {runtime} the export differs from the checkpoint {gap}. Upgrade or uninstall {runtime}. "
        "In your own class, `inference_network` must compute what `forward` does."
    )
