"""Pairs to verify: each image is embedded once, however many pairs hold it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from datamodules.evaluation_sets import EvaluationSet
from datamodules.recognition.pairs import all_pairs, folded_pairs
from datamodules.recognition.splits import NO_CROP, read_faces, with_face
from datamodules.store import Store

PAIRS_PER_CHUNK = 512  # both sides' embeddings then stay in the processor's cache


class Pairing(NamedTuple):
    """How pairs are made for data that ships none."""

    pairs_per_group: int | None = 6000  # None: every pair
    folds: int = 10
    seed: int = 0


class VerificationSet(EvaluationSet):
    """`faces` holds the sample, subject and group of the image at each position."""

    def __init__(
        self,
        name: str,
        stores: Sequence[Store],
        faces: pd.DataFrame,
        pairs: pd.DataFrame,
        image_size: int,
        official: bool = False,
    ) -> None:
        """`faces` is some rows of `read_faces(stores)`, in order; `pairs` names them by index label.

        `official` pairs were chosen before detection. Others are made of the faces that were found.
        """
        found = with_face(faces).index
        scorable = pairs["a"].isin(found) & pairs["b"].isin(found)
        self._images = faces
        self._official = pairs.assign(lost=~scorable) if official else None
        lost, pairs = pairs[~scorable], pairs[scorable]
        for label, kind in ((1, "genuine"), (0, "impostor")):
            if not (pairs["label"] == label).any():
                raise DataError(
                    f"{name} has no {kind} pair with a face in both images. Verification needs two "
                    "identities in one group, and two images of one identity."
                )
        used, positions = np.unique(pairs[["a", "b"]].to_numpy().T.ravel(), return_inverse=True)
        self.faces = faces.loc[used].reset_index(drop=True)
        self.faces["sample"] = _sample_names(stores, self.faces)
        self._a, self._b = positions.reshape(2, -1)
        self._pairs = pairs.drop(columns=["a", "b"]).reset_index(drop=True)
        crops = [(stores[n], rows["crop"].to_numpy()) for n, rows in self.faces.groupby("store")]
        super().__init__(name, crops, image_size)

        for number, rows in faces[faces["crop"] == NO_CROP].groupby("store"):
            manifest = stores[number].manifest(["sample", "label", "problem"])
            self.unscored += manifest.loc[rows["row"]].assign(group=rows["group"].array).to_dict("records")
        if len(lost):
            genuine = int(lost["label"].sum())
            self.notes.append(
                f"{len(lost):,} of {len(scorable):,} pairs ({genuine:,} genuine, {len(lost) - genuine:,} "
                "impostor) hold an image without a face. They have no score."
            )

    @property
    def detection(self) -> pd.DataFrame:
        """Attempts are the official genuine pairs, or else all that the images could have made."""
        images = self._images[["group", "identity"]].assign(undetected=self._images["crop"] == NO_CROP)
        people = images.groupby(["group", "identity"])["undetected"].agg(samples="size", undetected="sum")
        counts = people.groupby("group").sum()
        if self._official is None:
            possible, found = map(_pairs_among, (people["samples"], people["samples"] - people["undetected"]))
            attempts = pd.DataFrame({"attempts": possible, "lost": possible - found}).groupby("group").sum()
        else:
            genuine = self._official[self._official["label"] == 1]
            attempts = (
                genuine["lost"].groupby(genuine["a"].map(images["group"])).agg(attempts="size", lost="sum")
            )
        return counts.join(attempts.reindex(counts.index, fill_value=0)).reset_index()

    def score_table(self, outputs: np.ndarray) -> pd.DataFrame:
        """Cosines of (len(self), D) embeddings. Group, fold and subject columns follow the data."""
        embeddings = outputs.astype(np.float32)
        embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True).clip(min=1e-12)
        scores = np.empty(len(self._pairs), np.float32)
        for start in range(0, len(scores), PAIRS_PER_CHUNK):
            chunk = slice(start, start + PAIRS_PER_CHUNK)
            scores[chunk] = np.vecdot(embeddings[self._a[chunk]], embeddings[self._b[chunk]])
        table = self._pairs[["label"]].assign(score=scores.clip(-1, 1))
        table = table.assign(**self._both_sides("group", self.faces["group"]))
        if "fold" in self._pairs:
            table["fold"] = self._pairs["fold"]
        table = table.assign(**self._both_sides("subject", self.faces["identity"]))
        return table.assign(**self._both_sides("sample", self.faces["sample"]))

    def of_pairs(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From a value for each position, those of each row's first and second image."""
        return values[self._a], values[self._b]

    def described(self, wrong: np.ndarray | None) -> pd.DataFrame:
        """Errors belong to pairs, so no image is marked."""
        kind = self.faces["group"].astype(str).replace("", "no group")
        return pd.DataFrame({"position": range(len(self)), "kind": kind, "source": self.name, "wrong": False})

    def _both_sides(self, column: str, values: pd.Series) -> dict[str, object]:
        if (values == "").all():
            return {}
        names = pd.Categorical(values)  # millions of pairs then share each name
        return {column: names.take(self._a), f"{column}_b": names.take(self._b)}


def _sample_names(stores: Sequence[Store], faces: pd.DataFrame) -> pd.Series:
    names = []
    for number, rows in faces.groupby("store"):
        prefix = f"{stores[number].name}/" if len(stores) > 1 else ""
        names.append(prefix + stores[number].manifest(["sample"])["sample"][rows["row"]].set_axis(rows.index))
    return pd.concat(names)


def _pairs_among(images: pd.Series) -> pd.Series:
    return images * (images - 1) // 2


def verification_set(
    store: Store, image_size: int, pairing: Pairing, faces: pd.DataFrame | None = None
) -> VerificationSet:
    """A store's official pairs, or else pairs made from its identities: all, or those of `faces`."""
    faces = read_faces([store]) if faces is None else faces
    if (official := store.pairs()) is not None:
        scored = VerificationSet(store.name, [store], faces, official, image_size, official=True)
        scored.notes += store.settings.get("notes", [])  # how this copy differs from the published one
        return scored
    found = with_face(faces)
    if found.empty:
        raise DataError(f"No image to test on in {store.folder} has a face.")
    if pairing.pairs_per_group is None:
        pairs = all_pairs(found, pairing.seed)
        notes = ["Every pair of images is scored, so accuracy's folds share identities."]
    else:
        pairs = folded_pairs(found, pairing.pairs_per_group, pairing.folds, pairing.seed)
        notes = [f"The pairs were generated with split seed {pairing.seed}.", *_small_groups(found, pairing)]
    if len(found) < len(faces):
        notes.append(f"{len(faces) - len(found):,} of {len(faces):,} images have no face and are in no pair.")
    scored = VerificationSet(store.name, [store], faces, pairs, image_size)
    scored.notes += notes
    return scored


def _small_groups(faces: pd.DataFrame, pairing: Pairing) -> list[str]:
    sizes = faces.drop_duplicates("identity").groupby("group").size()
    small = [f"{group or 'all'} has {size}" for group, size in sizes[sizes < 2 * pairing.folds].items()]
    if not small:
        return []
    return [
        f"{pairing.folds} folds need {2 * pairing.folds} identities a group, and {', '.join(small)}. "
        "Such a group has fewer folds, and with one identity no impostor pairs."
    ]
