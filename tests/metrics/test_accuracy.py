import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.verification_metrics import looped_accuracy
from modules.metrics.verification import verification_metrics
from tests.metrics.score_tables import random_pairs


def accuracies(table):
    return [group["accuracy"] for group in verification_metrics(table)["groups"].values()]


def rfw_like(seed):
    """Ten blocks of 300 genuine and then 300 impostor pairs, about 95% right."""
    genuine = np.arange(6000) // 300 % 2 == 0
    score = np.random.default_rng(seed).normal(np.where(genuine, 0.5, 0.17), 0.1)
    return pd.DataFrame({"label": genuine, "score": score, "fold": np.arange(6000) // 600})


@given(st.integers(0, 999), st.sampled_from([1, 2, 12]), st.sampled_from([0, 0.4]))
def test_accuracy_equals_a_plain_loop(seed, decimals, handicap):
    table = random_pairs(seed, 80).drop(columns=["group", "group_b"])
    table["score"] = (table["score"] - handicap * table["label"]).round(decimals)
    score, genuine, fold = table["score"].to_numpy(), table["label"].to_numpy() == 1, table["fold"].to_numpy()
    matched = np.zeros(len(table), bool)
    for held_out in (fold == number for number in set(fold)):
        others, truth = score[~held_out], genuine[~held_out]
        values = np.unique(others)[::-1]
        cuts = np.array([np.inf, *(values[1:] + values[:-1]) / 2, -np.inf])
        costs = [np.mean(others[truth] < cut) + np.mean(others[~truth] >= cut) for cut in cuts]
        matched[held_out] = score[held_out] >= cuts[np.round(costs, 9).argmin()] - 1e-12
    assert accuracies(table) == pytest.approx([50 * (matched[genuine].mean() + 1 - matched[~genuine].mean())])


@pytest.mark.parametrize("decimals", [2, 12])  # two put many scores exactly on the grid
@pytest.mark.parametrize("seed", range(3))
def test_the_published_procedure_is_reproduced(seed, decimals):
    table = rfw_like(seed).round({"score": decimals})
    published = looped_accuracy(*(table[column].to_numpy() for column in ("score", "label", "fold")))
    figures = verification_metrics(table)["groups"]["all"]
    assert figures["grid_accuracy"] == pytest.approx(published)
    assert figures["accuracy"] == pytest.approx(published, abs=0.2)


@pytest.mark.parametrize(
    "change", ["score = 0.99 + score / 100", "score = score * 100", "label = score > 0.6"]
)
def test_the_grid_is_withheld_where_it_would_mislead(change):
    assert "grid_accuracy" not in verification_metrics(rfw_like(0).eval(change))["groups"]["all"]


pair_tables = st.builds(
    lambda seed, decimals, dropped: random_pairs(seed).round({"score": decimals}).drop(columns=dropped),
    st.integers(0, 999),
    st.sampled_from([2, 7]),
    st.sampled_from([[], ["fold"], ["fold", "group", "group_b"]]),
)


@given(pair_tables, st.sampled_from([0.005, 0.5, 1, 100]), st.sampled_from([-3, 0, 0.99, 500]))
def test_accuracy_ignores_scale_shift_and_row_order(table, scale, shift):
    expected, moved = accuracies(table), table.assign(score=shift + scale * table["score"])
    assert accuracies(moved.sample(frac=1, random_state=0)) == expected
    assert accuracies(moved.sort_values("label", ascending=False)) == expected


@pytest.mark.parametrize("bend", [np.exp, np.cbrt, lambda score: np.tanh(8 * score), pd.Series.rank])
@pytest.mark.parametrize("seed", range(3))
def test_other_increasing_transforms_move_only_pairs_inside_a_thresholds_gap(seed, bend):
    table = rfw_like(seed)
    two_pairs = 100 * 2.01 / len(table)
    assert accuracies(table.assign(score=bend(table["score"]))) == pytest.approx(
        accuracies(table), abs=two_pairs
    )


def test_classes_that_lie_well_apart_score_100():
    table = rfw_like(0)
    assert accuracies(table.assign(score=table["score"] + table["label"])) == [100]


def test_a_flood_of_impostors_does_not_flatter_accuracy():
    genuine = np.arange(200_000) < 400
    score = np.random.default_rng(0).normal(np.where(genuine, 0.28, 0.1), 0.1)
    metrics = verification_metrics(pd.DataFrame({"label": genuine, "score": score}))
    assert metrics["eer"] > 15
    assert metrics["ave"] == pytest.approx(100 - metrics["eer"], abs=1.5)
