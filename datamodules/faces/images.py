"""Decoding and resizing stills. Images are (H, W, 3) uint8 RGB throughout."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from datamodules.errors import DataError
from datamodules.faces.colour_spaces import CodePoints, from_code_points, from_profile
from datamodules.faces.orientation import AS_STORED, BY_EXIF_TAG, Orientation
from datamodules.faces.signatures import Encoded, first_bytes, picture_format
from datamodules.limits import MAX_UPLOAD_BYTES, check_pixels

METADATA_BYTES = 1 << 16
JPEG_END = b"\xff\xd9"
# Pillow does not report these formats' code points, which say whether a picture is HDR.
CODE_POINTS = {"AVIF": rb"colrnclx\0(.)\0(.)", "PNG": rb"\0\0\0\x04cICP(.)(.)"}


def read_image(source: Encoded) -> np.ndarray:
    """A picture as a viewer shows it. Raises `DataError` with the cause, which does not repeat the path."""
    with opened_image(source) as image:
        if (pixels := _plain_jpeg(image, source)) is not None:
            return _tagged_orientation(image).applied_to(pixels)
        pattern = CODE_POINTS.get(image.format or "")
        found = pattern and re.search(pattern, first_bytes(source, METADATA_BYTES), re.DOTALL)
        return upright_rgb(image, CodePoints(*map(ord, found.groups())) if found else None)


def _plain_jpeg(image: Image.Image, source: Encoded) -> np.ndarray | None:
    """Pillow's pixels sooner, since OpenCV decodes straight into an array. None if in any doubt."""
    if (image.format, image.mode) != ("JPEG", "RGB") or _icc_profile(image):
        return None
    check_pixels(*image.size)
    if isinstance(source, Path) and source.stat().st_size > MAX_UPLOAD_BYTES:
        return None
    content = source.read_bytes() if isinstance(source, Path) else source
    if content.endswith(JPEG_END):  # OpenCV would fill a truncated picture with grey
        with suppress(DataError):
            return decode_image(content)
    return None


@contextmanager
def opened_image(source: Encoded) -> Iterator[Image.Image]:
    """A picture of an allowed format, with only its header read."""
    if not (name := picture_format(source)):
        raise DataError("unreadable image: not in a known image format")
    if name == "HEIF":
        _register_heif()
    file = source if isinstance(source, Path) else io.BytesIO(source)
    with (
        _as_data_error(),
        warnings.catch_warnings(action="ignore"),
        Image.open(file, formats=[name]) as image,
    ):
        yield image


def upright_rgb(image: Image.Image, space: CodePoints | None = None) -> np.ndarray:
    """Any image as 8-bit sRGB, turned as its tag says, with white behind what is transparent."""
    check_pixels(*image.size)
    with _as_data_error():
        image.load()  # before the tag is read: Pillow turns a TIFF as it loads it
        orientation = _tagged_orientation(image)
        if nclx := image.info.get("nclx_profile"):  # HEIF's
            space = CodePoints(nclx["color_primaries"], nclx["transfer_characteristics"])
        colour, opacity = _colour_and_opacity(image)
        if space and space.need_conversion:
            colour = Image.fromarray(from_code_points(np.asarray(colour.convert("RGB")), space))
        else:
            colour = from_profile(colour, _icc_profile(image))
        if opacity and opacity.getextrema() != (255, 255):
            colour = Image.composite(colour, Image.new("RGB", image.size, "white"), opacity)
        return orientation.applied_to(np.asarray(colour))


@contextmanager
def _as_data_error() -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except UnidentifiedImageError as error:
        raise DataError("unreadable image: its header is damaged") from error
    except Exception as error:  # on a damaged file, Pillow's parsers raise errors of every kind
        cause = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        raise DataError(f"unreadable image: {cause}") from error


@cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


def _tagged_orientation(image: Image.Image) -> Orientation:
    """Not `ImageOps.exif_transpose`, which writes the other fields out again and fails on odd ones."""
    try:
        return BY_EXIF_TAG.get(image.getexif().get(Image.ExifTags.Base.Orientation, 1), AS_STORED)
    except Exception:  # damaged metadata does not spoil the pixels
        return AS_STORED


def _icc_profile(image: Image.Image) -> bytes | None:
    profile = image.info.get("icc_profile")
    return profile if isinstance(profile, bytes) else None  # a TIFF's field can be of any type


def _colour_and_opacity(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """The colours as L, RGB or CMYK, and the alpha channel if there is any transparency."""
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey at 255
        levels, hidden = np.asarray(image), image.info.get("transparency")
        opacity = None if hidden is None else Image.fromarray(levels != hidden).convert("L")
        return Image.fromarray((levels >> 8).astype(np.uint8)), opacity
    if image.mode == "F" and np.asarray(image).max() <= 1:
        return image.point(lambda light: light * 255 + 0.5).convert("L"), None
    mode = {"L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    if image.has_transparency_data:
        image = image.convert("RGBA")
        return image.convert(mode), image.getchannel("A")
    return (image if image.mode == mode else image.convert(mode)), None


def decode_image(content: bytes | np.ndarray) -> np.ndarray:
    """The pixels as they are stored, as of an aligned face that a dataset shipped as bytes."""
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise DataError("unreadable image: its bytes do not decode")
    return image


def resized(image: np.ndarray, size: int) -> np.ndarray:
    """A square image at `size`, averaged when it shrinks so that fine patterns do not alias."""
    if image.shape[:2] == (size, size):
        return image
    return cv2.resize(
        image, (size, size), interpolation=cv2.INTER_AREA if size < len(image) else cv2.INTER_LINEAR
    )
