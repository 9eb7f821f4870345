"""Reading a checkpoint without letting it run code."""

import pickle
import struct
import sys
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch

from modules.errors import ModelError

ZIP_START, PICKLE_START = b"PK", b"\x80\x02"  # torch wrote the second kind before 1.6
# Other projects' Lightning checkpoints hold these beside the weights. Each is read as a plain mapping.
INERT_CLASSES = (
    "argparse.Namespace",
    "pytorch_lightning.utilities.parsing.AttributeDict",
    "lightning_fabric.utilities.data.AttributeDict",
    "lightning.fabric.utilities.data.AttributeDict",
    "pytorch_lightning.callbacks.model_checkpoint.ModelCheckpoint",
    "lightning.pytorch.callbacks.model_checkpoint.ModelCheckpoint",
)


def read_checkpoint_file(path: Path) -> dict[str, Any]:
    """Tensors are mapped, not read, so looking at a checkpoint's settings is cheap."""
    if not path.is_file():
        raise ModelError(f"The checkpoint {path} does not exist.")
    with path.open("rb") as file:
        start = file.read(len(ZIP_START))
    damaged = ModelError(f"{path} is damaged or is not a checkpoint.")
    if start not in (ZIP_START, PICKLE_START):
        raise damaged
    mapped = start == ZIP_START and sys.platform != "win32"  # there, a `fit` could not replace a mapped file
    try:
        with torch.serialization.safe_globals([(OrderedDict, name) for name in INERT_CLASSES]):
            content = torch.load(path, map_location="cpu", weights_only=True, mmap=mapped)
    except pickle.UnpicklingError as error:
        raise ModelError(f"{path} holds more than tensors and plain values, so it is not opened.") from error
    except (RuntimeError, EOFError, OSError, ValueError, LookupError, TypeError, struct.error) as error:
        raise damaged from error
    if not isinstance(content, dict):
        raise ModelError(f"{path} is not a checkpoint.")
    return content
