import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from lightning_app.reports.group_figures import with_gaps
from lightning_app.tasks import LIVENESS
from modules.metrics.estimates import Estimate
from modules.metrics.gaps import widest_gap
from modules.metrics.score_table import PAD, checked
from modules.metrics.thresholds import Threshold

RANDOM = np.random.default_rng(0)


def rate(errors, trials):
    bounds = binomtest(errors, trials).proportion_ci()
    replicates = 100 * RANDOM.binomial(trials, errors / trials, 400) / trials
    return Estimate(100 * errors / trials, replicates, 100 * bounds.low, 100 * bounds.high, exact=True)


def test_large_groups_get_the_textbook_interval():
    gap = widest_gap({"a": rate(1000, 10_000), "b": rate(1500, 10_000)})
    margin = 196 * np.sqrt((0.1 * 0.9 + 0.15 * 0.85) / 10_000)
    assert (gap["higher"], gap["lower"], gap["clear"]) == ("b", "a", True)
    assert gap["interval"] == pytest.approx([5 - margin, 5 + margin], abs=0.15)


def test_a_small_group_without_errors_proves_nothing():
    assert not widest_gap({"few": rate(0, 20), "many": rate(300, 10_000)})["clear"]


def test_a_noisy_group_does_not_hide_a_clear_gap():
    gap = widest_gap({"noisy": rate(1, 5), "a": rate(1000, 10_000), "b": rate(1500, 10_000)})
    assert (gap["higher"], gap["lower"], gap["clear"]) == ("b", "a", True)


def test_many_equal_groups_seldom_show_a_gap():
    estimates = {errors: rate(errors, 400) for errors in range(40, 125)}
    trials = (
        {str(n): estimates[errors] for n, errors in enumerate(RANDOM.binomial(400, 0.2, 8))}
        for _ in range(60)
    )
    assert sum(widest_gap(groups)["clear"] for groups in trials) <= 3


@pytest.mark.parametrize(("named", "clear"), [(False, True), (True, False)])
def test_one_persons_many_frames_are_no_gap(named, clear):
    person = np.arange(12).repeat(100)
    live = np.tile([True, False], 600)
    table = pd.DataFrame({"label": live, "score": 1.0 * (live & (person > 0)), "group": person % 2})
    table = checked(table.assign(subject=person) if named else table, PAD)
    figures = with_gaps(LIVENESS, table, LIVENESS.measure(table, threshold=Threshold(0.5, "")))
    assert figures["gaps"]["bpcer"]["clear"] is clear
