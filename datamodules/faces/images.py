"""Decoding and resizing stills. Images are (H, W, 3) uint8 RGB throughout."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from datamodules.errors import DataError
from datamodules.faces.signatures import SIGNATURES, Encoded
from datamodules.limits import check_pixels


def read_image(source: Encoded) -> np.ndarray:
    """Decode an image file, upright. Raises `DataError` with the cause, which does not repeat the path."""
    file = source if isinstance(source, Path) else io.BytesIO(source)
    formats = [name for name in SIGNATURES if name != "HEIF"]
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=formats) as image:
            return upright_rgb(image)
    except UnidentifiedImageError as error:
        raise DataError("unreadable image: not in a known image format") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise DataError(f"unreadable image: {getattr(error, 'strerror', None) or error}") from error


def upright_rgb(image: Image.Image) -> np.ndarray:
    """Apply the EXIF orientation, and bring grey, palette, alpha and 16-bit images to 8-bit RGB."""
    check_pixels(*image.size)
    if image.getexif().get(Image.ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def decode_image(content: bytes | np.ndarray) -> np.ndarray:
    """Decode an aligned face that a dataset shipped as bytes."""
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    image = cv2.imdecode(np.frombuffer(content, np.uint8), flags) if len(content) else None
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
