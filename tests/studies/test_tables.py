"""The arithmetic and the caveats, on made-up results."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from lightning_app.runs.records import Results, RunRecord
from lightning_app.studies.cells import grid
from lightning_app.studies.definition import read_study
from lightning_app.studies.plan import Plan
from lightning_app.studies.rows import study_rows
from lightning_app.studies.tables import study_tables
from lightning_app.tasks import LIVENESS
from modules.networks.costs import multiply_adds, network_costs
from modules.networks.ldcformer import LDCformer

ERRORS = np.random.default_rng(0).uniform(0, 9, (2, 6))  # by seed and fold


@pytest.fixture
def plan(tmp_path):
    study = read_study("ldcformer_table5").narrowed(None, ["OULU-4"], [0, 1])
    return Plan(study, LIVENESS, tmp_path, {}, [], grid(study, {}, tmp_path))


def table_of(plan, missing=(), **about):
    for cell, error in zip(plan.cells, ERRORS.flat, strict=True):
        if cell not in missing:
            cell.run.start({}, RunRecord("liveness", cell.fold, cell.seed, finished=True))
            cell.run.write_results(Results("liveness", {"oulu_npu": {"acer": error}}, **about))
    [table] = study_tables(plan, study_rows(plan), {})
    return dict(zip(table.columns, table.text_rows[0], strict=True)), " ".join(table.notes)


def test_folds_give_the_spread_after_seeds_are_averaged(plan):
    row, _ = table_of(plan)
    assert row["ACER"] == f"{ERRORS.mean():.2f} ± {ERRORS.mean(0).std(ddof=1):.2f}"
    assert (row["Runs"], row["Paper ACER†"], row["BPCER"]) == ("12/12", "0.25 ± 0.42", "n/a")
    assert study_rows(plan)[0].figures["acer"]["std_seeds"] == pytest.approx(ERRORS.mean(1).std(ddof=1))


def test_a_seed_that_lacks_a_fold_does_not_count(plan):
    row, notes = table_of(plan, missing=[plan.cells[2]])
    assert row["ACER"] == f"{ERRORS[1].mean():.2f} ± {ERRORS[1].std(ddof=1):.2f}"
    assert row["Runs"] == "6/12" and "no result" in notes


@pytest.mark.parametrize(
    ("about", "departures", "doubt"),
    [
        ({"as_published": True}, [], None),
        ({}, [], "--as_published"),
        ({"as_published": True, "synthetic": True}, [], "our data is synthetic"),
        ({"as_published": True}, ["trainer.max_epochs"], "changed in trainer.max_epochs"),
    ],
)
def test_the_paper_is_comparable_only_with_its_own_recipe_and_evaluation(plan, about, departures, doubt):
    row, notes = table_of(replace(plan, departures=departures), **about)
    assert ("Paper ACER" in row) == ("Not comparable" not in notes) == (doubt is None)
    assert doubt is None or doubt in notes


def test_costs_equal_a_count_by_hand():
    width, patches, tokens = 24, 16, 17
    sizes = {"depth": 2, "embed_dim": width, "num_heads": 2, "patch_size": 8}
    network = LDCformer("vit_tiny_patch16_224", False, 32, 2, "ldc", sizes).folded()
    block = 12 * tokens * width**2 + 2 * tokens**2 * width + 9 * patches * width**2
    expected = patches * 192 * width + 2 * block + 2 * width
    assert multiply_adds(network, torch.zeros(1, 32, 32, 3, dtype=torch.uint8)) == expected
    costs = network_costs(network, 32, torch.device("cpu"), "bf16-mixed")
    assert costs["flops"] == pytest.approx(18 * expected / 1e9)
    per_block = 12 * width**2 + 13 * width + 9 * width**2 + width
    assert costs["parameters"] * 1e6 == pytest.approx((193 + 1 + tokens + 2 + 2) * width + 2 + 2 * per_block)
