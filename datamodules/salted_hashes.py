"""Looking samples up in the `fingerprints.bin` of a format version 1 export."""

import hashlib

import numpy as np

from datamodules.digests import DIGEST
from datamodules.protocols.selection import Pool

SAMPLES_PER_BENCHMARK_SUBJECT = 4  # it holds no more of them


class SaltedHashes:
    """Of subjects' names, of each sample's first crop and of its file's key, all mixed."""

    def __init__(self, hashes: np.ndarray, salt: str) -> None:
        self._hashes, self._salt = set(hashes.tolist()), salt.encode()

    def named_in(self, pool: Pool, scope: str) -> np.ndarray:
        subjects = pool.rows["subject"]
        return subjects.isin([s for s in subjects.unique() if self._has(f"{scope}/{s}".encode())]).to_numpy()

    def copies_in(self, pool: Pool) -> np.ndarray:
        store, rows = pool
        asked = rows[rows["crops"] > 0]
        if not store.is_own:
            asked = asked.groupby("subject").head(SAMPLES_PER_BENCHMARK_SUBJECT)
        found = [
            row
            for row, crop in asked["first_crop"].items()
            if self._has(store.image(crop, store.crop.size).tobytes())
            or self._has(store.file_keys[crop : crop + 1].tobytes())
        ]
        return rows.index.isin(found)

    def _has(self, content: bytes) -> bool:
        return (
            int.from_bytes(hashlib.sha256(self._salt + content).digest()[: DIGEST.itemsize]) in self._hashes
        )
