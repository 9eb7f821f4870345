"""Bringing wide-gamut and HDR pixels to sRGB, in which the models see everything."""

import io
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageCms

# The code points of ITU-T H.273, which video, HEIF, AVIF and PNG share.
BT2020, DISPLAY_P3 = 9, 12
LINEAR, PQ, HLG = 8, 16, 18

LINEAR_RGB_TO_SRGB = {
    BT2020: np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]),
    DISPLAY_P3: np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]]),
}
BT2020_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
WHITE_NITS = 203  # paper white in HDR (ITU-R BT.2408)
PQ_PEAK_NITS, HLG_PEAK_NITS, HLG_GAMMA = 10_000, 1000, 1.2  # ITU-R BT.2100
KNEE = 0.85  # of white; brighter light is compressed into the range that is left
LEVELS = 1 << 16
ROWS_AT_ONCE = 32  # keeps the floating-point copies small
SRGB_TOLERANCE = 3  # levels by which makers' profiles for sRGB differ


class CodePoints(NamedTuple):
    primaries: int
    transfer: int

    @property
    def need_conversion(self) -> bool:
        """BT.601 and BT.709 pass for sRGB, as they do in viewers."""
        return self.primaries in LINEAR_RGB_TO_SRGB or self.transfer in (LINEAR, PQ, HLG)


def from_code_points(pixels: np.ndarray, space: CodePoints) -> np.ndarray:
    """(H, W, 3) uint8 or uint16 RGB to uint8 sRGB.

    FFmpeg's scaler can do this too, but spends seconds on its tables for each file.
    """
    to_light = _light_by_level(space.transfer, np.iinfo(pixels.dtype).max + 1)
    image = np.empty(pixels.shape, np.uint8)
    for top in range(0, len(pixels), ROWS_AT_ONCE):
        rows = slice(top, top + ROWS_AT_ONCE)
        light = to_light.take(pixels[rows])
        if space.transfer == HLG:  # it codes the scene's light, to which a display adds contrast
            light *= cv2.transform(light, BT2020_LUMINANCE)[..., None] ** (HLG_GAMMA - 1)
            light *= HLG_PEAK_NITS / WHITE_NITS
        if space.primaries in LINEAR_RGB_TO_SRGB:
            light = cv2.transform(light, LINEAR_RGB_TO_SRGB[space.primaries])
        if space.transfer in (PQ, HLG):
            light = _highlights_compressed(light)
        image[rows] = _srgb_by_light().take((light.clip(0, 1) * (LEVELS - 1)).astype(np.uint16))
    return image


def from_profile(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An L, RGB or CMYK image as RGB in sRGB. As in viewers, a broken or unfitting ICC profile is ignored."""
    if profile and (transform := _transform_to_srgb(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=8)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None also for sRGB under any name, so that ordinary photos keep their exact pixels and cost nothing."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    colours = np.array(list(product(range(0, 256, 51), repeat=Image.getmodebands(mode))), np.uint8)
    chart = Image.frombytes(mode, (len(colours), 1), colours.tobytes())
    change = cv2.absdiff(np.asarray(transform.apply(chart)), np.asarray(chart.convert("RGB")))
    return transform if change.max() > SRGB_TOLERANCE else None


def _highlights_compressed(light: np.ndarray) -> np.ndarray:
    """All three channels are scaled alike, which keeps the hue of brightly lit skin."""
    peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], KNEE))
    excess = (peak - KNEE) / (1 - KNEE)
    shown = KNEE + (1 - KNEE) * excess / (1 + excess)
    return light * (shown / peak)[..., None]


@cache
def _light_by_level(transfer: int, levels: int) -> np.ndarray:
    """Linear light, with white at 1; for HLG the scene's light, with its peak at 1."""
    signal = np.linspace(0, 1, levels)
    if transfer == PQ:  # BT.2100, Table 4
        power = signal ** (1 / 78.84375)
        share = (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (16384 / 2610)
        light = share * PQ_PEAK_NITS / WHITE_NITS
    elif transfer == HLG:  # BT.2100, Table 5
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, bright)
    elif transfer == LINEAR:
        light = signal
    else:
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


@cache
def _srgb_by_light() -> np.ndarray:
    light = np.linspace(0, 1, LEVELS)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.round(255 * signal).astype(np.uint8)
