"""Variants against the first, on made-up results."""

import base64
import re

import numpy as np
import pytest
from scipy.stats import ttest_rel

from lightning_app.runs.records import Results, RunRecord
from lightning_app.studies.cells import grid
from lightning_app.studies.definition import read_study
from lightning_app.studies.differences import seed_charts
from lightning_app.studies.folder import write_results
from lightning_app.studies.plan import Plan
from lightning_app.studies.rows import study_rows
from lightning_app.studies.tables import run_table, study_tables
from lightning_app.tasks import LIVENESS
from modules.metrics.pad import pad_metrics
from tests.metrics.score_tables import random_pad

SEEDS = [0, 1, 2, 3]


@pytest.fixture
def plan(tmp_path):
    """Seeds differ far more than variants do. The third lacks seed 1, and the fourth has only seed 2."""
    study = read_study("ldcformer_table3").narrowed(None, None, SEEDS)
    plan = Plan(study, LIVENESS, tmp_path, {}, [], grid(study, {}, tmp_path))
    for cell in plan.cells:
        number = list(study.variants).index(cell.variant)
        if number < 2 or (number == 2 and cell.seed != 1) or (number, cell.seed) == (3, 2):
            table = random_pad(cell.seed)
            table["score"] += np.where(table["label"] == "live", 0.02 * number, 0)
            cell.run.start({"seed_everything": cell.seed}, RunRecord("liveness", cell.fold, cell.seed, True))
            cell.run.write_results(Results("liveness", {"set": pad_metrics(table, random_pad(9))}))
    return plan


def test_differences_are_paired_by_seed(plan):
    rows = [row for row in study_rows(plan) if row.runs]
    aucs = [{cell.seed: entry.figures["auc"] for cell, entry in row.runs} for row in rows]
    table = study_tables(plan, rows, {})[-1]
    shown = {row[0]: dict(zip(table.columns, row, strict=True)) for row in table.rows}
    assert list(shown) == [row.variant for row in rows[1:]] and rows[0].variant in table.title
    for row, own in zip(rows[1:3], aucs[1:3], strict=True):
        low, high = ttest_rel(list(own.values()), [aucs[0][seed] for seed in own]).confidence_interval()
        assert low > 0
        assert shown[row.variant]["AUC"] == f"{(low + high) / 2:+.2f} [{low:+.2f}, {high:+.2f}]"
        assert shown[row.variant]["Seeds"] == len(own)
    assert shown[rows[3].variant]["AUC"] == f"{aucs[3][2] - aucs[0][2]:+.2f}"


def test_the_page_charts_each_seed(plan, livefair):
    rows = study_rows(plan)
    [chart] = seed_charts(plan, rows)
    assert chart.panels["AUC"][3] == [None, None, rows[3].figures["auc"]["mean"], None]
    write_results(plan, study_tables(plan, rows, {}), run_table(plan, rows), [chart])
    outcome = livefair("report", plan.folder, "--tsne_points", 0)
    assert outcome.status == 0, outcome.err
    [source] = re.findall(r"base64,([^\"]+)", (plan.folder / "report.html").read_text())
    drawn = base64.b64decode(source).decode()
    assert all(text in drawn for text in (*chart.variants, "seed 3", "HTER", "AUC"))
