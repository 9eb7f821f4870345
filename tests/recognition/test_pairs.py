from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import DataError
from datamodules.recognition.pairs import PossiblePairs, all_pairs, dev_pairs, folded_pairs


def faces_of(identities, group_of=lambda identity: ""):
    names = [str(identity) for identity in identities]
    columns = {"identity": names, "subject": names, "group": list(map(group_of, identities))}
    return pd.DataFrame(columns, index=np.arange(len(names)) * 3 + 5)


def sides(faces, pairs, column):
    return (faces.loc[pairs[side], column].to_numpy() for side in "ab")


def unordered(pairs):
    return sorted((min(a, b), max(a, b), label) for a, b, label in pairs[["a", "b", "label"]].to_numpy())


@given(st.lists(st.integers(0, 5), min_size=1, max_size=15))
def test_all_pairs_equal_a_plain_loop(identities):
    faces = faces_of(identities)
    name = faces["identity"]
    assert unordered(all_pairs(faces, 0)) == [
        (a, b, name[a] == name[b]) for a, b in combinations(faces.index, 2)
    ]


def test_all_pairs_are_mixed_so_that_blocks_can_serve_as_folds():
    labels = all_pairs(faces_of(np.arange(60) % 4), 0)["label"].to_numpy()
    assert all(0.1 < block.mean() < 0.4 for block in np.array_split(labels, 10))


def test_too_many_pairs_are_refused():
    with pytest.raises(DataError, match="pairs_per_group"):
        all_pairs(faces_of(range(5000)), 0)


def test_billions_of_pairs_are_sampled_without_listing_them():
    possible = PossiblePairs(faces_of(np.arange(100_000) // 2), genuine=False)
    assert len(possible) == 100_000 * 99_998 // 2
    assert len(set(unordered(possible.sample(500, np.random.default_rng(0))))) == 500


@given(st.lists(st.integers(0, 25), min_size=1, max_size=80), st.integers(1, 4), st.integers(0, 9))
def test_folded_pairs_are_distinct_and_right_and_folds_share_nobody(identities, folds, seed):
    faces = faces_of(identities, lambda identity: "ab"[identity % 2])
    pairs = folded_pairs(faces, 40, folds, seed)
    first, second = sides(faces, pairs, "identity")
    assert list(first == second) == list(pairs["label"] == 1)
    assert np.array_equal(*sides(faces, pairs, "group"))
    assert len(set(unordered(pairs))) == len(pairs)
    placed = {*zip(first, pairs["fold"], strict=True), *zip(second, pairs["fold"], strict=True)}
    assert len(placed) == len({*first, *second})


def test_folds_are_balanced_and_follow_the_seed():
    faces = faces_of(np.arange(400) // 5, lambda identity: "ab"[identity % 2])
    pairs = folded_pairs(faces, 200, 10, seed=0)
    counts = pairs.groupby([next(sides(faces, pairs, "group")), "fold", "label"]).size()
    assert counts.tolist() == [10] * 40
    assert pairs.equals(folded_pairs(faces, 200, 10, seed=0))
    assert not pairs.equals(folded_pairs(faces, 200, 10, seed=1))


def test_people_with_one_image_leave_no_fold_without_genuine_pairs():
    faces = faces_of([*range(40), 0, 1, 2, 3])
    pairs = folded_pairs(faces, 100, 4, seed=0)
    assert sorted(pairs["fold"][pairs["label"] == 1]) == [1, 2, 3, 4]


def test_dev_impostors_share_a_group_unless_one_has_a_single_identity():
    faces = faces_of(np.arange(8) // 2, lambda identity: "aabb"[identity])
    assert np.array_equal(*sides(faces, dev_pairs(faces, 0), "group"))
    assert dev_pairs(faces, 0)["label"].value_counts().to_dict() == {0: 8, 1: 4}
    assert dev_pairs(faces[2:6], 0)["label"].value_counts().to_dict() == {0: 4, 1: 2}
