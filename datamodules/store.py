"""Reading a prepared dataset. docs/formats.md describes its files."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from datamodules.digests import DIGEST, crop_digests
from datamodules.errors import DataError, NotPreparedError
from datamodules.faces.crop_settings import CropSettings
from datamodules.faces.images import decode_image, resized
from datamodules.faces.quality import Look, crop_retake_reason, crop_shows_quality
from datamodules.limits import check_format_version
from datamodules.sources.catalogue import SOURCES, Task
from datamodules.sources.records import FILE_DIGEST

FORMAT_VERSION = 1
SETTINGS_FILE = "settings.json"
MANIFEST_FILE = "manifest.parquet"
PAIRS_FILE = "pairs.parquet"


def is_prepared(folder: Path) -> bool:
    return (folder / SETTINGS_FILE).is_file()


def arrow_table(path: Path) -> pa.Table:
    """Map a file of crops into memory without reading them."""
    try:
        return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    except pa.ArrowInvalid as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> DataError:
    return DataError(
        f"{path} is missing or incomplete. Copy {path.parent} again, or delete it and prepare it."
    )


class Store:
    """A prepared dataset. It holds no per-sample Python objects, so loader workers share all of it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name = folder.name
        try:
            self.settings: dict[str, Any] = json.loads((folder / SETTINGS_FILE).read_text(encoding="utf-8"))
            check_format_version(self.settings.get("format_version"), FORMAT_VERSION, folder)
            self.dataset: str = self.settings["dataset"]
            self.task: Task = SOURCES[self.dataset].task
            self.is_own = SOURCES[self.dataset].is_own
            self.crop = CropSettings(**self.settings["crop"])
            self.synthetic: bool = self.settings["synthetic"]
            sizes: dict[str, int] = self.settings["shards"]
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise DataError(
                f"{folder} is not a prepared dataset ({error}). Run `livefair prepare`."
            ) from error
        for name, size in sizes.items():
            if (
                Path(name).name != name
                or not (folder / name).is_file()
                or (folder / name).stat().st_size != size
            ):
                raise _damaged(folder / name)

    def require_crop(self, crop: CropSettings) -> None:
        """Refuse faces that are cut otherwise than a model's."""
        if not self.crop.frames_like(crop):
            raise DataError(
                f"{self.folder} is cropped as {self.crop}, and the model needs {crop}. Prepare it with "
                f"--detector {crop.detector} --margin {crop.margin:g} --size {crop.size}, or with --for and "
                "the config or model, under a new --name or --root."
            )

    def manifest(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """One row per sample, indexed from 0, with or without a face.

        Columns: sample, subject, label, attack, group, split and the reader's tags (text, "" if absent);
        first_crop and crops (the sample's span of crop numbers); frames (each crop's frame number);
        faceless_frames (sampled frames that showed no face);
        problem ("" or why the sample has no crop); in a user's own data, file_digest.
        """
        return self._table(MANIFEST_FILE, None if columns is None else list(columns))

    def pairs(self) -> pd.DataFrame | None:
        """The official verification pairs, if any: a and b (manifest rows), label and fold."""
        return self._table(PAIRS_FILE, None) if self.settings["has_pairs"] else None

    def image(self, crop: int, size: int) -> np.ndarray:
        """Crop number `crop` as (size, size, 3) uint8 RGB. The result may be read-only."""
        columns, row = self._place(crop)
        content = np.frombuffer(columns["pixels"][row].as_buffer(), np.uint8)
        side = self.crop.size
        # Raw crops are side x side x 3 bytes; the others are image files as their dataset shipped them.
        raw = columns["raw"][row].as_py()
        return resized(content.reshape(side, side, 3) if raw else decode_image(content), size)

    def look(self, crop: int) -> Look:
        """What `prepare` saw in that crop's frame or, where it kept no record, what the crop shows."""
        columns, row = self._place(crop)
        if "people" in columns and columns["people"][row].is_valid:
            return Look(columns["people"][row].as_py(), columns["retake"][row].as_py())
        if not crop_shows_quality(self.crop):
            return Look(1)
        return Look(1, crop_retake_reason(self.image(crop, self.crop.size), self.crop.margin))

    def _place(self, crop: int) -> tuple[dict[str, pa.Array], int]:
        starts, chunks = self._chunks
        chunk = int(starts.searchsorted(crop, side="right")) - 1
        return chunks[chunk], int(crop - starts[chunk])

    @cached_property
    def crop_digests(self) -> np.ndarray:
        """By crop number."""
        shards = (self.folder / name for name in self.settings["shards"])
        digests = [crop_digests(shard, arrow_table(shard)["pixels"]) for shard in shards]
        return np.concatenate([np.empty(0, DIGEST), *digests])

    @cached_property
    def file_digests(self) -> np.ndarray | None:
        """By manifest row. None for published data, and where an earlier release wrote the manifest."""
        if not self.is_own or FILE_DIGEST not in pq.read_schema(self.folder / MANIFEST_FILE).names:
            return None
        return self.manifest([FILE_DIGEST])[FILE_DIGEST].to_numpy()

    @cached_property
    def file_keys(self) -> np.ndarray:
        """What `prepare` knows each crop's file by. Empty unless the crops are from a user's own files."""
        shards = self.settings["shards"] if self.is_own and self.settings["frames"] else ()
        keys = [arrow_table(self.folder / name)["key"].to_numpy() for name in shards]
        return np.concatenate([np.empty(0, np.int64), *keys])

    def _table(self, name: str, columns: list[str] | None) -> pd.DataFrame:
        try:
            return pd.read_parquet(self.folder / name, columns=columns)
        except (OSError, pa.ArrowInvalid) as error:
            raise _damaged(self.folder / name) from error

    @cached_property
    def _chunks(self) -> tuple[np.ndarray, list[dict[str, pa.Array]]]:
        shards = (arrow_table(self.folder / name) for name in self.settings["shards"])
        batches = [batch for shard in shards for batch in shard.to_batches()]
        chunks = [{name: batch[name] for name in batch.column_names} for batch in batches]
        return np.cumsum([0, *map(len, batches)]), chunks

    def __getstate__(self) -> dict[str, Any]:
        # Spawned workers map the files themselves; pickling what is cached would copy every crop.
        return {key: value for key, value in vars(self).items() if not hasattr(Store, key)}


def open_stores(root: Path, names: Iterable[str], task: Task) -> dict[str, Store]:
    """Open datasets that are used together. They must all be there, for `task`, with one framing."""
    names = list(dict.fromkeys(names))
    if missing := [name for name in names if not is_prepared(root / name)]:
        raise NotPreparedError(_missing_message(root, missing, task))
    stores = {name: Store(root / name) for name in names}
    for store in stores.values():
        first = stores[names[0]]
        if store.task != task:
            raise DataError(f"{store.folder} holds {store.task} data, and this model needs {task} data.")
        if not store.crop.frames_like(first.crop):
            raise DataError(
                f"{first.folder} ({first.crop}) and {store.folder} ({store.crop}) are cropped differently, "
                "which would give away each face's dataset. Prepare both with the same settings."
            )
    return stores


def _missing_message(root: Path, missing: list[str], task: Task) -> str:
    lines = [f"These datasets are not prepared in {root.resolve()}:"]
    own_kind = "liveness_folder" if task == "liveness" else "identity_folder"
    for name in missing:
        if name in SOURCES:
            lines.append(f"  {SOURCES[name].title}, distributed by {SOURCES[name].distributor}")
            lines.append(f"    livefair prepare {name} DOWNLOAD_FOLDER --root {root}")
        else:
            lines.append(f"  {name}")
            lines.append(f"    livefair prepare {own_kind} YOUR_FOLDER --root {root} --name {name}")
    lines.append(
        "If they are elsewhere, pass --data.root. To try livefair without data, run `livefair demo`."
    )
    return "\n".join(lines)
