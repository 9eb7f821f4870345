import io
import os
import struct

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from datamodules import limits
from datamodules.errors import DataError
from datamodules.faces.colour_spaces import CodePoints, from_code_points
from datamodules.faces.images import read_image
from datamodules.faces.media import media_file, read_frames
from tests.faces.media_files import P3, PICTURE, STILL_FORMATS, as_hdr, encoded, error, icc_profile, light_in

SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
WITH_METADATA = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF")


@pytest.mark.parametrize("kind", STILL_FORMATS)
def test_a_picture_reads_alike_under_any_name_and_from_memory(tmp_path, kind):
    media = media_file(tmp_path / "clip.mp4")
    media.path.write_bytes(encoded(PICTURE, kind))
    [from_file], [from_memory] = media.frames(8), read_frames(media.path.read_bytes(), 8)
    assert error(from_file.image) < 4
    assert np.array_equal(from_file.image, from_memory.image)


def test_what_is_neither_picture_nor_video_is_refused_with_its_cause(tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "notes.txt").write_text("These are notes.\n" * 99)
    (tmp_path / "header.jpg").write_bytes(b"\xff\xd8\xff")
    os.mkfifo(tmp_path / "pipe.mp4")
    causes = {
        "empty.jpg": "is empty",
        "notes.txt": "not in a known image format or video format",
        "header.jpg": "header is damaged",
        "pipe.mp4": "not a regular file",
        "absent.png": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(DataError, match=cause):
            media_file(tmp_path / name).frames(1)


def test_bytes_past_the_limit_are_refused():
    with pytest.raises(DataError, match="over the limit of 256 MiB"):
        read_frames(bytes(limits.MAX_UPLOAD_BYTES + 1), 1)


@pytest.mark.parametrize("kind", WITH_METADATA)
def test_all_eight_orientations_are_applied_once(kind):
    """HEIF and AVIF are written with their own rotation and mirror boxes."""
    for tag in range(1, 9):
        stored = Image.fromarray(PICTURE)
        stored.getexif()[Image.ExifTags.Base.Orientation] = tag
        content = encoded(PICTURE, kind, exif=stored.getexif().tobytes())
        assert error(read_image(content), np.asarray(ImageOps.exif_transpose(stored))) < 3, tag


@pytest.mark.parametrize(
    "field", [(0x011A, 2, 3, b"72\0\0"), (0x8769, 4, 1, b"\xff" * 4), (0x0110, 3, 2, b"1234")]
)
def test_an_odd_exif_field_does_not_hide_the_orientation(field):
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHII", 8, 2, 0x0112, 3, 1, 6) + struct.pack("<HHI4s4x", *field)
    assert error(read_image(encoded(np.rot90(PICTURE), "JPEG", exif=exif))) < 3


def test_exif_that_cannot_be_parsed_is_ignored():
    assert error(read_image(encoded(PICTURE, "PNG", exif=b"Exif\0\0nonsense"))) == 0


@pytest.mark.parametrize("kind", WITH_METADATA)
def test_a_colour_profile_is_applied(kind):
    stored = np.round(255 * light_in(P3, PICTURE) ** (1 / 1.8)).astype(np.uint8)
    assert error(stored) > 10
    assert error(read_image(encoded(stored, kind, icc_profile=icc_profile(P3, 1.8)))) < 3


@pytest.mark.parametrize(
    ("mode", "profile"),
    [
        ("RGB", SRGB_PROFILE),
        ("RGB", SRGB_PROFILE[:200]),
        ("RGB", b"nonsense"),
        ("CMYK", icc_profile(P3, 1.8)),
    ],
    ids=["srgb", "cut", "nonsense", "unfitting"],
)
def test_srgb_and_unusable_profiles_change_no_pixel(mode, profile):
    content = encoded(Image.fromarray(PICTURE).convert(mode), "JPEG", icc_profile=profile)
    assert np.array_equal(read_image(content), Image.open(io.BytesIO(content)).convert("RGB"))
    assert error(read_image(content)) < 3


@pytest.mark.parametrize("transfer", [16, 18])
@pytest.mark.parametrize("kind", ["HEIF", "AVIF", "PNG"])
def test_an_hdr_still_is_shown_as_its_standard_original(kind, transfer):
    deep, file = as_hdr(PICTURE, transfer), io.BytesIO()
    shallow = (deep >> 8).astype(np.uint8)
    if kind == "HEIF":
        tags = {"color_primaries": 9, "transfer_characteristics": transfer, "matrix_coefficients": 9}
        pillow_heif.encode("RGB;16", (80, 64), deep.tobytes(), file, quality=95, **tags)
        content = file.getvalue()
    elif kind == "AVIF":
        content = encoded(shallow, kind).replace(b"nclx\0\1\0\x0d", b"nclx\0\x09\0" + bytes([transfer]))
    else:
        chunks = PngImagePlugin.PngInfo()
        chunks.add(b"cICP", bytes([9, transfer, 0, 1]))
        content = encoded(shallow, kind, pnginfo=chunks)
    assert error(shallow) > 10
    assert error(read_image(content)) < 4


def test_light_above_white_keeps_its_order_and_hue():
    brighter = as_hdr(np.array([[[255, 190, 160]]]) * np.array([1, 1.3, 2])[:, None, None], 16)
    shown = from_code_points(brighter, CodePoints(9, 16))[:, 0].astype(float)
    assert (np.diff(shown[:, 0]) > 0).all()
    np.testing.assert_allclose(shown[:, 1] / shown[:, 0], 190 / 255, atol=0.02)


@pytest.mark.parametrize(("kind", "scale"), [("PNG", 257), ("TIFF", 257), ("PPM", 257), ("TIFF", 1 / 255)])
def test_deep_grey_is_scaled_not_clipped(kind, scale):
    grey = PICTURE[..., 0]
    deep = (grey.astype(float) * scale).astype(np.uint16 if scale > 1 else np.float32)
    assert np.array_equal(read_image(encoded(deep, kind)), np.dstack([grey] * 3))


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF", "AVIF", "HEIF", "JPEG2000"])
def test_what_is_transparent_shows_white(kind):
    opacity = np.broadcast_to(np.repeat(np.uint8([0, 128, 255, 255]), 16)[:, None, None], (64, 80, 1))
    expected = PICTURE * (opacity / 255) + (255 - opacity)
    assert error(read_image(encoded(np.dstack([PICTURE, opacity]), kind)), expected) < 3


@pytest.mark.parametrize(("kind", "mode"), [("PNG", "P"), ("GIF", "P"), ("PNG", "L"), ("PNG", "I;16")])
def test_a_transparent_colour_shows_white(kind, mode):
    image = Image.fromarray(np.uint8([[0, 1]])).convert(mode)
    [[hidden, shown]] = read_image(encoded(image, kind, transparency=0))
    assert (hidden == 255).all() and (shown <= 1).all()


def test_an_opaque_alpha_channel_changes_no_pixel():
    assert error(read_image(encoded(cv2.cvtColor(PICTURE, cv2.COLOR_RGB2RGBA), "PNG"))) == 0


@pytest.mark.parametrize("options", [{"subsampling": 0}, {"subsampling": 1}, {"progressive": True}])
def test_a_plain_jpeg_has_pillows_pixels(tmp_path, options):
    noise = np.random.default_rng(0).integers(0, 256, (37, 51, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "plain.jpg", **options)
    assert np.array_equal(read_image(tmp_path / "plain.jpg"), Image.open(tmp_path / "plain.jpg"))
