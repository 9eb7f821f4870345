"""Exported models, for use from Python. docs/api.md has examples."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar

import numpy as np

from datamodules.inputs import Input, expanded
from lightning_app.inference.model_folder import open_model
from lightning_app.inference.results import Embedding, Outcome, Prediction, Verification
from lightning_app.inference.runtimes import Precision, Runtime, RuntimeName
from lightning_app.inference.scoring import Scorer, Tally
from modules.errors import ModelError

__all__ = ["Embedding", "LivenessModel", "Outcome", "Prediction", "RecognitionModel", "Verification"]
USES = {"liveness": "`predict`, or `verify --liveness`", "recognition": "`verify`"}


class _Model:
    task: ClassVar[str]
    lowest_score: ClassVar[int]

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        runtime: RuntimeName | None = None,
        precision: Precision | None = None,
        threshold: float | None = None,
    ) -> None:
        """Load a folder that `livefair export` wrote.

        Args:
            runtime: By default the fastest that is installed.
            precision: By default 16 bits where the hardware has them, else 32.
            threshold: Replaces the model's own.
        """
        self._model = open_model(Path(folder))
        self.about = about = self._model.about
        if about.task != self.task:
            raise ModelError(f"{folder} is a {about.task} model, which goes with {USES[about.task]}.")
        if threshold is not None and not self.lowest_score < threshold <= 1:
            raise ModelError(
                f"The threshold must be above {self.lowest_score} and at most 1, not {threshold}."
            )
        self._threshold = about.threshold if threshold is None else threshold
        self.runtime = Runtime(self._model, runtime, precision)
        self._scorer = Scorer(self._model, self.runtime)

    @property
    def threshold(self) -> float:
        """Scores at or above it are accepted. Raises `ModelError` if the model has none."""
        if self._threshold is None:
            raise ModelError(
                f"{self._model.path} has no threshold. {self.about.threshold_source} "
                f"Set one with `livefair calibrate {self._model.path} PREPARED`."
            )
        return self._threshold


class LivenessModel(_Model):
    """Is this face live? A bad input gives an outcome, never an exception."""

    task, lowest_score = "liveness", 0

    def predict(self, source: Input, *, every_frame: bool = False, largest_face: bool = False) -> Prediction:
        """Decide on one image or video."""
        return next(self._predictions([source], every_frame, largest_face, per_frame=False))

    def predict_many(
        self,
        inputs: Input | Iterable[Input],
        *,
        every_frame: bool = False,
        largest_face: bool = False,
        per_frame: bool = False,
    ) -> Iterator[Prediction]:
        """Decide on images, videos and the files in folders, in order, reading them as results are taken.

        Args:
            every_frame: Score all of a video's frames, not the evenly spaced ones that training used.
            largest_face: Of several faces, score the largest, as `prepare` does.
            per_frame: Give a result for each frame scored instead of one for the video.
        """
        return self._predictions(expanded(inputs), every_frame, largest_face, per_frame)

    def _predictions(
        self, inputs: Iterable[Input], every_frame: bool, largest_face: bool, per_frame: bool
    ) -> Iterator[Prediction]:
        threshold = self.threshold
        frames = None if every_frame else self.about.frames
        tallies = self._scorer.tallies(inputs, frames, largest_face, per_frame)
        return (_prediction(tally, threshold) for tally in tallies)


class RecognitionModel(_Model):
    """Are these the same person? A bad input gives an outcome, never an exception."""

    task, lowest_score = "recognition", -1

    def embed(self, source: Input, *, largest_face: bool = False) -> Embedding:
        """One image's embedding, or the normalised mean of a video's."""
        return _embedding(next(self._scorer.tallies([source], self.about.frames, largest_face)))

    def embed_many(
        self, inputs: Input | Iterable[Input], *, largest_face: bool = False
    ) -> Iterator[Embedding]:
        """The same for images, videos and the files in folders, in order."""
        return map(_embedding, self._scorer.tallies(expanded(inputs), self.about.frames, largest_face))

    def compare(self, a: Embedding, b: Embedding) -> Verification:
        """Decide on two of this model's embeddings."""
        return self._verification(a, b, ())

    def verify(
        self, a: Input, b: Input, *, liveness: LivenessModel | None = None, enrolled: bool = False
    ) -> Verification:
        """Decide on two images or videos.

        Args:
            liveness: Both inputs must be live by this model, or its outcome is the result.
            enrolled: `a` is a trusted reference, such as a passport photo, so only `b` must be live.
        """
        checks: tuple[Prediction, ...] = ()
        frames = self.about.frames
        if liveness is not None:
            checks = tuple(liveness.predict(source) for source in ([b] if enrolled else [a, b]))
            frames = liveness.about.frames  # so that the frames compared are those found live
        first, second = map(_embedding, self._scorer.tallies([a, b], frames, largest_face=False))
        return self._verification(first, second, checks)

    def _verification(self, a: Embedding, b: Embedding, checks: tuple[Prediction, ...]) -> Verification:
        threshold = self.threshold
        refusals = [(one.failure, one.input, one.detail) for one in (a, b) if one.failure]
        refusals += [(check.outcome, check.input, check.detail) for check in checks if not check.accepted]
        if refusals:
            outcome, name, detail = refusals[0]
            return Verification(
                a.input, b.input, outcome, None, threshold, f"{name}: {detail or outcome}", checks
            )
        assert a.vector is not None and b.vector is not None
        score = float(np.clip(_unit(a.vector) @ _unit(b.vector), -1, 1))
        outcome = Outcome.MATCH if score >= threshold else Outcome.NO_MATCH
        return Verification(a.input, b.input, outcome, score, threshold, liveness=checks)


def _prediction(tally: Tally, threshold: float) -> Prediction:
    if tally.failure:
        return Prediction(
            tally.name, tally.failure, None, threshold, tally.frames, 0, tally.frame, tally.detail
        )
    score = float(tally.total) / tally.faces
    outcome = Outcome.LIVE if score >= threshold else Outcome.ATTACK
    detail = f"a face in {tally.faces} of {tally.frames} frames" if tally.faces < tally.frames else ""
    return Prediction(tally.name, outcome, score, threshold, tally.frames, tally.faces, tally.frame, detail)


def _embedding(tally: Tally) -> Embedding:
    if tally.failure:
        return Embedding(tally.name, None, tally.failure, tally.detail)
    return Embedding(tally.name, _unit(np.asarray(tally.total)))


def _unit(vector: np.ndarray) -> np.ndarray:
    return (vector / max(float(np.linalg.norm(vector)), 1e-12)).astype(np.float32)
