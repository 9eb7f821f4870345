import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modules.errors import ScoreError
from modules.metrics.thresholds import threshold_for_target
from tests.metrics.score_tables import pad_table, random_pad, random_pairs


def error_rates(table, rate, threshold, worst_group):
    """The worst rate of the target's kind, and the counts of errors of its kind and of the other."""
    positive = table["label"].isin(["live", 1])
    own, wrong = positive == (rate == "bpcer"), (table["score"] >= threshold) != positive
    keys = ["label", "attack"] if rate == "apcer" else ["label"]
    counted = table[own]
    if worst_group:
        keys.append("group")
        counted = counted.query("group == group_b") if rate == "fmr" else counted
    worst = 100 * wrong[counted.index].groupby([counted[key] for key in keys]).mean().max()
    return worst, wrong[own].sum(), wrong[~own].sum()


@given(st.sampled_from(["apcer", "bpcer", "fmr"]), st.floats(6, 90), st.booleans(), st.sampled_from([1, 9]))
def test_no_threshold_that_meets_the_target_has_fewer_errors(rate, target, worst_group, decimals):
    table = (random_pairs() if rate == "fmr" else random_pad()).round({"score": decimals})
    threshold = threshold_for_target(table, rate, target, worst_group).value
    worst, own, other = error_rates(table, rate, threshold, worst_group)
    assert worst <= target + 1e-6
    scores = np.append(np.unique(table["score"]), np.inf)
    cut = scores.searchsorted(threshold)
    for rival in scores[max(0, cut - 3) : cut + 4]:
        rival_worst, rival_own, rival_other = error_rates(table, rate, rival, worst_group)
        assert rival_worst > target or (rival_other, rival_own) >= (other, own)


@pytest.mark.parametrize("rate", ["apcer", "bpcer", "fmr"])
def test_a_target_is_not_spent_where_no_error_is_needed(rate):
    table = pad_table(range(30, 45), range(15))
    table["label"] = table["label"] == "live"
    assert threshold_for_target(table, rate, 20).value == 22


def test_a_target_needs_three_expected_errors():
    assert threshold_for_target(pad_table([296.5], range(300)), "apcer", 1).value == 296.25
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
