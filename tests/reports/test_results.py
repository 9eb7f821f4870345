import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from lightning_app.reports.results import mean_results, results_tables
from lightning_app.runs.records import Results
from modules.metrics.pad import pad_metrics
from modules.metrics.verification import verification_metrics
from tests.metrics.score_tables import random_pad, random_pairs
from tests.released.stored import RELEASED


def pad_run(protocol, seed, **facts):
    figures = pad_metrics(random_pad(seed), random_pad(99))
    return Results("liveness", {"set": figures}, f"run{seed}", protocol, **facts)


def hters(runs):
    return [run.test_sets["set"]["hter"] for run in runs]


def test_each_protocol_has_a_row_above_their_mean():
    runs = [pad_run("ICM-O", 1), pad_run("OCI-M", 2)]
    table, errors, *_ = results_tables(runs)
    assert [row[0] for row in table.rows] == ["ICM-O", "OCI-M", "Mean"]
    assert [row[table.columns.index("HTER")] for row in table.rows] == pytest.approx(
        [*hters(runs), np.mean(hters(runs))]
    )
    assert table.columns[-2:] == ["EER*", "Min HTER*"]
    assert table.notes[0].startswith("* Target-tuned")
    assert errors.notes == ["Threshold: The dev set's EER threshold."]


def test_folds_get_a_spread_and_count_once_in_the_mean():
    folds, other = [pad_run(f"OULU-3-{n}", n) for n in (1, 2, 3)], pad_run("OULU-1", 4)
    family, overall = mean_results([other, *folds])
    mean, spread = np.mean(hters(folds)), np.std(hters(folds), ddof=1)
    assert (family["name"], family["std"]["hter"]) == ("OULU-3, 3 folds", pytest.approx(spread))
    assert overall["mean"]["hter"] == pytest.approx((mean + hters([other])[0]) / 2)
    assert f"{mean:.2f} ± {spread:.2f}" in results_tables(folds)[0].rows[-1]


def test_rivals_and_unlike_runs_are_not_averaged():
    rivals = [pad_run("ICM-O", 1), pad_run("ICM-O", 2)]
    assert [row[0] for row in results_tables(rivals)[0].rows] == ["run1", "run2"]
    assert mean_results([pad_run("ICM-O", 1), pad_run("OCI-M", 2, synthetic=True)]) == []


def test_every_table_carries_the_runs_caveats():
    run = pad_run("ICM-O", 1, synthetic=True, as_published=True, selected_on="target", scored="frames")
    run.test_sets["set"]["unscored"] = [{"sample": "a", "label": "live", "problem": "no face"}] * 2
    tables = results_tables([run, pad_run("OCI-M", 2)])
    for table in tables[:-1]:
        assert table.title.endswith("[synthetic, as published, selected on the target, frames scored]")
    assert "[" not in tables[-1].title
    assert any(note.startswith("ICM-O: Left out") and "2 live" in note for note in tables[0].notes)
    assert [row[-1] for row in tables[1].rows] == [2, 0]


def test_both_impostor_groupings_are_named_where_they_differ():
    pairs = random_pairs()
    sets = {"bfw": verification_metrics(pairs), "rfw": verification_metrics(pairs.query("group == group_b"))}
    tables = results_tables([Results("recognition", sets, "r", "bupt")])
    assert [row[:2] for row in tables[0].rows] == [[f"bupt / {name}", sets[name]["ave"]] for name in sets]
    fpr = [table for table in tables if "FPR" in table.title]
    assert [("bfw" in table.title, "within one group" in table.title) for table in fpr] == [
        (True, False),
        (True, True),
        (False, True),
    ]
    assert fpr[0].rows[0][1] == f"{sets['bfw']['fpr']['first_image']['1e-1']['groups']['A']:.4f}"
    assert fpr[0].rows[0][-1] is None
    assert "30,000" in fpr[0].notes[-1]


@pytest.mark.parametrize(("task", "rate", "stored"), [("fas", "bpcer", "street"), ("fr", "fnmr", "people")])
def test_undetected_faces_reach_their_groups_row_in_test_and_report(livefair, tmp_path, task, rate, stored):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    run, store = tmp_path / "runs" / task, tmp_path / "data" / stored
    manifest = pd.read_parquet(store / "manifest.parquet")
    if task == "fas":
        manifest["group"] = np.where(manifest["subject"] == manifest["subject"][0], "b", "a")
    tested = pd.read_csv(run / f"scores/test_{stored}.csv", dtype=str)["subject"]
    candidates = (
        (manifest["group"] == "b") & (manifest["label"] != "attack") & manifest["subject"].isin(tested)
    )
    manifest.loc[candidates.idxmax(), ["crops", "problem"]] = 0, "no face found"
    manifest.to_parquet(store / "manifest.parquet")

    outcome = livefair("test", run, "--data.root", tmp_path / "data", "--trainer.accelerator", "cpu")
    assert outcome.status == 0, outcome.err
    a, b = json.loads((run / "metrics.json").read_text())["test_sets"][stored]["groups"].values()
    assert (a["undetected"], b["undetected"]) == (0, 1)
    assert a[f"{rate}_with_undetected"] == a[rate]
    assert b[f"{rate}_with_undetected"] > (b[rate] or 0)
    assert livefair("report", run, "--tsne_points", 0).status == 0
    page = re.sub("<[^>]+>", " ", (run / "report.html").read_text())
    cells = rf"1 / {b['samples']} +{b['failure_to_detect']:.2f} +{b[f'{rate}_with_undetected']:.2f}"
    for text in (outcome.out, page):
        assert re.search(rf"^ *b .* {cells}", text, re.MULTILINE)


def test_a_report_shows_todays_figures_for_an_older_run(livefair, tmp_path):
    run = shutil.copytree(RELEASED / "runs/fr", tmp_path / "fr")
    metrics = json.loads((run / "metrics.json").read_text())
    metrics["test_sets"]["people"]["ave"] = 12.34
    (run / "metrics.json").write_text(json.dumps(metrics))
    assert livefair("report", run, "--tsne_points", 0).status == 0
    today = verification_metrics(pd.read_csv(run / "scores/test_people.csv"))["ave"]
    assert f">{today:.2f} [" in (run / "report.html").read_text()
    assert "12.34" not in (run / "report.html").read_text()
