"""Writing a prepared dataset so that a kill or a full disk loses only the last few seconds.

Crops are saved in small parts, which are merged into shards. Each crop carries its sample's key, so the
files themselves say what is done. `settings.json` is written last; without it the folder is no dataset.
"""

import json
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from datamodules.atomic import atomic_path, write_json
from datamodules.digests import DIGEST, NO_DIGEST, crop_digests, file_digest
from datamodules.errors import DataError
from datamodules.faces.crop_settings import CropSettings
from datamodules.faces.extraction import NO_FACE_PROBLEM, Extracted
from datamodules.faces.media import ImageFile, MediaFile
from datamodules.limits import MIB, check_format_version
from datamodules.locks import locked
from datamodules.sources.catalogue import SOURCES
from datamodules.sources.records import FILE_DIGEST, TEXT_COLUMNS, Record
from datamodules.store import (
    FORMAT_VERSION,
    MANIFEST_FILE,
    PAIRS_FILE,
    SETTINGS_FILE,
    arrow_table,
    is_prepared,
)

UNFINISHED_FILE = "unfinished.json"
PART_BYTES = 64 * MIB
PART_SECONDS = 10.0
SHARD_BYTES = 2048 * MIB
CROP_SCHEMA = pa.schema(
    {
        "pixels": pa.large_binary(),
        "raw": pa.bool_(),
        "key": pa.int64(),
        "frame": pa.int32(),
        "faceless_frames": pa.int32(),
        "people": pa.int32(),  # these two are a `Look`; files of the first release lack them
        "retake": pa.string(),
    }
)


class StoreWriter:
    """A context that owns `folder`. Leaving it, for whatever reason, saves the crops added so far."""

    def __init__(
        self,
        folder: Path,
        dataset: str,
        crop: CropSettings,
        frames: int,
        synthetic: bool,
        aligned: bool = False,
    ) -> None:
        self._folder = folder
        self._settings: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "dataset": dataset,
            "crop": asdict(crop),
            "frames": frames,
            "synthetic": synthetic,
            "aligned": aligned,  # image files were kept as they are
        }
        self._rows: list[tuple[object, ...]] = []  # as in CROP_SCHEMA
        self._buffered_bytes = 0
        self._saved_at = time.monotonic()

    def __enter__(self) -> Self:
        self._check_folder_is_ours()
        with ExitStack() as held:
            held.enter_context(locked(self._folder, "prepare"))
            self._check_folder_is_ours()  # again, now that nobody else can claim it
            for leftover in self._folder.glob(".*.tmp"):
                leftover.unlink()
            for part in set(self._folder.glob("part-*.arrow")) - set(self._parts()):
                part.unlink()  # already in a shard
            write_json(self._folder / UNFINISHED_FILE, self._settings)
            self._held = held.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._held:
            self._save_part()

    def saved_keys(self) -> np.ndarray:
        return np.unique(self._crop_index(self._shards() + self._parts())["key"].to_numpy())

    def add(self, key: int, extracted: Extracted) -> None:
        looks = extracted.looks or {}
        self._rows += [
            (pixels, extracted.raw, key, frame, extracted.faceless_frames, *looks.get(frame, (None, None)))
            for frame, pixels in extracted.crops.items()
        ]
        self._buffered_bytes += sum(map(len, extracted.crops.values()))
        if self._buffered_bytes >= PART_BYTES or time.monotonic() - self._saved_at >= PART_SECONDS:
            self._save_part()
            if sum(part.stat().st_size for part in self._parts()) >= SHARD_BYTES:
                self._merge_parts()

    def finish(
        self,
        records: Sequence[Record],
        keys: np.ndarray,
        problems: dict[int, str],
        pairs: pd.DataFrame | None,
        notes: Sequence[str] = (),
    ) -> None:
        """Write the manifest and make the folder a dataset. `problems` is by position in `records`."""
        self._save_part()
        self._merge_parts()
        shards = {shard.name: shard.stat().st_size for shard in self._shards()}
        settings = self._settings | {"notes": list(notes), "shards": shards, "has_pairs": pairs is not None}
        extends = is_prepared(self._folder)
        if extends:  # shards are only ever added, so the earlier manifest stays true of them
            write_json(self._folder / SETTINGS_FILE, settings)
        if pairs is not None:
            with atomic_path(self._folder / PAIRS_FILE) as temporary:
                pairs.to_parquet(temporary, index=False)
        with atomic_path(self._folder / MANIFEST_FILE) as temporary:
            pq.write_table(self._manifest(records, keys, problems), temporary)
        if not extends:
            write_json(self._folder / SETTINGS_FILE, settings)
        (self._folder / UNFINISHED_FILE).unlink()

    def _check_folder_is_ours(self) -> None:
        claims = [self._folder / name for name in (SETTINGS_FILE, UNFINISHED_FILE)]
        if not any(claim.exists() for claim in claims) and any(self._folder.glob("[!.]*")):
            raise DataError(f"{self._folder} holds other files. Choose another --root or --name.")
        if not is_prepared(self._folder) and not any(self._folder.glob("*.arrow")):
            return  # an attempt that saved nothing does not bind the next one to its settings
        for claim in filter(Path.exists, claims):
            try:
                earlier = {"aligned": False} | json.loads(claim.read_text(encoding="utf-8"))
            except (ValueError, TypeError) as error:
                raise DataError(
                    f"{claim} is damaged. Delete {self._folder}, or use another --name."
                ) from error
            check_format_version(earlier.get("format_version"), FORMAT_VERSION, self._folder)
            for name, value in self._settings.items():
                if earlier.get(name) != value:
                    raise DataError(
                        f"{self._folder} was prepared with {name} {earlier.get(name)}, not {value}. "
                        "Use the same settings or another --name, or delete that folder."
                    )

    def _shards(self) -> list[Path]:
        return sorted(self._folder.glob("crops-*.arrow"))

    def _parts(self) -> list[Path]:
        """Those of the shard that is still to be written."""
        return sorted(self._folder.glob(f"part-{len(self._shards()):05}-*.arrow"))

    def _save_part(self) -> None:
        rows, self._rows, self._buffered_bytes = self._rows, [], 0
        if rows:
            name = f"part-{len(self._shards()):05}-{len(self._parts()):07}.arrow"
            _write_arrow(self._folder / name, [pa.table(list(zip(*rows, strict=True)), schema=CROP_SCHEMA)])
        self._saved_at = time.monotonic()

    def _merge_parts(self) -> None:
        if parts := self._parts():
            shard = self._folder / f"crops-{len(self._shards()):05}.arrow"
            _write_arrow(shard, map(_crop_table, parts))
            crop_digests(shard, arrow_table(shard)["pixels"])  # now, while its crops are in the disk cache
            for part in parts:
                part.unlink()

    @staticmethod
    def _crop_index(files: list[Path]) -> pd.DataFrame:
        tables = pa.concat_tables([CROP_SCHEMA.empty_table(), *map(_crop_table, files)])
        return tables.select(["key", "frame", "faceless_frames"]).to_pandas()

    def _manifest(self, records: Sequence[Record], keys: np.ndarray, problems: dict[int, str]) -> pa.Table:
        index = self._crop_index(self._shards())
        index["crop"] = np.arange(len(index))
        spans = index.groupby("key").agg(
            first_crop=("crop", "first"), crops=("crop", "size"), faceless_frames=("faceless_frames", "first")
        )
        spans = spans.reindex(keys, fill_value=0)
        ends = np.cumsum(np.concatenate([[0], spans["crops"]]))
        in_order = np.repeat(spans["first_crop"].to_numpy() - ends[:-1], spans["crops"]) + np.arange(ends[-1])
        tags = sorted({tag for record in records for tag in record.tags or ()})
        return pa.table(
            {tag: [(record.tags or {}).get(tag, "") for record in records] for tag in tags}
            | {name: [getattr(record, name) for record in records] for name in TEXT_COLUMNS}
            | {name: spans[name].to_numpy() for name in spans}
            | {"frames": pa.ListArray.from_arrays(ends, index["frame"].to_numpy()[in_order])}
            | {"problem": [problems.get(position, "") for position in range(len(records))]}
            | self._file_digests(records, spans["crops"].to_numpy())
        )

    def _file_digests(self, records: Sequence[Record], crops: np.ndarray) -> dict[str, np.ndarray]:
        """They identify own files whichever frames are kept. Published data is known by its names."""
        if not SOURCES[self._settings["dataset"]].is_own:
            return {}
        digests = np.full(len(records), NO_DIGEST, DIGEST)
        for position in np.flatnonzero(crops).tolist():
            if isinstance(media := records[position].media, ImageFile | MediaFile):
                digests[position] = file_digest(media.path)
        return {FILE_DIGEST: digests}


def write_store(
    folder: Path,
    dataset: str,
    crop: CropSettings,
    samples: Iterable[tuple[Record, Sequence[np.ndarray | bytes]]],
    pairs: pd.DataFrame | None = None,
    synthetic: bool = False,
) -> None:
    """Make a store from crops already cut: RGB arrays of `crop.size`, or image files' bytes.

    Records' media are not read. A record with no crops stands for a sample without a face.
    """
    records, problems = [], {}
    with StoreWriter(folder, dataset, crop, frames=0, synthetic=synthetic) as writer:
        if len(writer.saved_keys()):
            raise DataError(f"{folder} already holds crops.")
        for key, (record, crops) in enumerate(samples):
            records.append(record)
            if len(crops):
                content = {
                    n: face if isinstance(face, bytes) else face.tobytes() for n, face in enumerate(crops)
                }
                writer.add(key, Extracted(content, raw=not isinstance(crops[0], bytes)))
            else:
                problems[key] = NO_FACE_PROBLEM
        writer.finish(records, np.arange(len(records)), problems, pairs)


def _crop_table(path: Path) -> pa.Table:
    """With nulls in any column that an earlier release did not write."""
    return pa.concat_tables([CROP_SCHEMA.empty_table(), arrow_table(path)], promote_options="default")


def _write_arrow(destination: Path, tables: Iterable[pa.Table]) -> None:
    with atomic_path(destination) as temporary, pa.ipc.new_file(str(temporary), CROP_SCHEMA) as file:
        for table in tables:
            file.write_table(table)
