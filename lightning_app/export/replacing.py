"""Making a model folder whole or not at all, without losing the user's work in the one it replaces."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from datamodules.atomic import atomic_folder
from datamodules.faces.detectors import yunet_weights
from lightning_app.export.model_card import earlier_card, save_with_card
from lightning_app.inference import model_folder as files
from lightning_app.inference.file_checks import digest_of
from lightning_app.inference.model_folder import Description, ModelFolder, description_in, open_model
from lightning_app.reports.terminal import say
from modules.errors import ModelError

# What `export` and `import` decide. The rest of a calibrated model's description is its calibration.
NETWORK_FIELDS = ("crop", "architecture", "model_class", "batch", "network_id", "files", "digests", "checks")
ORIGIN_FIELDS = ("training", "salt", "pretrained", "imported")
DISPOSABLE = (".DS_Store", "Thumbs.db")  # file managers' own, which go with a folder that is replaced


@contextmanager
def replacing(destination: Path, check_content: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """Yield an empty folder that becomes `destination` once the block has finished.

    `check_content` refuses a folder that may not be replaced; by default, any but a model's.
    """
    check_content = check_content or _check_is_model
    _check_replaceable(destination, check_content)
    with atomic_folder(destination) as draft:
        yield draft
        _check_replaceable(destination, check_content)  # again: the work can take long


def add_detector(model: ModelFolder) -> None:
    if model.about.crop.detector == "yunet":
        shutil.copyfile(yunet_weights(), model.path / files.DETECTOR_FILE)


def check_calibration_fits(draft: ModelFolder, destination: Path) -> None:
    """A calibration holds only for the network that it measured, and is never thrown away."""
    earlier = _earlier(destination)
    if earlier and _is_calibrated(earlier) and not _scores_alike(earlier, draft):
        raise ModelError(
            f"{destination} is calibrated, and its threshold would not hold for this network. "
            "Give --out a new folder, or delete that one first."
        )


def save_over(draft: ModelFolder, destination: Path) -> Description:
    """Finish `draft`, with the calibration and the card's edits that `destination` has now."""
    check_calibration_fits(draft, destination)
    earlier = _earlier(destination)
    card = earlier_card(destination, earlier.about if earlier else None)
    if earlier and _same_network(earlier, draft):
        draft.about.network_id = earlier.identity
    if earlier and _is_calibrated(earlier):
        draft = ModelFolder(draft.path, _with_calibration(draft.about, earlier.about))
        say(f"Keeping the calibration of {destination}")
    save_with_card(draft, card)
    return draft.about


def _with_calibration(new: Description, earlier: Description) -> Description:
    rows = [row for row in earlier.measurements if row["role"] == "calibration"]
    made = {name: getattr(new, name) for name in (*NETWORK_FIELDS, *ORIGIN_FIELDS)}
    return replace(earlier, measurements=rows + new.measurements, **made)


def _earlier(path: Path) -> ModelFolder | None:
    try:
        return open_model(path)
    except ModelError:  # there is none, or a damaged one that making it again is meant to cure
        return None


def _is_calibrated(model: ModelFolder) -> bool:
    return any(row["role"] == "calibration" for row in model.about.measurements)


def _same_network(earlier: ModelFolder, draft: ModelFolder) -> bool:
    weights = earlier.path / files.WEIGHTS_FILE  # an identity from version 1 does not follow from them
    return earlier.identity == draft.identity or (weights.is_file() and digest_of(weights) == draft.identity)


def _scores_alike(earlier: ModelFolder, draft: ModelFolder) -> bool:
    before, now = earlier.about, draft.about
    in_int8 = before.measurements[0]["by"].endswith("int8")  # the first row set the threshold
    if in_int8 and before.digests.get(files.INT8_FILE) != now.digests.get(files.INT8_FILE):
        return False
    same_input = (before.image_size, before.frames) == (now.image_size, now.frames)
    return same_input and before.crop.frames_like(now.crop) and _same_network(earlier, draft)


def _check_replaceable(path: Path, check_content: Callable[[Path], None]) -> None:
    if not path.exists():
        return
    if not path.is_dir() or path.samefile(Path.cwd()):
        raise ModelError(f"{path} is a file or the current folder. Give --out a new folder.")
    check_content(path)


def _check_is_model(path: Path) -> None:
    ours = (files.DESCRIPTION_FILE, files.CARD_FILE, *files.FIXED_FILES) if description_in(path) else ()
    for entry in sorted(path.iterdir()):
        if not entry.is_file() or entry.name not in (*ours, *DISPOSABLE):
            raise ModelError(
                f"{path} holds {entry.name}, which is no part of an export. Give --out a new folder."
            )
