"""The cells of a study's grid, and the commands that fill them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lightning_app.errors import CommandError
from lightning_app.runs.classes import plugin_files
from lightning_app.runs.folder import Run
from lightning_app.runs.records import Config
from lightning_app.studies.definition import Overrides, Study, slug
from lightning_app.studies.worker import Job

MAX_CELLS = 10_000
AUXILIARY_SUFFIX = ".auxiliary"  # no slug has a dot
PLACED_FOR_TEST = ("trainer.accelerator", "trainer.devices", "trainer.precision", "data.root")
LOSS_SWITCHES = ("model.dual_weight", "model.sc_weight", "model.trip_weight", "model.tran_weight")


@dataclass(frozen=True, eq=False)
class Cell:
    """One run. `protocol` and `fold` are empty where the study takes its config's data."""

    variant: str
    protocol: str
    fold: str
    seed: int
    run: Run
    settings: Overrides
    needs: "Cell | None" = None
    is_auxiliary: bool = False  # trained for another cell's sake, and not tested

    @property
    def name(self) -> str:
        return self.run.folder.name

    @property
    def log(self) -> Path:
        return self.run.folder.parent / f"{self.name}.log"

    @property
    def trained(self) -> bool:
        return self.run.exists and self.run.record.finished


def grid(study: Study, shared: Config, folder: Path) -> list[Cell]:
    """Seed by seed, so that a study stopped early already has every row. A cell follows the one it needs."""
    protocols = study.protocols or {"": {"": {}}}
    folds = [(name, fold, settings) for name in protocols for fold, settings in protocols[name].items()]
    if (count := len(study.seeds) * len(folds) * len(study.variants)) > MAX_CELLS:
        raise CommandError(f"{study.name} has {count:,} cells; a study may have {MAX_CELLS:,} at most.")
    cells = []
    for seed in study.seeds:
        for protocol, fold, data_settings in folds:
            for name, variant in study.variants.items():
                label = ".".join(slug(part) for part in (name, fold, f"seed{seed}") if part)
                run = Run(folder / "cells" / label)
                cell = Cell(name, protocol, fold, seed, run, data_settings | variant.settings)
                cells += _with_auxiliary(cell, shared) if variant.fixed_auxiliary else [cell]
    return cells


def job(cell: Cell, shared: Config, study: str) -> Job:
    """What is left to do for `cell`."""
    variant = cell.variant + AUXILIARY_SUFFIX if cell.is_auxiliary else cell.variant
    tags = [*shared["wandb"]["tags"], study, variant, cell.protocol, cell.fold]
    own = {
        "seed_everything": cell.seed,
        "wandb.variant": variant,
        "wandb.tags": list(dict.fromkeys(tag[:64] for tag in tags if tag)),  # W&B's longest
    }
    return Job(
        folder=str(cell.run.folder),
        configs=[shared, cell.settings | own],
        placement={name: _setting(cell, shared, name) for name in PLACED_FOR_TEST},
        plugins=list(map(str, plugin_files)),
        fits=not cell.trained,
        tests=not cell.is_auxiliary,
    )


def _with_auxiliary(cell: Cell, shared: Config) -> list[Cell]:
    """L'_dual: the auxiliary net gets the epochs that joint training would give it, beforehand and alone."""
    if "auxiliary_backbone" not in shared["model"]["init_args"]:
        raise CommandError(f"Variant {cell.variant} fixes an auxiliary net, and only LDCformer has one.")
    own = {name: _setting(cell, shared, f"model.auxiliary_{name}") for name in ("backbone", "args", "epochs")}
    epochs = _setting(cell, shared, "trainer.max_epochs")
    if not isinstance(own["epochs"], int) or own["epochs"] < 1:
        raise CommandError(
            f"Variant {cell.variant} trains its auxiliary net first: auxiliary_epochs must be 1 or more."
        )
    alone_epochs = epochs if isinstance(epochs, int) and 0 < epochs < own["epochs"] else own["epochs"]
    alone = dict.fromkeys(LOSS_SWITCHES, 0) | {
        "model.backbone": own["backbone"],
        "model.backbone_args": own["args"],
        "model.ldc_blocks": 0,
        "model.learning_rate": _setting(cell, shared, "model.auxiliary_learning_rate"),
        "trainer.max_epochs": alone_epochs,
    }
    run = Run(cell.run.folder.with_name(cell.name + AUXILIARY_SUFFIX))
    first = replace(cell, run=run, settings=cell.settings | alone, is_auxiliary=True)
    fixed = {"model.auxiliary_weights": str(run.last_checkpoint), "model.auxiliary_epochs": 0}
    return [first, replace(cell, settings=cell.settings | fixed, needs=first)]


def _setting(cell: Cell, shared: Config, name: str) -> Any:
    section, _, key = name.partition(".")
    return cell.settings.get(name, shared[section].get("init_args", shared[section])[key])
