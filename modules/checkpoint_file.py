"""Reading a checkpoint without letting it run code."""

import pickle
from pathlib import Path
from typing import Any

import torch

from modules.errors import ModelError


def read_checkpoint_file(path: Path) -> dict[str, Any]:
    """Tensors are mapped, not read, so looking at a checkpoint's settings is cheap."""
    if not path.is_file():
        raise ModelError(f"The checkpoint {path} does not exist.")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise ModelError(f"{path} holds more than tensors and plain values, so it is not opened.") from error
    except (RuntimeError, EOFError, OSError, ValueError) as error:
        raise ModelError(f"{path} is damaged or is not a checkpoint.") from error
    if not isinstance(content, dict):
        raise ModelError(f"{path} is not a checkpoint.")
    return content
