"""Every packaged config and study."""

import json
import math
from pathlib import Path

import pytest
import torch

from datamodules.training_set import Draws
from lightning_app.runs.changes import flat_settings
from lightning_app.runs.config_files import PACKAGED, as_options, config_layers, layers_of
from lightning_app.runs.folder import Run
from lightning_app.runs.settings import Settings
from lightning_app.studies.cells import grid
from lightning_app.studies.definition import STUDIES, read_study
from modules.ldcformer_fas import LDCformerFAS
from tests import tiny
from tests.faults.probes import last_checkpoint

CONFIGS = sorted(path.name for path in PACKAGED.glob("*.yaml"))
# study: (its number of cells, the options that pick one of them)
ONE_CELL = {
    "ldcformer_table2": (13, ["--variants", "N1=3"]),
    "ldcformer_table3": (7, ["--variants", "sobel"]),
    "ldcformer_table4": (63, ["--variants", "ls+tran_trip", "--protocols", "ICM-O"]),
    "ldcformer_table5": (14, ["--protocols", "OULU-2"]),
    "ldcformer_table6": (4, ["--protocols", "OCI-M"]),
    "ldcformer_table7": (2, ["--protocols", "MI-C"]),
    "ldcformer_table8": (3, ["--protocols", "OS-3DMAD"]),
    "ldcformer_table9": (2, ["--protocols", "PADISI-paper-glasses"]),
    "ldcformer_table10": (4, ["--variants", "ldcformer"]),
    "pct_methods": (6, ["--variants", "mtl_cosface"]),
    "pct_stages": (6, ["--variants", "stage2"]),
    "pct_heads": (3, ["--variants", "H=4"]),
    "pct_attention": (2, ["--variants", "unnormalised"]),
}


def column(table, heading):
    return [row[table["columns"].index(heading)] for row in table["rows"]]


def check_cells(result):
    """Each cell ran under its own settings, and has figures."""
    for cell in result["cells"]:
        run = Run(Path(cell["run"]))
        assert cell["state"] == "finished" and run.record.steps == 2
        for name, value in cell["settings"].items():
            section, key = name.split(".")
            assert run.config[section].get("init_args", run.config[section])[key] == value
        assert cell["protocol"] in ("", run.record.protocol)
    for row in result["rows"]:
        assert len(row["runs"]) == row["planned"] and 0 <= row["figures"]["auc"]["mean"] <= 100


def test_every_study_is_covered():
    assert set(ONE_CELL) == {path.stem for path in STUDIES.glob("*.yaml")}


@pytest.mark.parametrize("name", CONFIGS)
def test_config_resolves_to_a_model_and_data_for_one_task(name):
    settings = Settings(*config_layers(name))
    assert settings.method.task == settings.task == ("liveness" if name.startswith("fas") else "recognition")


@pytest.mark.parametrize("name", ONE_CELL)
def test_every_cell_resolves_and_no_two_are_the_same(name, tmp_path):
    study = read_study(name)
    shared = Settings(*config_layers(str(study.config))).resolved
    cells = grid(study, shared, tmp_path)
    resolved = [Settings(shared, cell.settings).resolved for cell in cells]
    assert len({json.dumps(config) for config in resolved}) == len(cells) == ONE_CELL[name][0]
    for cell, config in zip(cells, resolved, strict=True):
        assert cell.settings.items() <= (dict(flat_settings(config)) | {"model.backbone_args": None}).items()
        if name.startswith("pct"):
            assert not study.paper
        else:
            assert study.paper[cell.protocol][cell.variant]


@pytest.mark.parametrize("name", ONE_CELL)
def test_one_cell_runs(name, ablate):
    result = ablate(name, *ONE_CELL[name][1])
    check_cells(result)
    [cell], [row], table = result["cells"], result["rows"], result["tables"][0]
    run = Run(Path(cell["run"]))
    [figures] = run.results.test_sets.values()
    assert "synthetic" in table["title"]
    if name.startswith("pct"):
        assert column(table, "AVE") == [f"{figures['ave']:.2f}"]
        assert column(table, "b") == [f"{figures['groups']['b']['accuracy']:.2f}"]
        assert not any("Paper" in heading for heading in table["columns"])
        return
    heading = "ACER" if name == "ldcformer_table5" else "HTER"
    assert column(table, heading) == [f"{figures[heading.lower()]:.2f}"]
    assert column(table, f"Paper {heading}†") == [row["paper"][heading.lower()]]
    terms = {term[5:]: values.dropna() for term, values in run.logs().items() if term.startswith("loss/")}
    if name in ("ldcformer_table2", "ldcformer_table3"):
        assert set(terms) == {"ls", "total"}
    if name == "ldcformer_table4":
        assert set(terms) == {"ls", "trip", "tran", "total"} and (terms["tran"] > 0).all()
    if name == "ldcformer_table10":
        costs = result["tables"][1]
        assert column(costs, "Paper Parameters (M)†") == [87.57]
        assert all(0 < column(costs, name)[0] < math.inf for name in ("Parameters (M)", "FLOPs (G)", "FPS"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ONE_CELL)
def test_all_cells_run(name, ablate):
    deep = ["--model.backbone_args.depth", 12] if name == "ldcformer_table2" else []
    result = ablate(name, *deep)
    assert len(result["cells"]) == ONE_CELL[name][0]
    check_cells(result)


def test_the_clip_config_trains_without_weights(livefair, tiny_root, tmp_path):
    config = tmp_path / "small.yaml"
    config.write_text("base: fas_clip.yaml\nmodel.backbone_args: {depth: 2}\nmodel.pretrained: false")
    small = ["--data.image_size=32", "--data.batch_size=4", "--trainer.max_steps=1", "--trainer.devices=1"]
    assert (
        livefair("fit", "--config", config, "--root", tiny_root, *small, "--resume", tmp_path / "run").status
        == 0
    )
    groups = last_checkpoint(tmp_path / "run")["optimizer_states"][0]["param_groups"]
    assert {group["name"]: group["lr"] for group in groups} == {
        "main": 1e-4,
        "auxiliary": 5e-4,
        "backbone": 1e-6,
    }


@pytest.mark.parametrize("study", [None, "ldcformer_table10"], ids=["dinov2_registers", "mobilevit"])
def test_backbones_without_weights_give_every_loss_term(study, tiny_root):
    if study:
        own = as_options(read_study(study).variants["mobilevit"].settings | {"data.image_size": 64})
    else:
        own = ["--config", "fas_dinov2.yaml", "--data.image_size=56", "--model.backbone_args.embed_dim=24"]
    small = ["--model.pretrained=false", "--data.batch_size=4", f"--data.root={tiny_root}"]
    settings = Settings(
        *layers_of(["--config", str(tiny.CONFIGS["fas"]), "--model.backbone_args=null", *own, *small])
    )
    data = settings.build_data()
    model = settings.build_model(data)
    assert isinstance(model, LDCformerFAS)
    assert model.grid_shape == ((2, 2) if study else (4, 4))
    assert study or model.network.grid.prefix_tokens == 5
    terms = model.loss_terms(data.training_set[Draws(0, 0, 4)])
    assert (
        set(terms) == {"ls", "dual", "sc", "trip", "tran"} and torch.stack([*terms.values()]).isfinite().all()
    )
