from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import DataError
from datamodules.faces.frames import evenly_spaced
from datamodules.faces.media import media_file, read_frames
from datamodules.faces.video import every_frame, sample_frames
from tests.faces.media_files import ENCODINGS, PICTURE, as_hdr, error, write_clip, write_still_clip


@given(st.integers(1, 500), st.integers(1, 40))
def test_evenly_spaced_frames_are_distinct_and_even(total, count):
    numbers = evenly_spaced(total, count)
    gaps = np.diff(numbers)
    assert len(set(numbers)) == min(total, count)
    assert 0 <= numbers[0] <= numbers[-1] < total
    assert not len(gaps) or gaps.max() - gaps.min() <= 1


@pytest.mark.parametrize("name", ENCODINGS)
def test_sampled_frames_equal_those_of_a_full_decode(tmp_path, name):
    path = write_clip(tmp_path, name)
    with av.open(str(path)) as container:
        decoded = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    for count in (1, 3, 8, 17, 99):
        frames = sample_frames(path, count)
        assert [frame.number for frame in frames] == evenly_spaced(50, count)
        assert all(np.array_equal(image, decoded[number]) for number, image in frames)
    assert sum(1 for _ in every_frame(path)) == 50


@pytest.mark.parametrize("name", [name for name in ENCODINGS if not name.endswith((".mts", ".mpg", ".wmv"))])
def test_a_truncated_video_is_refused(tmp_path, name):
    path = write_clip(tmp_path, name)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.8)])
    with pytest.raises(DataError, match="truncated"):
        sample_frames(path, 2)


def test_a_playlist_in_disguise_does_not_open_other_files(tmp_path):
    write_clip(tmp_path, "closed.mp4")
    (tmp_path / "list.avi").write_text("ffconcat version 1.0\nfile closed.mp4\n")
    with pytest.raises(DataError, match="unreadable"):
        media_file(tmp_path / "list.avi").frames(2)


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_video_reads_alike_under_any_name_and_from_memory(tmp_path, name):
    path = write_clip(tmp_path, name)
    expected = [frame.image for frame in sample_frames(path, 3)]
    for source in (path.read_bytes(), path.rename(tmp_path / "photo.jpg")):
        assert np.array_equal([frame.image for frame in read_frames(source, 3)], expected)


def test_a_transport_stream_may_start_between_keyframes(tmp_path):
    path = write_clip(tmp_path, "camcorder.mts")
    whole = [frame.image for frame in every_frame(path)]
    cut = path.read_bytes()[path.stat().st_size // 3 // 192 * 192 :]
    frames = sample_frames(cut, 4)
    assert len(frames) == 4
    assert all(any(np.array_equal(frame.image, image) for image in whole) for frame in frames)


@pytest.mark.parametrize("name", ["one_keyframe.mkv", "browser.webm", "old.flv", "old.wmv", "closed.mp4"])
@pytest.mark.parametrize("rate", [1, 5])
def test_a_whole_video_at_a_low_rate_is_not_truncated(tmp_path, name, rate):
    assert len(sample_frames(write_clip(tmp_path, name, frames=6, rate=rate), 8)) == 6


@pytest.mark.parametrize("sound", ["libopus", "pcm_s16le"])
def test_a_recording_that_declares_no_duration_is_whole(tmp_path, sound):
    with av.open(str(tmp_path / "blob"), "w", "matroska", {"live": "1"}) as container:
        video = container.add_stream("libvpx", 25, width=64, height=48)
        audio = container.add_stream(sound, 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 3200), np.int16), "s16", "mono")
        silence.sample_rate = 8000
        for noise in np.random.default_rng(0).integers(256, size=(10, 48, 64, 3), dtype=np.uint8):
            container.mux(video.encode(av.VideoFrame.from_ndarray(noise, "rgb24")))
        container.mux([*video.encode(), *audio.encode(silence), *audio.encode()])
    assert len(media_file(tmp_path / "blob").frames(8)) == 8


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_all_eight_display_matrices_are_applied(tmp_path, turns, mirrored):
    stored = np.rot90(PICTURE[:, ::-1] if mirrored else PICTURE, -turns)
    path = write_still_clip(tmp_path / "clip.mov", stored, rotation=(90 * turns, mirrored))
    assert error(sample_frames(path, 1)[0].image) < 3


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mts"])
@pytest.mark.parametrize("width", [48, 96])
def test_pixels_are_made_square_before_the_frame_is_turned(tmp_path, name, width):
    turns = 1 if name == "clip.mp4" else 0
    stored = np.rot90(PICTURE, -turns)
    squeezed = cv2.resize(stored.copy(), (width + 8, len(stored)), interpolation=cv2.INTER_AREA)
    shape = Fraction(stored.shape[1], width + 8)
    path = write_still_clip(tmp_path / name, squeezed, (90 * turns, False), sample_aspect_ratio=shape)
    assert error(sample_frames(path, 1)[0].image) < 3


@pytest.mark.parametrize("color_range", ["MPEG", "JPEG"])
@pytest.mark.parametrize("matrix", ["ITU601", "ITU709", "BT2020"])
def test_the_tagged_matrix_and_range_are_used(tmp_path, matrix, color_range):
    path = write_still_clip(tmp_path / "clip.mp4", PICTURE, matrix=matrix, color_range=color_range)
    assert error(sample_frames(path, 1)[0].image) < 2


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_is_shown_as_its_standard_original(tmp_path, transfer):
    tags = {"matrix": "BT2020", "color_primaries": 9, "color_trc": transfer}
    path = write_still_clip(tmp_path / "clip.mov", as_hdr(PICTURE, transfer), **tags)
    assert error(sample_frames(path, 1)[0].image) < 2


@pytest.mark.parametrize("name", ["matrix_mirror.mov", "hdr_hlg.mov", "hdr_pq.mov", "anamorphic_4_3.mp4"])
def test_real_tagged_clips_show_their_plain_original(real_data, name):
    [plain], [tagged] = (media_file(real_data / "inputs/videos" / one).frames(1) for one in ("ref.mp4", name))
    assert error(tagged.image, plain.image) < 3


def test_a_known_rotation_applies_only_without_a_tag(tmp_path):
    path = write_clip(tmp_path, "closed.mp4")
    assert np.array_equal(sample_frames(path, 1, 180)[0].image, sample_frames(path, 1)[0].image[::-1, ::-1])


@pytest.mark.parametrize("untagged_rotation", [0, 180])
def test_a_rotation_tag_is_applied_once(real_data, untagged_rotation):
    [upright] = sample_frames(real_data / "video/single_face.mp4", 1)
    [tagged] = sample_frames(real_data / "video/single_face_rotated_derived.mp4", 1, untagged_rotation)
    assert np.abs(upright.image.astype(int) - tagged.image).mean() < 5
