"""Limits on input, set well above real use. docs/formats.md lists them."""

from pathlib import Path

from datamodules.errors import DataError

MIB = 1 << 20
MAX_IMAGE_PIXELS = 120_000_000
MAX_UPLOAD_BYTES = 256 * MIB  # a picture or video that is handed over in memory
MAX_RECORD_BYTES = 64 * MIB
MAX_LIST_BYTES = 1024 * MIB
MAX_PICKLE_BYTES = 8192 * MIB


def check_file_size(path: Path, limit: int) -> None:
    size = path.stat().st_size
    if size > limit:
        raise DataError(
            f"{path} is {size / MIB:,.0f} MiB; such a file may have {limit // MIB:,} MiB at most."
        )


def check_upload_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        raise DataError(f"over the limit of {MAX_UPLOAD_BYTES // MIB} MiB in memory; give it as a file")


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise DataError(f"{width}x{height} pixels is over the limit of {MAX_IMAGE_PIXELS:,}")


def check_format_version(found: object, supported: int, path: Path) -> None:
    """Refuse a store, checkpoint or export that this release cannot read whole."""
    if not isinstance(found, int):
        raise DataError(f"{path} has no format version, so livefair did not write it.")
    if found > supported:
        raise DataError(
            f"{path} has format version {found}, and this livefair reads up to {supported}. Upgrade livefair."
        )
