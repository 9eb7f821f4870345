"""Run folders: their names, their files, and which runs belong in one table."""

import itertools
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import yaml

from datamodules.atomic import write_json, write_text
from lightning_app.errors import CommandError
from lightning_app.runs.changes import affects_learning, changed_settings
from lightning_app.runs.config_files import read_yaml
from lightning_app.runs.records import FORMAT_VERSION, Config, Results, RunRecord

if TYPE_CHECKING:
    import pandas as pd

    from datamodules.face_data import FaceDataModule

Record = TypeVar("Record")
DEFAULT_RUNS = Path("runs")
CONFIG_FILE, RECORD_FILE, RESULTS_FILE = "config.yaml", "run.json", "metrics.json"
PAGE_FILE = "report.html"
MAX_NAME_LENGTH = 80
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
        return (self.folder / RECORD_FILE).is_file() and (self.folder / CONFIG_FILE).is_file()

    @property
    def config(self) -> Config:
        return read_yaml(self.folder / CONFIG_FILE)

    @property
    def record(self) -> RunRecord:
        return self._read(RunRecord, RECORD_FILE, "is not a run folder")

    @property
    def tested(self) -> bool:
        return (self.folder / RESULTS_FILE).is_file()

    @property
    def results(self) -> Results:
        return self._read(Results, RESULTS_FILE, f"has no results yet. Run `livefair test {self.folder}`")

    @property
    def is_audit(self) -> bool:
        """An audit's folder has results and score files, laid out as a run's are."""
        with suppress(CommandError):
            return self.results.audit is not None
        return False

    @property
    def last_checkpoint(self) -> Path:
        return self.folder / "checkpoints" / "last.ckpt"

    @property
    def best_checkpoint(self) -> Path:
        return self.folder / "checkpoints" / "best.ckpt"

    @property
    def kept_checkpoint(self) -> Path | None:
        """The best on dev where the model selects one, else the last."""
        return next(filter(Path.is_file, (self.best_checkpoint, self.last_checkpoint)), None)

    @property
    def checkpoint(self) -> Path:
        """The one to test and ship. A retest names the one that it scored."""
        if path := self.kept_checkpoint or self.record.checkpoint:
            return Path(path)
        raise CommandError(f"{self.folder} has no checkpoint yet. Run `livefair fit --resume {self.folder}`.")

    def resume_point(self) -> Path | None:
        """None for a run that was stopped before it could save, and so starts again."""
        if self.last_checkpoint.is_file():
            return self.last_checkpoint
        if self.record.finished or self.tested:
            raise CommandError(
                f"{self.folder} is trained, but cannot be continued without {self.last_checkpoint}. "
                f"Start a new run from its weights with --init {self.folder}."
            )
        return None

    @property
    def dev_scores(self) -> Path:
        return self.folder / "scores" / "dev.csv"

    def test_scores(self, test_set: str) -> Path:
        return self.dev_scores.with_name(f"test_{test_set}.csv")

    @property
    def log_folder(self) -> Path:
        return self.folder / "logs"

    def logs(self) -> "pd.DataFrame":
        """The CSV logs of every attempt. Where a resumed attempt repeats steps, its rows stand."""
        import pandas as pd

        rows = pd.DataFrame({"step": pd.Series(dtype=int)})
        files = sorted(self.log_folder.glob("version_*/metrics.csv"), key=lambda p: int(p.parent.name[8:]))
        for attempt in (pd.read_csv(path) for path in files if path.stat().st_size):
            rows = pd.concat([rows[rows["step"] < attempt["step"].min()], attempt], ignore_index=True)
        return rows

    def start(self, config: Config, record: RunRecord) -> None:
        """Begin or resume. The record comes first: it marks the config as ours to replace."""
        if self.exists:
            record = replace(record, started=self.record.started, wandb_id=self.record.wandb_id)
        write_json(self.folder / RECORD_FILE, asdict(record))
        write_text(self.folder / CONFIG_FILE, yaml.safe_dump(config, sort_keys=False))

    def update(self, **entries: Any) -> None:
        write_json(self.folder / RECORD_FILE, asdict(replace(self.record, **entries)))

    def write_results(self, results: Results) -> None:
        write_json(self.folder / RESULTS_FILE, asdict(results))

    def drop_results(self) -> None:
        (self.folder / RESULTS_FILE).unlink(missing_ok=True)

    def _read(self, kind: type[Record], name: str, if_missing: str) -> Record:
        try:
            return kind(**json.loads((self.folder / name).read_text(encoding="utf-8")))
        except (FileNotFoundError, NotADirectoryError):
            raise CommandError(f"{self.folder} {if_missing}.") from None
        except (ValueError, TypeError) as error:
            raise CommandError(f"{self.folder / name} is damaged: {error}.") from error


class Destination(NamedTuple):
    """Where `fit` trains: in `chosen`, or else in a new folder under `runs`."""

    runs: Path
    chosen: Run | None = None
    may_resume: bool = False

    @property
    def resumed(self) -> Run | None:
        return self.chosen if self.may_resume and self.chosen and self.chosen.exists else None

    @contextmanager
    def claimed(self, label: str) -> Iterator[Run]:
        from datamodules.locks import locked  # filelock is slow to import

        run = self.chosen or new_run(self.runs, label)
        with locked(run.folder, "fit"):
            if any(run.folder.glob("[!.]*")) and not (
                self.may_resume and (run.folder / RECORD_FILE).exists()
            ):
                raise CommandError(
                    f"{run.folder} is taken. Choose a new or empty folder, or continue a run with --resume."
                )
            for leftover in run.last_checkpoint.parent.glob(".*.tmp"):
                leftover.unlink()
            yield run


def located(name: Path, runs: Path) -> Path:
    """`name` itself, or else the folder of that name among the runs."""
    return name if name.is_file() or Run(name).exists or not (runs / name).is_dir() else runs / name


def new_run(parent: Path, label: str) -> Run:
    """Claim a fresh folder, named for the time and `label`. `mkdir` settles ties between processes."""
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{re.sub(r'[^A-Za-z0-9_.+-]', '_', label)}"[:MAX_NAME_LENGTH]
    parent.mkdir(parents=True, exist_ok=True)
    folder, attempts = parent / stem, itertools.count(2)
    while True:
        with suppress(FileExistsError):
            folder.mkdir()
            return Run(folder)
        folder = parent / f"{stem}-{next(attempts)}"


def new_retest(parent: Path, checkpoint: Path, config: Config, data: "FaceDataModule") -> Run:
    """A folder for results under other settings or weights than a run's own."""
    retest = new_run(parent / "retests", data.protocol_name)
    record = RunRecord(data.task, data.protocol_name, data.seed, True, FORMAT_VERSION)
    retest.start(config, replace(record, checkpoint=str(checkpoint.resolve())))
    return retest


def run_of_checkpoint(path: Path) -> Run | None:
    run = Run(path.resolve().parent.parent)
    return run if run.exists else None


def newest_with_siblings(parent: Path) -> list[Run]:
    """The newest run, then the newest finished run of each other protocol that shares its settings."""
    runs = [Run(path.parent) for path in parent.glob(f"*/{RECORD_FILE}")]
    runs = [run for run in runs if run.kept_checkpoint]
    if not runs:
        raise CommandError(
            f"There is no trained run in {parent.resolve()}. Train one with `livefair fit --config "
            "fas_ocim.yaml`, pass a run's folder or --runs, or try `livefair demo`."
        )
    newest, *older = sorted(runs, key=lambda run: datetime.fromisoformat(run.record.started), reverse=True)
    by_protocol = {newest.record.protocol: newest}
    for run in older:
        differences = changed_settings(newest.config, run.config)
        recipe = [name for name in differences if name not in PROTOCOL and affects_learning(name, SCHEDULE)]
        if run.record.finished and run.record.has_test_sets and not recipe:
            by_protocol.setdefault(run.record.protocol, run)
    return list(by_protocol.values())
