import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modules.errors import ScoreError
from modules.metrics import fairness
from modules.metrics.thresholds import Threshold, threshold_for_target
from modules.metrics.verification import dev_metrics, verification_metrics
from tests.metrics.score_tables import random_pairs


@pytest.mark.parametrize(
    ("accuracies", "expected"),  # published RFW rows: AVE, STD (n - 1), STD (n), SER
    [
        ((93.98, 93.72, 96.18, 94.67), (94.64, 1.10, 0.96, 1.64)),
        ((93.67, 94.33, 95.95, 94.78), (94.68, 0.96, 0.83, 1.56)),
        ((94.65, 94.93, 96.23, 95.12), (95.23, 0.69, 0.60, 1.42)),
        ((96.47, 95.75, 97.08, 96.77), (96.52, 0.57, 0.49, 1.46)),
    ],
    ids=["ArcFace", "DebFace", "GAC", "CIFP"],
)
def test_published_rows_are_reproduced(accuracies, expected):
    groups = []
    for group, accuracy in enumerate(accuracies):
        position = np.arange(10_000)
        label, wrong = position // 10 % 2 == 0, position < round(100 * (100 - accuracy))
        columns = {"label": label, "score": np.where(label != wrong, 0.8, 0.1), "fold": position % 10}
        groups.append(pd.DataFrame(columns).assign(group=group))
    metrics = verification_metrics(pd.concat(groups))
    assert [metrics[key] for key in ("ave", "std", "std_population", "ser")] == pytest.approx(
        expected, abs=0.0051
    )


@pytest.mark.parametrize("grouping", ["first_image", "same_group"])
def test_subgroup_fpr_and_bias(grouping):
    table = random_pairs(rows=3000)
    impostors = table.query("label == 0" + (" and group == group_b" if grouping == "same_group" else ""))
    metrics = verification_metrics(table)
    for key in ("1e-1", "1e-2"):
        accepted = impostors.nlargest(int(len(impostors) * float(key)), "score")
        rates = (100 * accepted["group"].value_counts() / impostors["group"].value_counts()).fillna(0)
        result = metrics["fpr"][grouping][key]
        assert result["groups"] == pytest.approx(rates.to_dict())
        assert result["bias"] == pytest.approx(rates.std(ddof=0) / 3**0.5 / (100 * float(key)))
    assert metrics["fpr"][grouping]["1e-4"] is None
    assert "needs at least 30,000 impostor pairs" in metrics["unsupported"][f"fpr.{grouping}.1e-4"]


def test_disparity_measures_on_worked_examples():
    fmr, fnmr = [1, 2, 4], [10, 10, 40]
    assert fairness.fairness_discrepancy_rate(fmr, fnmr) == pytest.approx(1 - (0.03 + 0.30) / 2)
    assert fairness.inequity_rate(fmr, fnmr) == pytest.approx(4)
    assert fairness.garbe(fmr, fnmr) == pytest.approx((12 / 28 + 120 / 240) / 2)
    assert fairness.garbe([0, 0, 5], [7, 0, 0]) == pytest.approx(1)
    assert fairness.inequity_rate([0, 1], [1, 1]) is fairness.garbe([0, 0], [1, 2]) is None


def test_the_shared_threshold_says_where_it_came_from():
    table, dev = random_pairs(0), random_pairs(1)
    metrics = verification_metrics(table, dev)
    assert "FMR 1% on the dev pairs" in metrics["threshold_source"]
    assert metrics["threshold"] == threshold_for_target(dev, "fmr", 1).value
    within = table.query("group == group_b")
    matched = (within["score"] >= metrics["threshold"]).groupby([table["label"], table["group"]]).mean() * 100
    assert metrics["groups"]["C"]["fmr"] == pytest.approx(matched[0, "C"])
    assert metrics["groups"]["C"]["fnmr"] == pytest.approx(100 - matched[1, "C"])
    assert metrics["fdr"] == pytest.approx(1 - (np.ptp(matched[0]) + np.ptp(matched[1])) / 200)
    assert "target-tuned" in verification_metrics(table)["threshold_source"]
    assert "EER threshold of the dev pairs" in verification_metrics(table, dev.head(20))["threshold_source"]
    assert verification_metrics(table, dev, threshold=Threshold(-2, "Given."))["fmr"] == 100
    assert dev_metrics(table) == {"auc": metrics["auc"], "eer": metrics["eer"]}
    with pytest.raises(ScoreError, match="needs at least 3,000 impostor pairs"):
        verification_metrics(table, dev, fmr=0.1)


def test_a_group_without_impostors_is_left_out_and_named():
    metrics = verification_metrics(random_pairs().query("group != 'C' or label == 1"))
    assert metrics["groups"]["C"]["accuracy"] is metrics["groups"]["C"]["fmr"] is None
    assert metrics["unsupported"]["groups.C.fmr"] == "Group 'C' has no impostor pairs."
    assert metrics["ave"] == pytest.approx(sum(metrics["groups"][name]["accuracy"] for name in "AB") / 2)
    assert "'C'" in metrics["warnings"][0]


@pytest.mark.parametrize(("impostors", "target"), [(3000, 0.1), (2999, 1), (299, 10), (29, None)])
def test_the_shared_threshold_gives_its_fmr_as_a_number(impostors, target):
    pairs = random_pairs(rows=6000)
    dev = pd.concat([pairs.query("label == 1"), pairs.query("label == 0").head(impostors)])
    assert verification_metrics(random_pairs(), dev)["threshold_fmr"] == target
    assert verification_metrics(dev, threshold=Threshold(0.3, "Given."))["threshold_fmr"] is None


def test_easy_pairs_across_groups_do_not_hide_a_gap():
    def pairs(label, score, count, group, group_b):
        return pd.DataFrame({"label": [label] * count, "score": score, "group": group, "group_b": group_b})

    table = pd.concat(
        [
            *(pairs(1, 0.8, 50, group, group) for group in "fm"),
            *(pairs(0, 0.1, 1000 - errors, group, group) for group, errors in (("f", 19), ("m", 10))),
            *(pairs(0, 0.6, errors, group, group) for group, errors in (("f", 19), ("m", 10))),
            pairs(0, 0.0, 900, "f", "m"),
        ]
    )
    metrics = verification_metrics(table, threshold=Threshold(0.5, "Given."))
    assert [metrics["groups"][group]["fmr"] for group in "fm"] == [1.9, 1]
    assert metrics["fmr"] == 1


def nulls(figures, path=()):
    for key, value in figures.items():
        if isinstance(value, dict):
            yield from nulls(value, (*path, key))
        elif value is None:
            yield ".".join((*path, key))


@given(st.integers(0, 999), st.integers(10, 150), st.sets(st.sampled_from(["group", "group_b", "fold"])))
def test_every_null_has_a_reason(seed, rows, dropped):
    table = random_pairs(seed, rows).drop(columns=list(dropped))
    table.loc[:1, "label"] = [0, 1]
    metrics = verification_metrics(table)
    json.dumps(metrics, allow_nan=False)
    assert set(nulls(metrics)) == set(metrics["unsupported"])
