"""Verification pairs for data that ships none.

Pair tables have the columns a and b (index labels of the faces), label (1 same person) and perhaps fold.
"""

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from datamodules.recognition.splits import shuffled_identities

MAX_PAIRS = 10_000_000
DEV_IMPOSTOR_PAIRS = 200_000  # 20 false matches at an FMR of 0.01%
PAIRS_PER_GROUP = 1_000_000  # of each kind
PAIRS_OVER_GROUPS = 5_000_000  # so that the score file stays within what can be read back


class PossiblePairs:
    """All genuine, or all impostor, pairs of some faces: numbered so that sampling needs no list."""

    def __init__(self, faces: pd.DataFrame, genuine: bool) -> None:
        identities = pd.factorize(faces["identity"])[0]
        order = identities.argsort(kind="stable")
        # In this order, a face's later partners of either kind are one run of positions.
        identity_ends = identities[order].searchsorted(identities[order], side="right")
        self._first_partner = np.arange(len(faces)) + 1 if genuine else identity_ends
        partners = (identity_ends if genuine else len(faces)) - self._first_partner
        self._first_pair = np.concatenate([[0], partners.cumsum()])
        self._faces = faces.index.to_numpy()[order]
        self._label = np.int8(genuine)

    def __len__(self) -> int:
        return int(self._first_pair[-1])

    def all(self) -> pd.DataFrame:
        return self._table(np.arange(len(self)))

    def sample(self, count: int, generator: np.random.Generator) -> pd.DataFrame:
        """`count` distinct pairs, or all if there are fewer."""
        return self._table(np.sort(generator.choice(len(self), min(count, len(self)), replace=False)))

    def _table(self, numbers: np.ndarray) -> pd.DataFrame:
        a = self._first_pair.searchsorted(numbers, side="right") - 1
        b = self._first_partner[a] + numbers - self._first_pair[a]
        return pd.DataFrame({"a": self._faces[a], "b": self._faces[b], "label": self._label})


def all_pairs(faces: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Every pair, across groups too. These link all identities, so they have no identity-disjoint folds."""
    count = len(faces) * (len(faces) - 1) // 2
    if count > MAX_PAIRS:
        raise DataError(
            f"{len(faces):,} images make {count:,} pairs, over the limit of {MAX_PAIRS:,}. "
            "Set --data.pairs_per_group to sample them."
        )
    return _mixed([PossiblePairs(faces, genuine).all() for genuine in (True, False)], seed)


def folded_pairs(faces: pd.DataFrame, pairs_per_group: int, folds: int, seed: int) -> pd.DataFrame:
    """Pairs in RFW's manner: within a group, half of them genuine, in folds that share no identity.

    A fold needs two identities, so a small group has fewer folds.
    """
    generator = np.random.default_rng(seed)
    people = shuffled_identities(faces, seed, "folds").set_index("identity")
    # Identities with one image are dealt last, so that each fold gets its share of genuine pairs.
    people = people.assign(single=faces["identity"].value_counts() == 1).sort_values("single", kind="stable")
    groups = people.groupby("group")["subject"]
    people["folds"] = (groups.transform("size") // 2).clip(1, folds)
    people["fold"] = groups.cumcount() % people["folds"] + 1
    placed = faces[["identity"]].join(people[["group", "fold", "folds"]], on="identity")
    tables = []
    for (_, fold, group_folds), members in placed.groupby(["group", "fold", "folds"]):
        kinds = [PossiblePairs(members, genuine) for genuine in (True, False)]
        count = min(
            [max(1, pairs_per_group // (2 * group_folds)), *(len(kind) for kind in kinds if len(kind))]
        )
        tables += [kind.sample(count, generator).assign(fold=fold) for kind in kinds]
    return pd.concat(tables, ignore_index=True)


def dev_pairs(faces: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Every genuine pair and many impostor pairs, for setting a threshold.

    Impostors come from one group where each group has two identities: those are the hard ones, and a
    threshold set on easier pairs would let too many through.
    """
    generator = np.random.default_rng(seed)
    pools = [members for _, members in faces.groupby("group")]
    if any(pool["identity"].nunique() < 2 for pool in pools):
        pools = [faces]
    share = DEV_IMPOSTOR_PAIRS // len(pools)
    impostors = [PossiblePairs(pool, genuine=False).sample(share, generator) for pool in pools]
    return _mixed([PossiblePairs(faces, genuine=True).all(), *impostors], seed)


def pairs_within_groups(faces: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each group's pairs of both kinds: all of them, or a sample where they are too many."""
    generator = np.random.default_rng(seed)
    groups = [members for _, members in faces[["identity"]].groupby(faces["group"])]
    kinds = sorted((PossiblePairs(pool, genuine) for pool in groups for genuine in (True, False)), key=len)
    tables, left = [], PAIRS_OVER_GROUPS
    for done, kind in enumerate(kinds):  # what the small ones do not need goes to the large
        tables.append(kind.sample(min(PAIRS_PER_GROUP, left // (len(kinds) - done)), generator))
        left -= len(tables[-1])
    return _mixed(tables, seed)


def _mixed(tables: list[pd.DataFrame], seed: int) -> pd.DataFrame:
    """Shuffled, so that any part of a score file is a fair sample of it."""
    return pd.concat(tables).sample(frac=1, random_state=seed, ignore_index=True)
