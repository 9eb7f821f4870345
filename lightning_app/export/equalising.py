"""Fitting a cohort on calibration faces. docs/deployment.md describes the method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from datamodules.recognition.splits import UNKNOWN_GROUP
from lightning_app.inference.cohort import Cohort, normalised
from lightning_app.inference.embeddings import unit
from modules.metrics.thresholds import highest_rejected

PEOPLE_PER_CENTRE = 5  # so that no stored vector is one person's
FEWEST_PEOPLE = 50  # in each group
MOST_CENTRES = 500
MOST_FACES = 3000  # of each group, for choosing the strength
STRENGTHS = np.arange(41) / 20
# A small cohort's offsets are noisy, and reject genuine pairs that its few people cannot reveal. On LFW, a
# strength up to the cube root of a group's people over this number costs others under a tenth of their FNMR.
PEOPLE_FOR_STRENGTH_1 = 125
FNMR_ALLOWANCE = 1.1
LOOSER = 5  # groups are compared at this multiple of the target, whose own false matches are of few people


class _Pairs(NamedTuple):
    """Of one group and one class."""

    cosines: np.ndarray
    first_offsets: np.ndarray  # at strength 1
    second_offsets: np.ndarray

    def scores(self, strength: float) -> np.ndarray:
        return normalised(self.cosines, strength * self.first_offsets, strength * self.second_offsets)


def known_groups(faces: pd.DataFrame) -> list[pd.DataFrame]:
    """Each group's faces. Raises unless they can give a balanced cohort."""
    known = faces[~faces["group"].isin(["", UNKNOWN_GROUP])]
    people = known.groupby("group")["identity"].nunique()
    if len(people) < 2:
        raise DataError("--equalise needs faces of two groups or more. Name their column with --by.")
    if people.min() < FEWEST_PEOPLE:
        raise DataError(
            f"--equalise needs {FEWEST_PEOPLE} people in each group, and {people.idxmin()!r} has "
            f"{people.min()}. Add people, or merge small groups."
        )
    return [rows for _, rows in known.groupby("group")]


def fit_cohort(vectors: np.ndarray, faces: pd.DataFrame, fmr: float) -> tuple[Cohort, np.ndarray]:
    """The cohort for a target `fmr` in percent, and each face's own centre or -1.

    Row n of `faces` holds the identity and group of unit vector n.
    """
    groups, random = known_groups(faces), np.random.default_rng(0)
    fewest = min(rows["identity"].nunique() for rows in groups)
    per_group = min(fewest // PEOPLE_PER_CENTRE, max(1, MOST_CENTRES // len(groups)))
    centres: list[np.ndarray] = []
    own_centres = np.full(len(faces), -1)
    for rows in groups:
        people = [own.index.to_numpy() for _, own in rows.groupby("identity")]
        people = [people[n] for n in random.permutation(len(people))[: per_group * PEOPLE_PER_CENTRE]]
        means = unit(np.array([vectors[own].sum(axis=0) for own in people]))
        for members in _clusters(means):
            own_centres[np.concatenate([people[n] for n in members])] = len(centres)
            centres.append(means[members].sum(axis=0))
    order = random.permutation(len(centres))  # so that a centre's place does not tell its group
    own_centres = np.where(own_centres < 0, -1, order.argsort()[own_centres])
    cohort = Cohort.read(Cohort(unit(np.array(centres)[order])).stored())  # rounded as it will be stored
    cohort = replace(cohort, usual=float(cohort.offsets(vectors, own_centres).mean()))
    offsets = cohort.offsets(vectors, own_centres)
    genuine, impostors = zip(*(_pairs(rows, vectors, offsets) for rows in groups), strict=True)
    strengths = STRENGTHS[np.cbrt(fewest / PEOPLE_FOR_STRENGTH_1) >= STRENGTHS]
    return replace(cohort, strength=_strength(strengths, genuine, impostors, fmr)), own_centres


def _clusters(people: np.ndarray) -> list[np.ndarray]:
    """Each person who is still free, with the nearest others who are. k-means would leave some alone."""
    cosines, free, clusters = people @ people.T, np.arange(len(people)), []
    while len(free):
        nearest = np.argsort(-cosines[free[0], free])[:PEOPLE_PER_CENTRE]
        clusters.append(free[nearest])
        free = np.delete(free, nearest)
    return clusters


def _pairs(rows: pd.DataFrame, vectors: np.ndarray, offsets: np.ndarray) -> tuple[_Pairs, _Pairs]:
    """A group's genuine pairs and its impostor pairs."""
    rows = rows.sample(min(len(rows), MOST_FACES), random_state=0)
    people, own = pd.factorize(rows["identity"])[0], offsets[rows.index]
    a, b = np.triu_indices(len(rows), 1)
    cosines, same = (vectors[rows.index] @ vectors[rows.index].T)[a, b], people[a] == people[b]
    genuine, impostors = (_Pairs(cosines[kept], own[a[kept]], own[b[kept]]) for kept in (same, ~same))
    return genuine, impostors


def _strength(
    strengths: np.ndarray, genuine: Sequence[_Pairs], impostors: Sequence[_Pairs], fmr: float
) -> float:
    """The one that brings the groups' own thresholds closest, of those that cost few genuine pairs."""
    spreads, rejected = [], []
    for strength in strengths.tolist():
        scores = [pairs.scores(strength) for pairs in impostors]
        spreads.append(np.std([highest_rejected(own, LOOSER * fmr) for own in scores]))
        threshold = np.mean([highest_rejected(own, fmr) for own in scores])
        rejected.append(sum((pairs.scores(strength) <= threshold).sum() for pairs in genuine))
    # A count of few errors varies by about its root, which is no cost of the cohort's.
    allowed = max(FNMR_ALLOWANCE * rejected[0], rejected[0] + np.sqrt(rejected[0]) + 1)
    return float(strengths[np.where(np.array(rejected) <= allowed, spreads, np.inf).argmin()])
