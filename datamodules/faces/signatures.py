"""Telling a picture's format from its first bytes."""

import re
from pathlib import Path

from datamodules.errors import DataError

Encoded = Path | bytes  # a file, or its content
HEAD_BYTES = 64

# By Pillow's names. This is also an allow-list: Pillow would hand a PostScript program to Ghostscript.
SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "BMP": rb"BM",
    "WEBP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "GIF": rb"GIF8[79]a",
    "PPM": rb"P[1-6]\s",
    "JPEG2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    # These two share MP4's container. Its first box lists brands, of which `mif1` and `msf1` fit both.
    "AVIF": rb"....ftyp(avi[fs]|m[is]f1(....)+avi[fs])",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
}


def picture_format(source: Encoded) -> str | None:
    """None for a video, and for anything else. Raises `DataError` if there is nothing to read."""
    head = first_bytes(source, HEAD_BYTES)
    if not head:
        raise DataError("unreadable: the file is empty")
    return next((name for name, start in SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)


def first_bytes(source: Encoded, count: int) -> bytes:
    if isinstance(source, bytes):
        return source[:count]
    try:
        if not source.is_file():  # opening a pipe would wait for ever
            raise DataError("not a regular file" if source.exists() else "no such file")
        with source.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise DataError(f"unreadable: {error.strerror}") from error
