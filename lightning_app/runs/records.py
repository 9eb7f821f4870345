"""What a run writes down about itself. docs/formats.md describes the files."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypedDict

from datamodules.faces.crop_settings import CropSettings

FORMAT_VERSION = 2
KEY = "livefair"  # of our entry in a checkpoint
Config = dict[str, Any]  # resolved settings, nested as in config.yaml


@dataclass(frozen=True)
class RunRecord:
    """run.json. A retest has a `checkpoint`, and nothing about training."""

    task: str
    protocol: str
    seed: int
    finished: bool
    format_version: int = 1
    started: str = field(default_factory=lambda: datetime.now().astimezone().isoformat())
    has_test_sets: bool = True
    devices: int | None = None
    global_batch: int | None = None
    precision: str | None = None
    steps: int | None = None
    versions: dict[str, str] = field(default_factory=dict)
    wandb_id: str | None = None
    checkpoint: str | None = None


class TrainingDataset(TypedDict):
    dataset: str  # its reader's name
    synthetic: bool


class StartedFrom(TypedDict):
    """What a run keeps of the weights that `--init` gave it."""

    settings: dict[str, Any]  # that followed from them, by their dotted names
    datasets: dict[str, TrainingDataset]  # that they had learnt from


class Position(TypedDict):
    epoch: int
    draws: int  # of that epoch, over all devices


@dataclass(frozen=True)
class Provenance:
    """A checkpoint's own entry: all that is needed to test, resume or ship it without its folder."""

    task: str
    protocol: str
    selected_on: str
    config: Config  # names the model's and the data's class
    from_data: dict[str, int]  # the model's arguments that followed from the data
    crop: CropSettings
    datasets: dict[str, TrainingDataset]
    training_subjects: dict[str, list[str]]
    draws_per_epoch: int
    format_version: int = FORMAT_VERSION
    position: Position | None = None  # where it can be resumed
    best_dev: list[float] | None = None  # what selected it
    started_from: StartedFrom | None = None
    notes: list[str] = field(default_factory=list)  # on the training data
    # Format version 1 has neither of these.
    seen: str = field(default="", repr=False)  # packed fingerprints in Base64, with those of `started_from`
    content: str = ""  # a digest of the training samples and their labels

    @property
    def all_datasets(self) -> dict[str, TrainingDataset]:
        return (self.started_from["datasets"] if self.started_from else {}) | self.datasets

    @property
    def synthetic(self) -> bool:
        return any(dataset["synthetic"] for dataset in self.datasets.values())


class ScoredCheckpoint(TypedDict):
    file: str
    epoch: int
    step: int


class AuditRecord(TypedDict):
    model: str
    network_id: str
    data: str
    scored_by: str  # the runtime
    target_tuned: bool  # the model has no threshold, so this data set one
    calibrated_here: bool  # the model's own threshold came from this data
    findings: list[str]


@dataclass(frozen=True)
class Results:
    """metrics.json. Those of a bare score file have no run and no protocol."""

    task: str
    test_sets: dict[str, dict[str, Any]]  # each one's figures
    run: str = ""
    protocol: str = ""
    synthetic: bool = False  # of the test data
    trained_on_synthetic: bool = False
    selected_on: str | None = None
    scored: str | None = None
    as_published: bool = False
    checkpoint: ScoredCheckpoint | None = None
    accuracy: float | None = None  # an audit's, on the dataset's official pairs
    audit: AuditRecord | None = None
    dev: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    content: dict[str, str] = field(default_factory=dict)  # a digest of what each score file was made from


@dataclass
class WandbSettings:
    """Weights & Biases. Only settings and numbers are sent, never an image or a name from the data.

    Args:
        mode: `auto` follows wandb's own settings. Without a login or a server, a run is offline.
        project: The W&B project; by default wandb's own setting, or else livefair.
        entity: The W&B user or team.
        group: Groups runs, as of one study.
        tags: The run's tags.
        variant: What `dashboard` groups the run under. `ablate` sets it.
    """

    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str | None = None
    entity: str | None = None
    group: str | None = None
    tags: list[str] = field(default_factory=list)
    variant: str | None = None
