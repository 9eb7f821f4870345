import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modules.errors import ScoreError
from modules.metrics.thresholds import threshold_for_target
from tests.metrics.score_tables import pad_table, random_pad, random_pairs


def worst_rate(table, rate, threshold, worst_group):
    rows = table[table["label"].isin(["live"] if rate == "bpcer" else ["attack", 0])]
    wrong = (rows["score"] >= threshold) != (rate == "bpcer")
    keys = ["label"] + ["attack"] * (rate == "apcer") + ["group"] * worst_group
    return 100 * wrong.groupby([rows[key] for key in keys]).mean().max()


@given(st.sampled_from(["apcer", "bpcer", "fmr"]), st.floats(5, 60), st.booleans(), st.sampled_from([1, 9]))
def test_the_target_is_met_and_the_next_threshold_misses_it(rate, target, worst_group, decimals):
    table = (random_pairs() if rate == "fmr" else random_pad()).round({"score": decimals})
    threshold = threshold_for_target(table, rate, target, worst_group).value
    assert worst_rate(table, rate, threshold, worst_group) <= target + 1e-6
    scores = table["score"]
    looser = (
        np.nextafter(scores[scores >= threshold].min(), 2)
        if rate == "bpcer"
        else scores[scores < threshold].max()
    )
    assert worst_rate(table, rate, looser, worst_group) > target


def test_a_target_needs_three_expected_errors():
    assert threshold_for_target(pad_table([999], range(300)), "apcer", 1).value == 296.5
    with pytest.raises(ScoreError, match="at least 300 attacks, and there are 299"):
        threshold_for_target(pad_table([999], range(299)), "apcer", 1)


@pytest.mark.parametrize(
    ("table", "target", "message"),
    [
        (random_pad(), 2, "attacks of type 'print' in group 'A'"),
        (random_pad().query("group == 'A' or label == 'live'"), 10, "in group 'B', and there are 0"),
        (random_pad().drop(columns="group"), 10, "no groups"),
        (random_pad(), 0, "between 0 and 100"),
        (random_pad(), float("nan"), "between 0 and 100"),
    ],
)
def test_unsupported_targets_are_refused(table, target, message):
    with pytest.raises(ScoreError, match=message):
        threshold_for_target(table, "apcer", target, worst_group=True)
