"""An exported model's folder: its description, and the files that belong to it."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from datamodules.atomic import write_json
from datamodules.faces.crop_settings import CropSettings
from datamodules.limits import MIB, check_file_size, check_format_version
from datamodules.sources.catalogue import Task
from lightning_app.inference.cohort import Cohort, StoredCohort
from lightning_app.inference.file_checks import digest_of, holds_same_network
from lightning_app.runs.folder import Run
from lightning_app.runs.records import TrainingDataset
from modules.errors import ModelError

FORMAT = "livefair model"
FORMAT_VERSION = 2
DESCRIPTION_FILE = "model.json"
CARD_FILE = "README.md"
WEIGHTS_FILE = "weights.safetensors"
GRAPH_FILE = "model.onnx"
INT8_FILE = "model.int8.onnx"
DETECTOR_FILE = "yunet.onnx"
FINGERPRINTS_FILE = "fingerprints.bin"
FIXED_FILES = (WEIGHTS_FILE, GRAPH_FILE, INT8_FILE, DETECTOR_FILE, FINGERPRINTS_FILE)
MAX_DESCRIPTION_BYTES = 16 * MIB
MAX_SIDE, MAX_MARGIN = 4096, 10
CROP_KINDS = {"liveness": "box", "recognition": "aligned"}
VERSION_1_CLASSES = {
    "liveness": "modules.ldcformer_fas.LDCformerFAS",
    "recognition": "modules.pct_fair_fr.PCTFairFR",
}


class DatasetUsed(TrainingDataset):
    subjects: int


class Training(TypedDict):
    protocol: str
    selected_on: str
    epoch: int
    step: int
    synthetic: bool
    datasets: dict[str, DatasetUsed]


class Measurement(TypedDict):
    """One row of the card. Beside these keys it has its task's counts and metrics. It names nobody."""

    data: str
    role: str  # dev, target, calibration or test
    by: str  # what scored it
    threshold: float | None
    unscored: int
    retakes: NotRequired[int]  # samples or pairs; the rates count them as rejections
    content: NotRequired[str]  # a digest of the calibration data, by which `audit` knows it
    groups: dict[str, dict[str, float | None]]
    change: NotRequired[dict[str, float]]  # of int8, against the row before


def figure_of(row: Measurement, key: str) -> Any:
    """One of its task's counts or metrics, or None."""
    return row.get(key)


class Imported(TypedDict):
    name: str
    sha256: str  # of the maker's file
    settings: dict[str, str]  # how it is fed and read, for people


class RuntimeCheck(TypedDict):
    runtime: str
    precision: str
    difference: float | None
    tolerance: float
    passed: bool


@dataclass
class Description:
    """The content of model.json."""

    task: Task
    crop: CropSettings
    image_size: int
    frames: int  # scored per video
    architecture: dict[str, Any]  # the arguments that rebuild the network in PyTorch
    training: Training
    salt: str = ""  # of the fingerprints of format version 1
    threshold: float | None = None
    threshold_source: str = ""
    measurements: list[Measurement] = field(default_factory=list)
    checks: list[RuntimeCheck] = field(default_factory=list)
    files: dict[str, int] = field(default_factory=dict)  # sizes in bytes
    model_class: str | None = None  # None in a folder of format version 1
    digests: dict[str, str] = field(default_factory=dict)  # of the files; version 1 has none
    network_id: str | None = None  # None if it was exported as version 1: read `ModelFolder.identity`
    batch: int | None = None  # the only size that an imported graph takes, if it cannot take any
    pretrained: dict[str, str | None] | None = None  # each set of initial weights' licence; None is unknown
    imported: Imported | None = None  # such a model's training is unknown, and it has no fingerprints
    card: list[str] = field(default_factory=list)  # as it was generated, so that the user's edits show
    cohort: StoredCohort | None = None  # set by `calibrate --equalise`

    @property
    def class_path(self) -> str:
        return self.model_class or VERSION_1_CLASSES[self.task]

    def __post_init__(self) -> None:
        counts = (self.crop.size, self.image_size, self.frames, self.batch or 1)
        valid = {
            "task": self.task in CROP_KINDS,
            "crop": self.crop.kind == CROP_KINDS.get(self.task)
            and self.crop.detector in ("mtcnn", "yunet")
            and 0 <= self.crop.margin <= MAX_MARGIN,
            "sizes": all(type(count) is int and 0 < count <= MAX_SIDE for count in counts),
            "threshold": self.threshold is None
            or (type(self.threshold) in (int, float) and math.isfinite(self.threshold)),
            "checks": all({"runtime", "precision", "passed"} <= dict(c).keys() for c in self.checks),
            "files": isinstance(self.files, dict),
            "digests": isinstance(self.digests, dict) and isinstance(self.network_id, str | None),
            "card": isinstance(self.card, list) and all(isinstance(line, str) for line in self.card),
            "model_class": isinstance(self.model_class, str | None),
            "cohort": self.cohort is None or Cohort.read(self.cohort).centres.size > 0,
            "training": "synthetic" in dict(self.training),
        }
        if wrong := [name for name, is_valid in valid.items() if not is_valid]:
            raise ValueError(f"unusable {wrong[0]}")


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    about: Description

    @property
    def identity(self) -> str:
        """Names the network without reading it. Copying, calibrating or leaving files out keeps it.

        Exports of the same weights share it. Version 1 has only its salt, which each export drew anew.
        """
        return self.about.network_id or hashlib.sha256(self.about.salt.encode()).hexdigest()[:32]

    @property
    def cohort(self) -> Cohort | None:
        return Cohort.read(self.about.cohort) if self.about.cohort else None

    def file(self, name: str) -> Path:
        """Files are checked as they are needed, so a deployment may leave out other runtimes' weights."""
        path = self.path / name
        if not self._has_whole(name):
            raise ModelError(f"{path} is missing or incomplete. Copy or export the model again.")
        if name not in self.about.digests:
            self._check_against_other_forms(name)
        elif digest_of(path) != self.about.digests[name]:
            raise ModelError(
                f"{path} is damaged or comes from another model: its digest is not the one in "
                f"{DESCRIPTION_FILE}. Copy or export the model again."
            )
        return path

    def _has_whole(self, name: str) -> bool:
        path = self.path / name
        return path.is_file() and path.stat().st_size == self.about.files.get(name)

    def _check_against_other_forms(self, name: str) -> None:
        """Without digests, the graphs and the weights can still vouch for each other."""
        if not self._has_whole(WEIGHTS_FILE):
            return
        for graph in filter(self._has_whole, (GRAPH_FILE, INT8_FILE)):
            concerned = name in (graph, WEIGHTS_FILE)
            if concerned and not holds_same_network(self.path / graph, self.path / WEIGHTS_FILE):
                raise ModelError(
                    f"{graph} and {WEIGHTS_FILE} in {self.path} hold different networks: one is damaged or "
                    "comes from another model. Copy or export the model again."
                )

    def record_files(self) -> None:
        """For a new folder: take what it holds now as its files."""
        about = self.about
        present = [self.path / name for name in FIXED_FILES if (self.path / name).is_file()]
        about.files = {path.name: path.stat().st_size for path in present}
        about.digests = {path.name: digest_of(path) for path in present}
        about.network_id = about.network_id or about.digests.get(WEIGHTS_FILE)

    def save_description(self) -> None:
        """A folder of version 1 gains the digests of the files that it has."""
        unrecorded = [name for name in FIXED_FILES if name not in self.about.digests]
        self.about.digests |= {
            name: digest_of(self.file(name)) for name in filter(self._has_whole, unrecorded)
        }
        header = {"format": FORMAT, "format_version": FORMAT_VERSION}
        write_json(self.path / DESCRIPTION_FILE, header | asdict(self.about))


def open_model(path: Path) -> ModelFolder:
    content = description_in(path)
    if content is None:
        run = path if Run(path).exists else "RUN"
        raise ModelError(
            f"{path} is not an exported model: it has no readable {DESCRIPTION_FILE} from livefair. "
            f"Make one with `livefair export {run} --out MODEL`."
        )
    del content["format"]
    check_format_version(content.pop("format_version", None), FORMAT_VERSION, path)
    try:
        crop = CropSettings(**content.pop("crop"))
        return ModelFolder(path, Description(crop=crop, **content))
    except (KeyError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path / DESCRIPTION_FILE} is damaged ({error}). Export the model again."
        ) from error


def description_in(folder: Path) -> dict[str, Any] | None:
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        return None
    check_file_size(path, MAX_DESCRIPTION_BYTES)
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return None
    return content if isinstance(content, dict) and content.get("format") == FORMAT else None
