import pandas as pd

from datamodules.recognition import pairs


def test_small_groups_keep_every_pair_and_large_ones_share_the_rest(monkeypatch):
    monkeypatch.setattr(pairs, "PAIRS_PER_GROUP", 1000)
    groups = ["small"] * 4 + ["large"] * 100 + ["larger"] * 120
    faces = pd.DataFrame({"identity": [n // 2 for n in range(len(groups))], "group": groups})
    for most, expected in ((10_000, 1000), (2 + 4 + 50 + 60 + 1200, 600)):
        monkeypatch.setattr(pairs, "PAIRS_OVER_GROUPS", most)
        table = pairs.pairs_within_groups(faces, seed=0)
        first, second = (faces.loc[table[side]].reset_index(drop=True) for side in "ab")
        assert (first["group"] == second["group"]).all() and not table.duplicated(["a", "b"]).any()
        assert ((first["identity"] == second["identity"]) == table["label"]).all()
        counts = table.groupby([first["group"], "label"]).size()
        assert counts.tolist() == [expected, 50, expected, 60, 4, 2]
