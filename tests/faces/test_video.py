import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.errors import DataError
from datamodules.faces.media import evenly_spaced
from datamodules.faces.video import every_frame, sample_frames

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
}


def write_clip(folder, name, frames=50):
    codec, pixels, options = ENCODINGS[name]
    texture = cv2.resize(np.random.default_rng(0).integers(256, size=(12, 40, 3), dtype=np.uint8), (160, 48))
    index_first = {"movflags": "faststart"} if name.endswith((".mp4", ".mov")) else {}
    with av.open(str(folder / name), "w", options=index_first) as container:
        stream = container.add_stream(codec, 25, options, width=64, height=48, pix_fmt=pixels)
        for n in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(texture[:, n : n + 64].copy(), "rgb24")))
        container.mux(stream.encode())
    return folder / name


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


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_truncated_video_is_refused(tmp_path, name):
    path = write_clip(tmp_path, name)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.8)])
    with pytest.raises(DataError, match="truncated"):
        sample_frames(path, 2)


def test_a_playlist_in_disguise_does_not_open_other_files(tmp_path):
    write_clip(tmp_path, "closed.mp4")
    (tmp_path / "list.avi").write_text("ffconcat version 1.0\nfile closed.mp4\n")
    with pytest.raises(DataError, match="unreadable"):
        sample_frames(tmp_path / "list.avi", 2)


def test_a_known_rotation_applies_only_without_a_tag(tmp_path):
    path = write_clip(tmp_path, "closed.mp4")
    assert np.array_equal(sample_frames(path, 1, 180)[0].image, sample_frames(path, 1)[0].image[::-1, ::-1])


@pytest.mark.parametrize("untagged_rotation", [0, 180])
def test_a_rotation_tag_is_applied_once(real_data, untagged_rotation):
    [upright] = sample_frames(real_data / "video/single_face.mp4", 1)
    [tagged] = sample_frames(real_data / "video/single_face_rotated_derived.mp4", 1, untagged_rotation)
    assert np.abs(upright.image.astype(int) - tagged.image).mean() < 5
