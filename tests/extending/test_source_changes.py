"""The examples that change livefair's own source, in a copy of it."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_curve

from lightning_app.runs.folder import Run
from tests import tiny
from tests.extending.examples import write_examples

METRIC = ("modules/metrics/pad.py", "lightning_app/tasks.py")
HEADING = "BPCER at APCER 1%"


@pytest.fixture
def changed(tmp_path):
    """Runs the command line of a copy that has the named examples in it."""
    for package in ("lightning_app", "datamodules", "modules", "losses"):
        shutil.copytree(tiny.PROJECT / package, tmp_path / package)

    def run(*arguments):
        command = [sys.executable, "-m", "lightning_app", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    return run


def test_a_metric_is_two_lines(changed, tmp_path):
    write_examples(tmp_path, *METRIC)
    live = np.arange(600) % 2
    table = pd.DataFrame({"label": live, "score": np.random.default_rng(0).normal(2 * live)})
    table.to_csv(tmp_path / "scores.csv")
    accepted, passed, _ = roc_curve(live, table["score"], drop_intermediate=False)
    [line] = [line for line in changed("evaluate", "pad", "scores.csv").splitlines() if HEADING in line]
    assert line.split()[-1] == f"{100 - 100 * passed[accepted <= 0.01].max():.2f}"


@pytest.mark.slow
def test_a_metric_reaches_studies_means_and_the_card(changed, tmp_path, tiny_root):
    write_examples(tmp_path, *METRIC)
    study = "config: fas_ocim.yaml\nprotocols: [MI-C, MI-O]\nvariants: {a: {}}\nmetrics: [bpcer_100]"
    (tmp_path / "s.yaml").write_text(study)
    assert HEADING in changed("ablate", "s.yaml", "--config", tiny.CONFIGS["fas"], "--root", tiny_root)
    cells = sorted(tmp_path.glob("runs/s/cells/*/"))
    [mean] = json.loads(changed("test", *cells, "--json"))["mean"]
    figures = [figures["bpcer_100"] for cell in cells for figures in Run(cell).results.test_sets.values()]
    assert mean["mean"]["bpcer_100"] == pytest.approx(np.mean(figures))
    assert HEADING in changed("export", cells[0], "--out", "model")


def test_a_dataset_is_a_reader_and_a_line(changed, tmp_path):
    write_examples(tmp_path, "datamodules/sources/kiosk.py", "datamodules/sources/catalogue.py")
    (tmp_path / "kiosk").mkdir()
    for name in ("ann_live.jpg", "ann_print.jpg", "bo_replay.jpg", "notes.txt"):
        (tmp_path / "kiosk" / name).touch()
    counts = json.loads(changed("prepare", "kiosk", "kiosk", "--dry_run", "--json"))
    assert [counts[name] for name in ("live", "attack", "subjects", "skipped")] == [1, 2, 2, 1]
