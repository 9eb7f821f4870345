"""A study with its settings resolved and its data checked, so that a mistake stops it before any training."""

import copy
import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from datamodules.errors import DataError, NotPreparedError
from datamodules.face_data import FaceDataModule, subjects_by_store
from datamodules.fingerprints import content_digest
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import say
from lightning_app.runs.changes import affects_learning, changed_settings, flat_settings
from lightning_app.runs.config_files import Layer, as_options, config_layers, options_among
from lightning_app.runs.records import Config, Results
from lightning_app.runs.settings import Settings
from lightning_app.runs.staleness import describes
from lightning_app.studies.cells import Cell, grid
from lightning_app.studies.definition import Study
from lightning_app.studies.folder import SHARED_FACTS
from lightning_app.studies.measures import check_metrics
from lightning_app.tasks import TASKS, Task

OWN_OPTIONS = {"seed_everything": "--seeds", "trainer.devices": "--devices_per_cell"}
INCIDENTAL = (
    "trainer.accelerator",
    "trainer.enable_progress_bar",
    "trainer.log_every_n_steps",
    "seed_everything",
)
EVALUATION = ("data.select_on", "data.score_by")


@dataclass
class Plan:
    study: Study
    task: Task
    folder: Path
    shared: Config  # the whole config that the cells' own settings are laid over
    departures: list[str]  # the settings in which that differs from the study's own config
    cells: list[Cell]
    test_sets: dict[Cell, list[str]] = field(default_factory=dict)
    problems: dict[Cell, str] = field(default_factory=dict)  # why a cell has no result
    outdated: dict[Cell, Results] = field(default_factory=dict)  # from data that has changed since
    # What results depend on, in parts that a folder's earlier results must agree with.
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)

    def finished(self, cell: Cell) -> bool:
        """A test set that was prepared or changed since, such as BFW, is still to be scored."""
        if cell.is_auxiliary or not cell.trained:
            return cell.trained
        if not cell.run.tested or (results := cell.run.results) == self.outdated.get(cell):
            return False
        return results.test_sets.keys() >= set(self.test_sets.get(cell, ()))

    def state(self, cell: Cell) -> str:
        if self.finished(cell):
            return "finished"
        return "failed" if cell in self.problems else "started" if cell.run.exists else "waiting"


def plan_study(study: Study, overrides: Sequence[Layer], folder: Path, devices: int) -> Plan:
    """`overrides` are `fit`'s options, for every cell."""
    own = Settings(*config_layers(str(study.config)))
    recipe, task = own.resolved, TASKS[own.task]
    check_metrics(study, task)
    if "data.select_on" in options_among(overrides) and "select_on" not in recipe["data"]["init_args"]:
        raise CommandError("--as_published is for LDCformer. PCT is always tested as its paper does.")
    shared = Settings(recipe, *overrides).resolved if overrides else copy.deepcopy(recipe)
    if shared["data"]["init_args"].get("train") and study.protocols:
        named = {name: folds for name, folds in study.protocols.items() if _are_named(folds)}
        if len(named) == len(study.protocols):
            say(f"The data in data.train takes the place of {', '.join(named)}.")
            study = replace(study, protocols={})
    shared["trainer"]["devices"], recipe["trainer"]["devices"] = devices, 1
    shared["wandb"]["group"] = shared["wandb"]["group"] or folder.name
    departures = [
        name for name in changed_settings(recipe, shared) if _matters(name) and name not in EVALUATION
    ]
    plan = Plan(study, task, folder, shared, departures, grid(study, shared, folder))
    _check_overrides(overrides, [cell for cell in plan.cells if not cell.is_auxiliary])
    plan.facts[SHARED_FACTS] = {name: one for name, one in flat_settings(shared) if _matters(name)}
    _check_cells(plan)
    return plan


def _are_named(folds: dict[str, dict[str, Any]]) -> bool:
    return all(settings == {"data.protocol": fold} for fold, settings in folds.items())


def _matters(name: str) -> bool:
    return name not in INCIDENTAL and affects_learning(name, (name,) if name.startswith("trainer.") else ())


def _check_overrides(overrides: Sequence[Layer], cells: Sequence[Cell]) -> None:
    for name in options_among(overrides):
        if name in OWN_OPTIONS:
            raise CommandError(f"In a study, --{name} is chosen with {OWN_OPTIONS[name]}.")
        setters = [cell for cell in cells if name in cell.settings]
        if len(setters) == len(cells):
            raise CommandError(
                f"--{name} would have no effect: every cell sets it. Write a study of your own."
            )
        if setters:
            variants = ", ".join(dict.fromkeys(cell.variant for cell in setters))
            say(f"--{name} does not reach the cells that set it themselves, of {variants}.")


def _check_cells(plan: Plan) -> None:
    """Parses each variant and opens each choice of data once; parsing every cell would take minutes."""
    parsed: set[str] = set()
    first_with_data: dict[str, Cell] = {}
    opened: dict[Cell, FaceDataModule | DataError] = {}
    for cell in (cell for cell in plan.cells if not cell.is_auxiliary):
        data_settings = {name: value for name, value in cell.settings.items() if name.startswith("data.")}
        first = first_with_data.setdefault(json.dumps([cell.fold, data_settings], default=str), cell)
        if first is cell or cell.variant not in parsed:
            try:
                settings = Settings(plan.shared, cell.settings)
            except CommandError as error:
                raise CommandError(f"In cell {cell.name}: {error}") from error
            parsed.add(cell.variant)
            if first is cell:
                opened[cell] = _check_data(plan, cell, settings)
        variant = plan.study.variants[cell.variant]
        plan.facts[f"variant {cell.variant}"] = variant.settings | {
            "fixed_auxiliary": variant.fixed_auxiliary
        }
        if cell.protocol:
            plan.facts[f"protocol {cell.fold}"] = plan.study.protocols[cell.protocol][cell.fold]
        if first in plan.problems:
            plan.problems |= dict.fromkeys(filter(None, (cell, cell.needs)), plan.problems[first])
        else:
            plan.test_sets[cell] = plan.test_sets[first]
        if cell.run.tested and _is_outdated(cell, opened[first]):
            plan.outdated[cell] = cell.run.results


def _is_outdated(cell: Cell, data: FaceDataModule | DataError) -> bool:
    if isinstance(data, DataError):
        return not isinstance(data, NotPreparedError)
    return not describes(cell.run, data)


def _check_data(plan: Plan, cell: Cell, settings: Settings) -> FaceDataModule | DataError:
    try:
        data = settings.build_data()
        data.check_prepared()
        plan.test_sets[cell] = [scored.name for scored in data.test_sets]
    except DataError as error:
        plan.problems[cell] = str(error)
        return error
    if not data.test_sets:
        raise CommandError(f"Cell {cell.name} has no test set. Name one with --data.test '[NAME]'.")
    own = {name: value for name, value in cell.settings.items() if name.startswith("data.")}
    place = data.protocol_name
    if own.keys() - {"data.protocol"}:
        place = " ".join([place, *as_options(own)])
    plan.facts[f"the training data of {place}"] = _training_facts(data)
    for scored in data.test_sets:
        synthetic = any(store.synthetic for store in scored.stores)
        plan.facts[f"the test set {scored.name} of {place}"] = {"synthetic": synthetic}
    return data


def _training_facts(data: FaceDataModule) -> dict[str, Any]:
    """From before anything is left out, so that preparing another benchmark does not change them."""
    pools = data.divided.train
    return {
        "subjects": hashlib.sha256(json.dumps(subjects_by_store(pools)).encode()).hexdigest(),
        "samples": sum(int((rows["crops"] > 0).sum()) for _, rows in pools),
        "content": content_digest(pools),
        "crop": asdict(data.crop),
        **{store.name: {"dataset": store.dataset, "synthetic": store.synthetic} for store, _ in pools},
    }
