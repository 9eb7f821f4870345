import json
import shutil

import numpy as np
import pandas as pd
import pytest

from datamodules.tables import write_table
from tests.metrics.score_tables import random_pad, random_pairs


def pad_systems():
    """B is A with its live scores a little higher."""
    a = random_pad().assign(sample=lambda table: "clip" + table.index.astype(str))
    return a, a.assign(score=a["score"] + np.where(a["label"] == "live", 0.06, 0))


def pair_systems():
    a = random_pairs()
    a = a.assign(sample=[f"{n}.jpg" for n in a.index], sample_b=[f"{n}b.jpg" for n in a.index])
    return a, a.assign(score=a["score"] + np.where(a["label"] == 1, 0.04, 0))


@pytest.fixture
def compare(livefair, tmp_path):
    def run(a, b, *options):
        write_table(tmp_path / "a.csv", a)
        write_table(tmp_path / "b.csv", b)
        return livefair("compare", tmp_path / "a.csv", tmp_path / "b.csv", *options)

    return run


def differences(outcome):
    assert outcome.status == 0, outcome.err
    [result] = json.loads(outcome.out)["test_sets"].values()
    return result["differences"]


def test_intervals_agree_with_resampling_subjects_for_both_at_once(compare, livefair, tmp_path):
    a, b = pad_systems()
    found = differences(compare(a, b, "--threshold", 0.6, 0.6, "--json"))
    live = a["label"] == "live"
    change = ((b["score"] < 0.6).astype(int) - (a["score"] < 0.6))[live].groupby(a["subject"])
    draws = np.random.default_rng(5).multinomial(30, [1 / 30] * 30, size=2000)
    low, high = np.quantile(100 * draws @ change.sum() / (draws @ change.size()), [0.025, 0.975])
    assert found["bpcer"]["interval"] == pytest.approx([low, high], abs=0.12 * (high - low))
    assert found["bpcer"]["difference"] == pytest.approx(100 * change.sum().sum() / live.sum())
    assert found["apcer"]["interval"] == [0, 0]

    alone = json.loads(livefair("evaluate", "pad", tmp_path / "a.csv", "--json").out)
    assert found["auc"]["a"] == alone["auc"]
    assert found["auc"]["interval"][0] > 0  # though A's own interval holds B's figure
    assert alone["intervals"]["auc"][0] < found["auc"]["b"] < alone["intervals"]["auc"][1]


def test_the_table_shows_the_json_figures(compare):
    a, b = pair_systems()
    found, text = differences(compare(a, b, "--json")), compare(a, b).out
    assert {"ave", "std", "ser", "auc", "eer", "fmr", "fnmr", "fdr"} <= set(found)
    for figure in (found["ave"], found["std"], found["groups"]["B"]["fnmr"]):
        low, high = figure["interval"]
        assert low <= figure["difference"] <= high
        assert f"{figure['difference']:+.2f} [{low:+.2f}, {high:+.2f}]" in text
    assert "60 subjects" in text and "target-tuned" in text


@pytest.mark.parametrize("systems", [pad_systems, pair_systems])
def test_row_order_and_missing_descriptions_change_nothing(compare, systems):
    a, b = systems()
    expected = differences(compare(a, b, "--json"))
    bare = b.filter(["label", "score", "sample", "sample_b"])
    assert differences(compare(a, b.sample(frac=1, random_state=0), "--json")) == expected
    assert differences(compare(a, bare[::-1], "--json")) == expected
    unnamed = compare(a, b.drop(columns="sample"), "--json")
    assert differences(unnamed) == expected and "by position" in unnamed.out


def test_a_pair_may_be_turned_round_or_listed_in_two_folds(compare):
    a, b = (pd.concat([table, table.head(9).assign(fold=9)], ignore_index=True) for table in pair_systems())
    twins = {name: f"{name}_b" for name in ("sample", "subject", "group")}
    turned = b.rename(columns=twins | {second: first for first, second in twins.items()})
    assert differences(compare(a, turned[::-1], "--json")) == differences(compare(a, b, "--json"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda b: b.drop(index=[7]), "a.csv has 1 that the other lacks, such as 'clip7'"),
        (lambda b: pd.concat([b, b.head(1)]), "b.csv has 1 that the other lacks, such as 'clip0'"),
        (lambda b: b.replace({"sample": {"clip3": "other"}}), "such as 'other'"),
        (lambda b: b.replace({"group": {"B": "C"}}), "disagree on the group of 300 rows"),
        (lambda b: b.drop(columns="attack").assign(label=b["label"].array[::-1]), "disagree on the label"),
        (lambda b: b.drop(columns="sample")[::-1], "Name the rows in both with sample"),
        (lambda b: b.drop(columns="sample")[1:], "has 600 rows"),
        (lambda b: pair_systems()[0], "different tasks"),
    ],
)
def test_other_samples_are_refused(compare, change, message):
    a, b = pad_systems()
    outcome = compare(a, change(b))
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_each_file_has_its_own_dev_set_and_direction(compare, livefair, tmp_path):
    a, _ = pad_systems()
    devs = [tmp_path / "dev_a.csv", tmp_path / "dev_b.csv"]
    write_table(devs[0], random_pad(1))
    write_table(devs[1], random_pad(1).eval("score = -score"))
    options = ["--dev", *devs, "--higher_is", "live", "attack", "--json"]
    hter = differences(compare(a, a.eval("score = -score"), *options))["hter"]
    alone = json.loads(livefair("evaluate", "pad", tmp_path / "a.csv", "--dev", devs[0], "--json").out)
    assert hter == {"a": alone["hter"], "b": alone["hter"], "difference": 0, "interval": [0, 0]}


@pytest.mark.parametrize(("run", "rate"), [("fas_run", "bpcer"), ("fr_run", "fnmr")])
def test_a_run_and_an_audit_folder_keep_their_own_thresholds(livefair, request, tmp_path, run, rate):
    run, audit = request.getfixturevalue(run), tmp_path / "audit"
    shutil.copytree(run / "scores", audit / "scores")
    metrics = json.loads((run / "metrics.json").read_text())
    [figures] = metrics["test_sets"].values()
    figures["threshold"] = 2
    (audit / "metrics.json").write_text(json.dumps(metrics))
    found = differences(livefair("compare", run, audit, "--json"))
    assert (found[rate]["a"], found[rate]["b"], found["auc"]["difference"]) == (figures[rate], 100, 0)
    assert "synthetic" in livefair("compare", run, audit).out
    [file] = audit.glob("scores/test_*.csv")
    assert differences(livefair("compare", run, file, "--json"))["auc"]["difference"] == 0


def test_what_is_not_a_result_is_refused(livefair, fas_run, fr_run, tmp_path):
    assert "different tasks" in livefair("compare", fas_run, fr_run).err
    assert "livefair test" in livefair("compare", fas_run, tmp_path).err
    assert "score files" in livefair("compare", fas_run, fas_run, "--threshold", 0, 1).err
