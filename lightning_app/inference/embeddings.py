"""From embeddings to scores."""

import numpy as np

from lightning_app.inference.cohort import Cohort, normalised
from lightning_app.inference.results import Embedding, Outcome
from modules.errors import ModelError


def unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)).astype(np.float32)


def similarities(first: np.ndarray, second: np.ndarray, cohort: Cohort | None) -> np.ndarray:
    """The scores (A, B) of embeddings (A, D) and (B, D). Whatever meets a threshold comes from here."""
    if first.shape[1] != second.shape[1] or (cohort and first.shape[1] != cohort.centres.shape[1]):
        raise ModelError(
            f"Vectors of {first.shape[1]} and {second.shape[1]} numbers come from different models. "
            "Embed both faces with this one."
        )
    first, second = unit(first), unit(second)
    cosines = (first @ second.T).clip(-1, 1)
    if cohort is None:
        return cosines
    return normalised(cosines, cohort.offsets(first)[:, None], cohort.offsets(second))


def checked_vector(embedding: Embedding, model: str) -> np.ndarray | None:
    """Its vector, or None for a failure. Raises `ModelError` unless the model of that identity can use it."""
    if not isinstance(embedding, Embedding):
        raise ModelError(
            f"`compare` takes two Embeddings, not a {type(embedding).__name__}. Give pictures to `verify`, "
            'and wrap a stored vector as Embedding("name", vector).'
        )
    if embedding.model not in (None, model):
        raise ModelError(
            f"The embedding of {embedding.input} comes from another model, so its score would mean nothing. "
            "Embed that face again with this one."
        )
    if embedding.failure in (Outcome.LIVE, Outcome.MATCH):
        raise ModelError(f"The embedding of {embedding.input} gives an acceptance as its failure.")
    if embedding.failure:
        return None
    try:
        vector = np.asarray(embedding.vector, np.float32)
    except (TypeError, ValueError, OverflowError):
        vector = np.empty(0, np.float32)
    if vector.ndim != 1 or not vector.any() or not np.isfinite(vector).all():
        raise ModelError(
            f"The vector of {embedding.input} is not one row of finite numbers, as `embed` gives. "
            "Embed that face again."
        )
    return vector
