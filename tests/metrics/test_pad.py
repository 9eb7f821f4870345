import json
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modules.errors import ScoreError
from modules.metrics.pad import dev_metrics, pad_metrics
from modules.metrics.thresholds import Threshold
from tests.metrics.score_tables import pad_table, random_pad

tied_scores = st.lists(st.integers(-4, 4).map(float), min_size=1, max_size=12)


@given(tied_scores, tied_scores)
def test_ranking_figures_equal_plain_loops(live, attack):
    def rates(threshold):
        return (
            Fraction(sum(score >= threshold for score in attack), len(attack)),
            Fraction(sum(score < threshold for score in live), len(live)),
        )

    every = [rates(threshold) for threshold in [math.inf, *sorted({*live, *attack}, reverse=True)]]
    closest = min(every, key=lambda pair: abs(pair[0] - pair[1]))
    wins = sum((a > b) + (a == b) / 2 for a in live for b in attack)

    metrics = pad_metrics(pad_table(live, attack))
    assert metrics["auc"] == pytest.approx(100 * wins / len(live) / len(attack))
    assert metrics["eer"] == pytest.approx(float(50 * sum(closest)))
    assert metrics["min_hter"] == pytest.approx(float(50 * min(map(sum, every))))
    assert rates(metrics["eer_threshold"]) == closest
    assert "hter" not in metrics


@pytest.mark.parametrize(
    ("threshold", "apcer", "pooled", "bpcer"),
    [(0.0, 100, 100, 0), (0.6, 100, 25, 0), (0.61, 0, 0, 50), (1, 0, 0, 100)],
)
def test_a_tie_is_accepted_and_apcer_is_the_worst_type(threshold, apcer, pooled, bpcer):
    table = pad_table([0.6, 0.9], [0.1, 0.2, 0.3, 0.6])
    table["attack"] = ["", "", "print", "print", "print", "replay"]
    metrics = pad_metrics(table, threshold=Threshold(threshold, "Given."))
    assert (metrics["apcer"], metrics["apcer_pooled"], metrics["bpcer"]) == (apcer, pooled, bpcer)
    assert (metrics["acer"], metrics["hter"]) == ((apcer + bpcer) / 2, (pooled + bpcer) / 2)
    assert metrics["errors"]["attacks_accepted"] == pooled / 25


def test_the_threshold_comes_from_dev_alone():
    dev = random_pad(0)
    thresholds = {pad_metrics(random_pad(seed), dev)["threshold"] for seed in (1, 2)}
    assert thresholds == {pad_metrics(dev)["eer_threshold"]}
    assert "target-tuned" in pad_metrics(dev, dev)["warnings"][0]


def test_a_separable_dev_set_gives_the_midpoint_in_log_odds():
    tiny = pad_table([0.95], [0.2, 0.93])
    metrics = pad_metrics(tiny, pad_table([0.9999, 1.0], [0.0, 0.01]))
    assert metrics["threshold"] == pytest.approx(1 / (1 + (9999 / 99) ** -0.5))
    assert "log-odds" in metrics["threshold_source"]
    assert (metrics["apcer"], metrics["bpcer"]) == (50, 0)
    assert pad_metrics(tiny, pad_table([1.0], [0.0]))["threshold"] == pytest.approx(0.5)
    logits = pad_metrics(tiny, pad_table([7.0], [-3.0]))
    assert logits["threshold"] == 2
    assert "log-odds" not in logits["threshold_source"]


@given(st.lists(st.floats(0, 1), min_size=2, max_size=2, unique=True).map(sorted), st.booleans())
def test_any_gap_is_split(gap, mirrored):
    low, high = gap
    table = pad_table([low], [high]) if mirrored else pad_table([high], [low])
    assert pad_metrics(table, table, higher_is="attack" if mirrored else "live")["hter"] == 0


def test_scores_that_point_the_other_way_are_called_out_and_not_flipped():
    test, dev = random_pad(1), random_pad(2)
    mirrored = [table.assign(score=1 - table["score"]) for table in (test, dev)]
    plain, wrong, told = (
        pad_metrics(test, dev),
        pad_metrics(*mirrored),
        pad_metrics(*mirrored, higher_is="attack"),
    )
    assert wrong["auc"] == pytest.approx(100 - plain["auc"])
    assert "wrong way" in wrong["warnings"][0]
    assert (told["errors"], told["warnings"]) == (plain["errors"], [])
    assert told["threshold"] == pytest.approx(1 - plain["threshold"])


def test_groups_share_the_threshold_and_a_one_class_group_has_nulls():
    table = random_pad()
    table.loc[table.index[table["label"] == "live"][:3], "group"] = "C"
    metrics = pad_metrics(table, random_pad(1))
    live_b = table.query("group == 'B' and label == 'live'")["score"]
    assert metrics["groups"]["B"]["bpcer"] == pytest.approx(100 * (live_b < metrics["threshold"]).mean())
    assert metrics["groups"]["C"]["apcer"] is None
    assert "'C' has no attacks" in metrics["warnings"][0]
    json.dumps(metrics, allow_nan=False)


def test_dev_log_loss_is_finite_for_saturated_scores():
    assert dev_metrics(pad_table([0.8], [0.4])) == pytest.approx(
        {"auc": 100, "eer": 0, "log_loss": -math.log(0.48) / 2}
    )
    assert math.isfinite(dev_metrics(pad_table([0.0], [1.0]))["log_loss"])


def test_label_words_and_accents():
    labels = ["Live", "REAL", "Bona Fide", "bona-fide", "bona_fide", 1, "1.0", "Spoof", "fake", "ATTACK", 0]
    groups = ["R\u00e9"] * 10 + ["Re\u0301"]
    metrics = pad_metrics(pd.DataFrame({"label": labels, "score": [1] * 7 + [0] * 4, "group": groups}))
    assert (metrics["live"], metrics["auc"], len(metrics["groups"])) == (7, 100, 1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pad_table([0.1, 0.2], []), "one class.*rows 0 to 1.* is live"),
        (pad_table([], []), "no rows"),
        (pad_table([0.1, np.nan], [np.inf]), r"not finite: row 1 \('nan'\), row 2 \('inf'\)"),
        (pad_table([1], [0]).assign(label=["live", "-1"]), r"unknown labels: row 1 \('-1'\)"),
        (pad_table([1], [0]).drop(columns="score"), "no column named score"),
        (pad_table([1] * 300, [0], group=range(301)), "301 different values of group"),
    ],
)
def test_unusable_tables_name_the_rows(table, message):
    with pytest.raises(ScoreError, match=message):
        pad_metrics(table)
