import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks import start_up, suite
from benchmarks.measure import Measured
from benchmarks.results import Report, Result, Target
from benchmarks.step_candidates import attend_flex
from benchmarks.steps import unequal_parts
from modules.networks.cross_transformer_attention import Scores


def result(amount=10, taken=1.0, work="work", **target):
    return Result(work, amount, "faces", Measured(taken, 1.0), Measured(3.0, 5.0), Target(**target))


@pytest.mark.parametrize(
    ("name", "met", "missed"),
    [("ratio", 3, 3.1), ("rate", 10, 11), ("seconds", 1, 0.9), ("memory", 0.2, 0.1)],
)
def test_each_kind_of_target_can_be_met_or_missed(name, met, missed):
    assert list(Report(result(**{name: met}), None).checks.values()) == [True]
    assert list(Report(result(**{name: missed}), None).checks.values()) == [False]


def test_growth_is_from_the_smaller_input_of_the_same_work():
    earlier = [Report(result(1, work="other"), None), Report(result(10), None)]
    assert Report.after(earlier, result(100, 9.0)).checks == {"linear time": True}
    assert Report.after(earlier, result(100, 20.0)).checks == {"linear time": False}


@pytest.mark.parametrize(("strict", "ratio", "status"), [("", 4, 0), ("1", 4, 1), ("1", 2, 0)])
def test_a_miss_is_an_error_only_when_strict(monkeypatch, capsys, strict, ratio, status):
    monkeypatch.setenv("STRICT", strict)
    monkeypatch.setattr(start_up, "results", lambda *_: [result(ratio=ratio)])
    assert suite.main(["start_up"]) == status
    assert ("MISSED" in capsys.readouterr().out) == (ratio == 4)


def test_a_failed_row_does_not_stop_the_next(monkeypatch, capsys):
    monkeypatch.setitem(suite.ROWS, "broken", ("no_such_module",))
    monkeypatch.setattr(start_up, "results", lambda *_: [result()])
    assert suite.main(["broken", "start_up", "--json"]) == 1
    printed = json.loads(capsys.readouterr().out)
    assert [entry["failed"] for entry in printed["untimed"]] == [True]
    assert [entry["ratio"] for entry in printed["results"]] == [3]


@pytest.mark.slow
@pytest.mark.parametrize("row", suite.ROWS)
def test_every_row_runs_at_a_tiny_size(monkeypatch, row):
    monkeypatch.delenv("STRICT", raising=False)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    command = [sys.executable, "-m", "benchmarks.suite", row, "--tiny", "--json"]
    finished = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    results = json.loads(finished.stdout)["results"]
    if row == "predict_realtime" and not results:
        pytest.skip("needs YuNet's weights")
    assert results
    assert all(entry["seconds"] > 0 and entry["peak_gib"] > 0 for entry in results)


def test_a_candidate_is_equal_within_the_defaults_rounding_but_not_with_one_wrong_gradient():
    rng = np.random.default_rng(0)
    exact = {str(part): size * rng.normal(size=100) for part, size in enumerate([100, 1, 1, 1, 0.1])}
    usual, found = ({name: x * rng.normal(1, 0.01, 100) for name, x in exact.items()} for _ in range(2))
    assert unequal_parts(found, usual, exact) == []
    assert unequal_parts(found | {"1": np.nan * found["1"], "4": 1.2 * found["4"]}, usual, exact) == [
        "1",
        "4",
    ]


@pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")
def test_flex_attention_computes_the_scores_as_written_out():
    torch.manual_seed(0)
    query, key, value, rows, columns = (torch.randn(2, 2, 3 * 5, width) for width in (16, 16, 16, 3, 5))
    scores = Scores(query, key, rows, columns)
    torch.testing.assert_close(
        attend_flex(scores, value), scores.weights(slice(None)) @ value, atol=1e-4, rtol=0
    )
