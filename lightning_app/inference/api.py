"""Exported models, for use from Python. docs/api.md has examples."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import ClassVar

import numpy as np

from datamodules.errors import DataError
from datamodules.inputs import Input, expanded
from lightning_app.inference.embeddings import checked_vector, similarities, unit
from lightning_app.inference.model_folder import open_model
from lightning_app.inference.results import Embedding, Outcome, Prediction, Verification
from lightning_app.inference.runtimes import Precision, Runtime, RuntimeName
from lightning_app.inference.scoring import Reading, Scorer, Tally
from modules.errors import ModelError

__all__ = [
    "Embedding",
    "LivenessModel",
    "ModelError",
    "Outcome",
    "Prediction",
    "RecognitionModel",
    "Verification",
]
USES = {"liveness": "`predict`, or `verify --liveness`", "recognition": "`verify`"}


class _FolderError(ModelError, DataError):
    """A fault that the readers of a model's files found. Either error catches it."""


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
        if not isinstance(folder, str | os.PathLike):
            raise ModelError(f"A model is loaded from its folder's path, not from a {type(folder).__name__}.")
        if threshold is not None and not (isinstance(threshold, Real) and self.lowest_score < threshold <= 1):
            raise ModelError(
                f"The threshold must be above {self.lowest_score} and at most 1, not {threshold!r}."
            )
        try:
            self._model = open_model(Path(folder))
            self.about = about = self._model.about
            if about.task != self.task:
                raise ModelError(f"{folder} is a {about.task} model, which goes with {USES[about.task]}.")
            self.runtime = Runtime(self._model, runtime, precision)
            self._scorer = Scorer((self._model, self.runtime))
        except (DataError, OSError) as error:
            raise _FolderError(str(error)) from error
        self._threshold = about.threshold if threshold is None else float(threshold)
        self.identity, self._cohort = self._model.identity, self._model.cohort
        self.synthetic = bool(about.training["synthetic"])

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
        return next(self._predictions([source], Reading(every_frame=every_frame, largest_face=largest_face)))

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
        reading = Reading(every_frame=every_frame, per_frame=per_frame, largest_face=largest_face)
        return self._predictions(expanded(inputs), reading)

    def _predictions(self, inputs: Iterable[Input], reading: Reading) -> Iterator[Prediction]:
        _ = self.threshold  # raise now, not when the first result is taken
        return map(self._prediction, self._scorer.tallies(inputs, reading))

    def _prediction(self, tally: Tally) -> Prediction:
        clip, threshold = tally.clip, self.threshold
        if refusal := tally.refusal():
            (outcome, detail), score, scored = refusal, None, 0
        else:
            score, scored, detail = clip.score(tally.outputs[self.task]), clip.usable, clip.detail
            outcome = Outcome.LIVE if score >= threshold else Outcome.ATTACK
        return Prediction(
            tally.name, outcome, score, threshold, clip.frames, scored, tally.frame, detail, self.synthetic
        )


class RecognitionModel(_Model):
    """Are these the same person? A bad input gives an outcome, never an exception."""

    task, lowest_score = "recognition", -1

    def embed(self, source: Input, *, largest_face: bool = False, enrolled: bool = False) -> Embedding:
        """One image's embedding, or the normalised mean of a video's. `enrolled` is as in `verify`."""
        reading = Reading(largest_face=largest_face, enrolled=enrolled)
        return self._embedding(next(self._scorer.tallies([source], reading)))

    def embed_many(
        self, inputs: Input | Iterable[Input], *, largest_face: bool = False, enrolled: bool = False
    ) -> Iterator[Embedding]:
        """The same for images, videos and the files in folders, in order."""
        reading = Reading(largest_face=largest_face, enrolled=enrolled)
        return map(self._embedding, self._scorer.tallies(expanded(inputs), reading))

    def compare(self, a: Embedding, b: Embedding) -> Verification:
        """Decide on two of this model's embeddings. Raises `ModelError` for another model's."""
        return self._verification(a, b, ())

    def verify(
        self,
        a: Input | Embedding,
        b: Input | Embedding,
        *,
        liveness: LivenessModel | None = None,
        enrolled: bool = False,
    ) -> Verification:
        """Decide on two images, videos or stored embeddings.

        Args:
            liveness: Both inputs must be live by this model, or its outcome is the result.
            enrolled: `a` is a trusted reference, such as a passport photo. It need not be live, is never
                asked for again, and may have a ghost image.
        """
        if not isinstance(liveness, LivenessModel | None):
            raise ModelError(f"`liveness` takes a LivenessModel, not a {type(liveness).__name__}.")
        first, first_checks = self._side(a, None if enrolled else liveness, enrolled)
        second, second_checks = self._side(b, liveness, enrolled=False)
        return self._verification(first, second, first_checks + second_checks)

    def _side(
        self, source: Input | Embedding, liveness: LivenessModel | None, enrolled: bool
    ) -> tuple[Embedding, tuple[Prediction, ...]]:
        """One input's embedding, from the frames that are themselves live, and its liveness check if any."""
        if liveness is None:
            return source if isinstance(source, Embedding) else self.embed(source, enrolled=enrolled), ()
        if isinstance(source, Embedding):
            raise ModelError(
                "An Embedding cannot be checked for liveness. Pass a stored one first, with enrolled=True, "
                "and the capture second."
            )
        tally = next(liveness._scorer.joined(self._scorer).tallies([source], Reading()))
        check = liveness._prediction(tally)
        if not check.accepted:
            return Embedding(tally.name, None, check.outcome, check.detail), (check,)
        return self._embedding(tally, np.array(tally.outputs[liveness.task]) >= check.threshold), (check,)

    def _embedding(self, tally: Tally, live: np.ndarray | None = None) -> Embedding:
        """`live` has a flag for each usable frame, if they were checked."""
        blank = Embedding(tally.name, None, model=self.identity, synthetic=self.synthetic)
        if refusal := tally.refusal():
            return replace(blank, failure=refusal.outcome, detail=refusal.detail)
        vectors, clear = np.array(tally.outputs[self.task]), np.array(tally.clear)
        matches = np.eye(len(vectors), dtype=bool)
        if len(vectors) > 1:  # a still needs no threshold
            matches |= similarities(vectors, vectors, self._cohort) >= self.threshold
        kept = tally.clip.identity_frames(matches, clear, np.ones_like(clear) if live is None else live)
        if kept is None:
            return replace(blank, failure=Outcome.SEVERAL_FACES, detail="its frames show different people")
        return replace(blank, vector=unit(vectors[kept].sum(0)))

    def _verification(self, a: Embedding, b: Embedding, checks: tuple[Prediction, ...]) -> Verification:
        threshold, (first, second) = self.threshold, (checked_vector(one, self.identity) for one in (a, b))
        score, detail = None, ""
        if first is None or second is None:
            failed = [(one.failure, one) for one in (a, b) if one.failure]
            outcome, culprit = min(failed, key=lambda pair: pair[0] != Outcome.UNREADABLE)
            detail = f"{culprit.input}: {culprit.detail or outcome}"
        else:
            score = similarities(first[None], second[None], self._cohort).item()
            outcome = Outcome.MATCH if score >= threshold else Outcome.NO_MATCH
        synthetic = self.synthetic or any(check.synthetic for check in checks)
        return Verification(a.input, b.input, outcome, score, threshold, detail, checks, synthetic)
