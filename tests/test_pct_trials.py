import numpy as np
import pandas as pd
import pytest

from benchmarks import pct_planted_bias
from benchmarks.pct_figures import score_figures
from benchmarks.pct_trials import write_once
from datamodules.store import Store


def test_gaps_come_from_pairs_within_a_group():
    spread = np.linspace(0, 1, 2001)
    kinds = [("a", "a", 0, 0), ("a", "a", 1, 0.9), ("b", "b", 0, 0.01), ("b", "b", 1, 0.61), ("a", "b", 0, 5)]
    scores = pd.concat(
        pd.DataFrame({"group": one, "group_b": other, "label": label, "score": spread + shift})
        for one, other, label, shift in kinds
    )
    figures = score_figures(scores)
    assert figures["EER, highest less lowest"] == pytest.approx(20 - 5, abs=0.1)
    assert figures["FMR, highest over lowest"] == pytest.approx(1.5 / 0.5, rel=0.1)


def test_the_planted_faces_are_skewed_and_survive_an_interruption(tmp_path, monkeypatch):
    monkeypatch.setattr(pct_planted_bias, "TRAINING_PEOPLE", 20)

    def write(folder):
        pct_planted_bias.write_part(folder, "train", 0.5)

    write(tmp_path / "train")
    (tmp_path / "train/settings.json").rename(tmp_path / "train/unfinished.json")
    write_once(tmp_path / "train", write)
    assert Store(tmp_path / "train").manifest().groupby("group")["subject"].nunique().tolist() == [8, 6, 4, 3]
