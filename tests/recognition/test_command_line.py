import json

import pandas as pd
import pytest

from tests.recognition_data import write_people

SMALL = [
    *("--model.depths", "[1,1,1,1]", "--model.race_depths", "[1,1,1,1]", "--model.widths", "[8,8,8,8]"),
    *(
        "--data.image_size",
        16,
        "--data.batch_size",
        8,
        "--data.images_per_step",
        16,
        "--trainer.max_epochs",
        1,
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize(("method", "groups"), [("pct", {"a": 12, "b": 12}), ("baseline", {"": 24})])
def test_held_out_people_and_official_pairs_reach_the_results(
    livefair, tmp_path, monkeypatch, method, groups
):
    monkeypatch.chdir(tmp_path)
    write_people(tmp_path / "data/own", groups)
    data = ["--data.train", "own", "--data.test", "[own,rfw]"]
    fitted = livefair("fit", "--config", "fr_balancedface.yaml", "--model.method", method, *data, *SMALL)
    assert not fitted.status, fitted.err
    assert "livefair prepare rfw" in livefair("test").err

    pairs = pd.DataFrame(
        {"a": [0, 0, 4, 1, 8], "b": [1, 4, 5, 5, 9], "label": [1, 0, 1, 0, 1], "fold": [1, 1, 2, 2, 2]}
    )
    write_people(tmp_path / "data/rfw", {"x": 3}, faceless={(102, 0)}, dataset="rfw", pairs=pairs, first=100)
    tested = livefair("test")
    assert not tested.status, tested.err
    assert "1 of 5 pairs" in tested.out
    [run] = (path.parent for path in tmp_path.glob("runs/*/metrics.json"))
    results = json.loads((run / "metrics.json").read_text())["test_sets"]
    assert [sample["sample"] for sample in results["rfw"]["unscored"]] == ["p102/0"]
    assert (results["rfw"]["genuine"], results["rfw"]["impostors"]) == (2, 2)
    own, dev = (pd.read_csv(run / f"scores/{name}.csv") for name in ("test_own", "dev"))
    assert own["subject"].nunique() == 8
    assert not {*own["subject"]} & {*dev["subject"]}
