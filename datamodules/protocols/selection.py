"""Which samples of one prepared dataset a pool holds."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from datamodules.sources.records import ATTACK, LIVE
from datamodules.store import Store

Filter = Mapping[str, Collection[str]]  # manifest column -> the values to keep


class Pool(NamedTuple):
    store: Store
    rows: pd.DataFrame  # manifest rows under their own index, those without a face included


@dataclass(frozen=True)
class Selection:
    dataset: str  # the store's name
    splits: Collection[str] | None = None  # None keeps every split
    keep: Filter = field(default_factory=dict)
    attacks: Filter = field(default_factory=dict)  # applies to attacks only
    subjects: Callable[[pd.DataFrame], Collection[str]] | None = None  # picks from the whole manifest
    first_frames: int | None = None

    def pool(self, store: Store, manifest: pd.DataFrame) -> Pool:
        kept = _matches(store, manifest, self.keep)
        kept &= _matches(store, manifest, self.attacks) | (manifest["label"] == LIVE)
        if self.splits is not None:
            kept &= manifest["split"].isin(self.splits)
        if self.subjects:
            kept &= manifest["subject"].isin(self.subjects(manifest))
        rows = manifest[kept]
        return Pool(store, _first_frames(rows, self.first_frames) if self.first_frames else rows)


def origin(store: Store, manifest: pd.DataFrame) -> str:
    """The dataset that a store's samples are from, also if they came as another project's frames."""
    return manifest["origin"].iloc[0] if "origin" in manifest and len(manifest) else store.dataset


def crop_numbers(rows: pd.DataFrame) -> np.ndarray:
    """Of all the rows' crops, in order."""
    counts = rows["crops"].to_numpy()
    starts = rows["first_crop"].to_numpy() - (np.cumsum(counts) - counts)
    return np.repeat(starts, counts) + np.arange(counts.sum())


def missing_classes(rows: pd.DataFrame) -> list[str]:
    """The labels of which no sample has a face."""
    present = set(rows["label"][rows["crops"] > 0].unique())
    return [label for label in (LIVE, ATTACK) if label not in present]


def _matches(store: Store, manifest: pd.DataFrame, wanted: Filter) -> pd.Series:
    kept = pd.Series(True, index=manifest.index)
    for column, values in wanted.items():
        if column not in manifest:
            raise DataError(
                f"{store.folder} does not record each sample's {column}, which this protocol filters on. "
                f"Prepare it with `livefair prepare {store.name}`."
            )
        kept &= manifest[column].isin(values)
    return kept


def _first_frames(rows: pd.DataFrame, limit: int) -> pd.DataFrame:
    """A sample's crops are in order of time, so the early ones are the start of its span."""
    frames = [numbers[numbers < limit] for numbers in rows["frames"]]
    narrowed = rows.assign(frames=pd.Series(frames, rows.index, object), crops=[len(f) for f in frames])
    lost = (narrowed["crops"] == 0) & (rows["crops"] > 0)
    problem = f"none of its first {limit} frames was stored; prepare it with more frames per video"
    return narrowed.assign(problem=rows["problem"].mask(lost, problem))
