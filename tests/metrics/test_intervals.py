import numpy as np
import pandas as pd
import pytest

from modules.metrics.intervals import pad_intervals, verification_intervals
from modules.metrics.pad import pad_metrics
from modules.metrics.thresholds import Threshold
from modules.metrics.verification import verification_metrics
from tests.metrics.score_tables import pad_table, random_pad, random_pairs

HALF = Threshold(0.5, "Given.")


def intervals_of(table, **options):
    return pad_intervals(table, pad_metrics(table, threshold=HALF, **options))["intervals"]


def assert_alike(interval, replicates):
    low, high = np.quantile(replicates, [0.025, 0.975])
    assert interval == pytest.approx([low, high], abs=0.17 * (high - low))


def test_pad_intervals_agree_with_copying_subjects():
    table = random_pad()
    rows = list(table.groupby("subject").indices.values())
    random = np.random.default_rng(5)
    copies = (table.iloc[np.concatenate([rows[n] for n in random.integers(30, size=30)])] for _ in range(200))
    replicates = [pad_metrics(copy, threshold=HALF) for copy in copies]
    intervals = intervals_of(table)
    for key in ("auc", "eer", "min_hter", "hter", "apcer", "apcer_pooled", "bpcer", "acer"):
        assert_alike(intervals[key], [figures[key] for figures in replicates])
    assert_alike(
        intervals["groups"]["B"]["bpcer"], [figures["groups"]["B"]["bpcer"] for figures in replicates]
    )


def test_pair_intervals_agree_with_weighting_both_subjects():
    table = random_pairs()
    metrics = verification_metrics(table, threshold=Threshold(0.3, "Given."))
    intervals = verification_intervals(table, metrics)["intervals"]
    draws = np.random.default_rng(5).multinomial(60, [1 / 60] * 60, size=1000)
    impostors, genuine = table.query("label == 0"), table.query("label == 1")
    weights = draws[:, impostors["subject"]] * draws[:, impostors["subject_b"]]
    assert_alike(
        intervals["fmr"], 100 * weights @ (impostors["score"] >= 0.3).to_numpy() / weights.sum(axis=1)
    )
    weights = draws[:, genuine["subject"]]
    assert_alike(intervals["fnmr"], 100 * weights @ (genuine["score"] < 0.3).to_numpy() / weights.sum(axis=1))
    for name, group in metrics["groups"].items():
        low, high = intervals["groups"][name]["accuracy"]
        assert low < group["accuracy"] < high
    assert intervals["ave"][0] < metrics["ave"] < intervals["ave"][1]


def test_rows_alone_give_the_binomial_interval():
    table = pad_table([0.1] * 200 + [0.9] * 800, [0.2] * 500)
    assert intervals_of(table)["bpcer"] == pytest.approx([17.5, 22.5], abs=0.4)


def test_repeating_a_subjects_frames_does_not_narrow_the_interval():
    table = random_pad()
    assert intervals_of(pd.concat([table] * 4))["bpcer"] == pytest.approx(intervals_of(table)["bpcer"])


def test_the_same_subject_number_in_two_datasets_is_two_people():
    table = pd.concat([random_pad().assign(dataset=name) for name in "xy"])
    assert "the 60 subjects" in pad_intervals(table, pad_metrics(table))["interval_method"]


def test_no_errors_is_not_certainty():
    intervals = intervals_of(pad_table([0.1] * 20, [0.9] * 20), higher_is="attack")
    assert intervals["bpcer"] == intervals["apcer"] == pytest.approx([0, 16.84], abs=0.01)
    assert intervals["auc"] is None


def test_a_few_subjects_give_no_intervals():
    table = random_pad(subjects=4)
    result = pad_intervals(table, pad_metrics(table, threshold=HALF))
    assert result["intervals"]["auc"] is result["intervals"]["bpcer"] is None
    assert "no intervals" in result["interval_method"]
