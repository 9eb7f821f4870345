"""Anti-spoofing pools to score."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from datamodules.evaluation_sets import EvaluationSet
from datamodules.faces.extraction import NO_FACE_PROBLEM
from datamodules.protocols.selection import Pool, crop_numbers
from datamodules.sources.records import LIVE

COLUMNS = ["sample", "label", "attack", "subject", "group", "dataset"]


class LivenessSet(EvaluationSet):
    """Every stored frame of the pools. A video's score is its frames' mean live probability."""

    def __init__(self, name: str, pools: Sequence[Pool], image_size: int, by_frame: bool) -> None:
        super().__init__(name, [(store, crop_numbers(rows)) for store, rows in pools], image_size)
        samples = pd.concat([rows.assign(dataset=store.name) for store, rows in pools], ignore_index=True)
        if len(pools) > 1:  # datasets number their subjects alike, and intervals resample by subject
            samples["subject"] = (samples["dataset"] + "/" + samples["subject"]).where(
                samples["subject"] != "", ""
            )
        has_face = samples["crops"] > 0
        self.samples = samples[has_face].reset_index(drop=True)
        self.unscored = samples.loc[~has_face, ["sample", "label", "group", "problem"]].to_dict("records")
        self.faceless = samples.loc[samples["problem"] == NO_FACE_PROBLEM, COLUMNS]
        self._found = samples[["group", "label"]].assign(undetected=~has_face)
        self._by_frame = by_frame

    @property
    def detection(self) -> pd.DataFrame:
        live, undetected = self._found["label"] == LIVE, self._found["undetected"]
        counts = {"samples": 1, "undetected": undetected, "attempts": live, "lost": live & undetected}
        return pd.DataFrame(counts).groupby(self._found["group"]).sum().reset_index()

    def score_table(self, outputs: np.ndarray) -> pd.DataFrame:
        table, frames = self.samples[COLUMNS], self.samples["crops"].to_numpy()
        if self._by_frame:
            table = table.loc[table.index.repeat(frames)].reset_index(drop=True)
            return table.assign(frame=np.concatenate(self.samples["frames"].tolist()), score=outputs)
        return table.assign(score=np.add.reduceat(outputs, np.cumsum(frames) - frames) / frames)

    def described(self, wrong: np.ndarray | None) -> pd.DataFrame:
        """Each sample's first frame."""
        samples, frames = self.samples, self.samples["crops"].to_numpy()
        position = frames.cumsum() - frames
        if wrong is not None and len(wrong) != (len(self) if self._by_frame else len(samples)):
            raise DataError(f"{self.name} has changed since it was tested. Run `livefair test` again.")
        if wrong is not None and self._by_frame:
            wrong = wrong[position]
        kind = samples["attack"].where(samples["attack"] != "", samples["label"])
        rows = pd.DataFrame({"position": position, "kind": kind, "source": samples["dataset"]})
        return rows.assign(wrong=False if wrong is None else wrong)
