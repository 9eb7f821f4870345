"""A copy of the files of format version 1, since opening a store can leave its digests beside it."""

import shutil
import tempfile
from pathlib import Path

_SCRATCH = tempfile.TemporaryDirectory()
RELEASED = shutil.copytree(Path(__file__).parent / "v1", Path(_SCRATCH.name) / "v1")
