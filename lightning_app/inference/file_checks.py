"""Whether a file belongs to its model folder."""

import hashlib
import mmap
from pathlib import Path

from safetensors import SafetensorError, safe_open
from xxhash import xxh3_128

# Tensors that all training changes, and that format version 1 wrote to its graphs byte for byte.
VERSION_1_WITNESSES = ("classifier.weight", "classifier.bias", "network.identity.bn2.running_mean")


def digest_of(path: Path) -> str:
    """XXH128, since every load pays for it. It finds mix-ups and damage; a forger could edit model.json."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()  # type: ignore[arg-type]


def holds_same_network(graph: Path, weights: Path) -> bool:
    """For format version 1, which has no digests. The graph is searched from its end, not parsed."""
    try:
        with safe_open(weights, "np") as tensors:
            names = set(tensors.keys()).intersection(VERSION_1_WITNESSES)
            witnesses = [tensors.get_tensor(name).tobytes() for name in sorted(names)]
    except SafetensorError:
        return False
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return not witnesses or any(content.rfind(witness) >= 0 for witness in witnesses)
