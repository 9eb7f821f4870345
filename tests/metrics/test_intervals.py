from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modules.metrics import bootstrap
from modules.metrics.intervals import pad_intervals, verification_intervals
from modules.metrics.pad import pad_metrics
from modules.metrics.score_table import VERIFICATION, checked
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


def test_tallies_equal_plain_weighted_counts(monkeypatch):
    monkeypatch.setattr(bootstrap, "REPLICATES", 7)
    monkeypatch.setattr(bootstrap, "DRAWS_AT_ONCE", 200)
    monkeypatch.setattr(bootstrap, "PRODUCTS_AT_ONCE", 50)
    pairs = random_pairs()
    names = {side: pairs[side].map("{:02}".format) for side in ("subject", "subject_b")}
    cell = np.arange(len(pairs)) % 5 * 2
    tallies = bootstrap.Bootstrap(checked(pairs.assign(**names), VERIFICATION)).tally(cell, 10)
    random = np.random.default_rng(0)
    assert tallies.shape == (10, 7)
    for tally in tallies.T:
        draws = np.bincount(random.integers(60, size=60), minlength=60)
        weights = draws[pairs["subject"]] * np.where(pairs["label"], 1, draws[pairs["subject_b"]])
        assert tally.tolist() == np.bincount(cell, weights, 10).tolist()


def flat(intervals, figures, path=()):
    """(path, figure, interval) for each interval."""
    for key, interval in intervals.items():
        if isinstance(interval, dict):
            yield from flat(interval, figures[key], (*path, key))
        elif interval:
            yield (*path, key), figures[key], interval


@patch.object(bootstrap, "REPLICATES", 40)
def measured(table):
    is_pad = "attack" in table
    metrics = (pad_metrics if is_pad else verification_metrics)(table, threshold=HALF)
    intervals = (pad_intervals if is_pad else verification_intervals)(table, metrics)["intervals"]
    return list(flat(intervals, metrics))


def all_pairs(seed, people):
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), random.integers(2, 7, people))
    a, b = person[np.stack(np.triu_indices(len(person), 1))]
    columns = {"label": a == b, "score": random.normal(np.where(a == b, 0.55, 0.3), 0.15)}
    return pd.DataFrame(columns | {"subject": a, "subject_b": b, "group": a % 2, "group_b": b % 2})


@st.composite
def tables(draw):
    seed, people = draw(st.integers(0, 999)), draw(st.integers(10, 24))
    table = draw(st.sampled_from([random_pad(seed, 11 * people, people), all_pairs(seed, people)]))
    return table.drop(columns=draw(st.sampled_from([[], [], ["subject"], ["group"]])))


@settings(max_examples=25)
@given(tables())
def test_every_interval_holds_its_estimate(table):
    found = measured(table)
    assert len(found) > 3
    assert not [path for path, value, (low, high) in found if not 0 <= low <= value + 1e-9 <= high + 2e-9]


@settings(max_examples=25)
@given(tables(), st.sampled_from([1, 5, 10_000]))
def test_fewer_errors_never_give_a_higher_bound(table, mended):
    positive = table["label"].isin(["live", True])
    wrong = table.index[(table["score"] >= 0.5) != positive][:mended]
    better = table.copy()
    better.loc[wrong, "score"] = np.where(positive[wrong], 0.9, 0.1)
    before = {path: interval for path, _, interval in measured(table)}
    rates = [
        row for row in measured(better) if row[0][-1] not in ("auc", "eer", "min_hter", "accuracy", "ave")
    ]
    assert len(rates) > 1
    assert not [path for path, _, interval in rates if (np.subtract(interval, before[path]) > 1e-9).any()]


@pytest.mark.parametrize("subjects", [5, 30, None])
def test_groups_of_one_size_are_bounded_in_the_order_of_their_errors(subjects):
    groups = []
    for errors in (0, 1, 2, 7, 8):
        group = pad_table([0.1] * errors + [0.9] * (150 - errors), [0.2] * 5, group=errors)
        names = [f"{errors}/{n % subjects}" for n in range(155)] if subjects else ""
        groups.append(group.assign(subject=names))
    highs = [group["bpcer"][1] for group in intervals_of(pd.concat(groups))["groups"].values()]
    assert highs == sorted(highs)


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
