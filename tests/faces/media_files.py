"""Small pictures and videos in every format that is read."""

import io
import struct

import av
import cv2
import numpy as np
import pillow_heif
from PIL import Image

pillow_heif.register_heif_opener()

# Smooth, so that codecs keep it, and unlike itself under every turn and mirror.
PICTURE = cv2.resize(np.random.default_rng(0).integers(20, 230, (2, 3, 3), dtype=np.uint8), (80, 64))
STILL_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "PPM", "JPEG2000", "AVIF", "HEIF")
ENCODINGS = {
    "motion_jpeg.avi": ("mjpeg", "yuvj420p", {}),
    "motion_jpeg.mov": ("mjpeg", "yuvj420p", {}),
    "reordered.avi": ("mpeg4", "yuv420p", {"bf": "2", "g": "12"}),
    "reordered_h264.avi": ("libx264", "yuv420p", {"bf": "3", "g": "12"}),
    "closed.mp4": ("libx264", "yuv420p", {"bf": "3", "g": "12"}),
    "open.mp4": (
        "libx264",
        "yuv420p",
        {"x264-params": "open-gop=1:keyint=12:bframes=3:b-adapt=0:scenecut=0"},
    ),
    "one_keyframe.mkv": ("libx264", "yuv420p", {"g": "250"}),
    "browser.webm": ("libvpx", "yuv420p", {}),
    "phone.3gp": ("mpeg4", "yuv420p", {}),
    "camcorder.mts": ("libx264", "yuv420p", {"bf": "3", "g": "12"}),
    "disc.mpg": ("mpeg2video", "yuv420p", {"bf": "2", "g": "12"}),
    "old.flv": ("libx264", "yuv420p", {}),
    "old.wmv": ("wmv2", "yuv420p", {}),
}
# Linear RGB to XYZ, from each standard's primaries and D65.
SRGB = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
BT2020 = np.array([[0.6370, 0.1446, 0.1689], [0.2627, 0.6780, 0.0593], [0, 0.0281, 1.0610]])
P3 = np.array([[0.4866, 0.2657, 0.1982], [0.2290, 0.6917, 0.0793], [0, 0.0451, 1.0439]])
D65_TO_D50 = np.array([[1.0478, 0.0229, -0.0501], [0.0295, 0.9905, -0.0170], [-0.0092, 0.0150, 0.7521]])


def error(image, expected=PICTURE):
    """The mean difference in levels."""
    assert image.shape == expected.shape and image.dtype == np.uint8
    return np.abs(image.astype(int) - expected).mean()


def encoded(image, kind, **options):
    file = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file, kind, **{"quality": 95} if kind != "TIFF" else {}, **options)
    return file.getvalue()


def light_in(primaries, srgb):
    signal = srgb / 255
    light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light @ np.linalg.solve(primaries, SRGB).T


def as_hdr(srgb, transfer):
    """16-bit PQ (16) or HLG (18) with white at 203 cd/m2, by BT.2100's encoding equations."""
    nits = 203 * light_in(BT2020, srgb)
    if transfer == 16:
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * (nits @ BT2020[1] / 1000)[..., None] ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    return np.round(signal * 65535).astype(np.uint16)


def icc_profile(primaries, gamma):
    """The least that makes an RGB profile: three colorants and their curves."""
    tags = {}
    for channel, xyz in zip("rgb", (D65_TO_D50 @ primaries).T, strict=True):
        tags[f"{channel}XYZ"] = struct.pack(">4s4x3i", b"XYZ ", *np.round(xyz * 65536).astype(int))
        tags[f"{channel}TRC"] = struct.pack(">4s4xIH6x", b"curv", 1, round(gamma * 256))
    start = 132 + 12 * len(tags)
    table = b"".join(struct.pack(">4sII", name.encode(), start + 20 * n, 20) for n, name in enumerate(tags))
    header = struct.pack(">I4xI12s12x4s88xI", start + 20 * len(tags), 2 << 24, b"mntrRGB XYZ ", b"acsp", 6)
    return header + table + b"".join(tags.values())


def write_clip(folder, name, frames=50, rate=25):
    codec, pixels, options = ENCODINGS[name]
    texture = cv2.resize(np.random.default_rng(0).integers(256, size=(12, 40, 3), dtype=np.uint8), (160, 48))
    index_first = {"movflags": "faststart"} if name.endswith((".mp4", ".mov")) else {}
    with av.open(str(folder / name), "w", options=index_first) as container:
        stream = container.add_stream(codec, rate, options, width=64, height=48, pix_fmt=pixels)
        for n in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(texture[:, n : n + 64].copy(), "rgb24")))
        container.mux(stream.encode())
    return folder / name


def write_still_clip(path, image, rotation=(0, False), matrix="ITU601", color_range="MPEG", **tags):
    """Three frames of a uint8 image, or in 10 bits of a uint16 one. `tags` are set on the encoder."""
    rgb, yuv = ("rgb48le", "yuv444p10le") if image.dtype == np.uint16 else ("rgb24", "yuv444p")
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), rgb)
    frame = frame.reformat(format=yuv, dst_colorspace=matrix, dst_color_range=color_range, threads=1)
    with av.open(str(path), "w") as container:
        size = {"width": frame.width, "height": frame.height}
        stream = container.add_stream("libx264", 25, {"qp": "0"}, pix_fmt=yuv, **size)
        stream.set_display_rotation(rotation[0], hflip=rotation[1])
        for name, value in {"colorspace": frame.colorspace, "color_range": frame.color_range, **tags}.items():
            setattr(stream.codec_context, name, value)
        for frame.pts in range(3):
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
