"""Run folders: their names, their files, and which runs belong in one table."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from datamodules.atomic import write_json, write_text
from lightning_app.config_files import read_yaml
from lightning_app.errors import CommandError

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_RUNS = Path("runs")
MAX_NAME_LENGTH = 80
# Settings that say where and how fast a run goes, and not what it learns.
PLACEMENT = ("data.root", "data.num_workers", "wandb.", "checkpoint_every_seconds")
SCHEDULE = ("trainer.max_epochs", "trainer.max_steps")
PROTOCOL = ("data.protocol", "data.train", "data.dev", "data.test")


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def exists(self) -> bool:
        return (self.folder / "run.json").is_file()

    @property
    def config(self) -> dict[str, Any]:
        return read_yaml(self.folder / "config.yaml")

    @property
    def record(self) -> dict[str, Any]:
        """Task, protocol, seed, versions, devices, start time, and whether the fit has `finished`."""
        return self._read_json("run.json", "is not a run folder")

    @property
    def tested(self) -> bool:
        return (self.folder / "metrics.json").is_file()

    @property
    def metrics(self) -> dict[str, Any]:
        return self._read_json("metrics.json", f"has no results yet. Run `livefair test {self.folder}`")

    @property
    def last_checkpoint(self) -> Path:
        return self.folder / "checkpoints" / "last.ckpt"

    @property
    def best_checkpoint(self) -> Path:
        return self.folder / "checkpoints" / "best.ckpt"

    @property
    def checkpoint(self) -> Path:
        """The one to test and ship: the best on dev where the model selects one, else the last."""
        for path in (self.best_checkpoint, self.last_checkpoint):
            if path.is_file():
                return path
        if "checkpoint" in self.record:  # a retest names the checkpoint that it scored
            return Path(self.record["checkpoint"])
        raise CommandError(f"{self.folder} has no checkpoint yet. Run `livefair fit --resume {self.folder}`.")

    def score_file(self, name: str) -> Path:
        """`name` is "dev" or "test_" and a test set's name."""
        return self.folder / "scores" / f"{name}.csv"

    def logs(self) -> "pd.DataFrame":
        """The CSV logs of every attempt. Where a resumed attempt repeats steps, its rows stand."""
        import pandas as pd

        rows = pd.DataFrame({"step": pd.Series(dtype=int)})
        files = sorted(self.folder.glob("logs/version_*/metrics.csv"), key=lambda p: int(p.parent.name[8:]))
        for attempt in (pd.read_csv(path) for path in files if path.stat().st_size):
            rows = pd.concat([rows[rows["step"] < attempt["step"].min()], attempt], ignore_index=True)
        return rows

    def start(self, config: Mapping[str, Any], record: Mapping[str, Any]) -> None:
        """Begin or resume. Results of earlier weights would no longer describe this run."""
        (self.folder / "metrics.json").unlink(missing_ok=True)
        write_text(self.folder / "config.yaml", yaml.safe_dump(dict(config), sort_keys=False))
        started = {"started": datetime.now().astimezone().isoformat()}
        write_json(self.folder / "run.json", started | (self.record if self.exists else {}) | dict(record))

    def update(self, **entries: Any) -> None:
        write_json(self.folder / "run.json", self.record | entries)

    def write_metrics(self, metrics: Mapping[str, Any]) -> None:
        write_json(self.folder / "metrics.json", metrics)

    def _read_json(self, name: str, if_missing: str) -> dict[str, Any]:
        try:
            return json.loads((self.folder / name).read_text(encoding="utf-8"))
        except (FileNotFoundError, NotADirectoryError):
            raise CommandError(f"{self.folder} {if_missing}.") from None
        except ValueError as error:
            raise CommandError(f"{self.folder / name} is damaged: {error}.") from error


def new_run(parent: Path, label: str) -> Run:
    """Claim a fresh folder, named for the time and `label`. `mkdir` settles ties between processes."""
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{re.sub(r'[^A-Za-z0-9_.+-]', '_', label)}"[:MAX_NAME_LENGTH]
    for attempt in itertools.count(1):
        folder = parent / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            if not parent.is_dir():
                raise
            continue
        return Run(folder)
    raise AssertionError("unreachable")


def run_of_checkpoint(path: Path) -> Run | None:
    run = Run(path.resolve().parent.parent)
    return run if run.exists else None


def newest_with_siblings(parent: Path) -> list[Run]:
    """The newest run, then the newest finished run of each other protocol that shares its settings."""
    runs = [Run(path.parent) for path in parent.glob("*/run.json")]
    runs = [run for run in runs if run.last_checkpoint.is_file() or run.best_checkpoint.is_file()]
    if not runs:
        raise CommandError(
            f"There is no trained run in {parent.resolve()}. Train one with `livefair fit --config "
            "fas_ocim.yaml`, pass a run's folder or --runs, or try `livefair demo`."
        )
    newest, *older = sorted(runs, key=lambda run: datetime.fromisoformat(run.record["started"]), reverse=True)
    by_protocol = {newest.record["protocol"]: newest}
    for run in older:
        differences = changed_settings(newest.config, run.config)
        recipe = [name for name in differences if name not in PROTOCOL and affects_learning(name, SCHEDULE)]
        if run.record["finished"] and run.record["has_test_sets"] and not recipe:
            by_protocol.setdefault(run.record["protocol"], run)
    return list(by_protocol.values())


def changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """The names, as on the command line, of the settings in which two configs differ."""
    before, after = dict(flat_settings(old)), dict(flat_settings(new))
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


def affects_learning(name: str, trainer_settings: tuple[str, ...] = ()) -> bool:
    """Whether a setting shapes the model. Of the trainer's, only `trainer_settings` count."""
    return name in trainer_settings or not name.startswith((*PLACEMENT, "trainer."))


def flat_settings(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from flat_settings(value, prefix if key == "init_args" else f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
