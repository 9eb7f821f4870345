import json

import h5py
import numpy as np
import pytest

from datamodules.demo.faces import draw_face
from datamodules.errors import DataError
from datamodules.sources.hdf5_video import Hdf5Video
from datamodules.store import Store


def write_recording(path, frames, **arrays):
    with h5py.File(path, "w") as file:
        file.update({"Color_Data": np.transpose(frames, (0, 3, 1, 2)), **arrays})
    return Hdf5Video(path)


def test_frames_come_back_as_they_went_in(tmp_path):
    frames = np.random.default_rng(0).integers(0, 256, (10, 6, 8, 3), dtype=np.uint8)
    video = write_recording(tmp_path / "a.hdf5", frames, Eye_Pos=[[2, 3, 4, 3], [0, 0, 0, 0]])
    decoded = video.frames(2)
    assert [frame.number for frame in decoded] == [2, 7]
    assert np.array_equal([frame.image for frame in decoded], frames[[2, 7]])
    assert [video.centre(frame, 8, 6) for frame in (0, 1, 9)] == [(3, 3), None, None]


@pytest.mark.parametrize("fault", ["absent", "float", "link", "external", "huge", "cut"])
def test_an_unusable_file_gives_the_cause(tmp_path, fault):
    other = write_recording(tmp_path / "other.hdf5", np.zeros((2, 4, 4, 3), np.uint8)).path
    path = tmp_path / "a.hdf5"
    with h5py.File(path, "w") as file:
        if fault == "float":
            file["Color_Data"] = np.zeros((2, 3, 4, 4))
        elif fault == "link":
            file["Color_Data"] = h5py.ExternalLink(str(other), "Color_Data")
        elif fault == "external":
            file.create_dataset("Color_Data", (2, 3, 4, 4), np.uint8, external=[(str(other), 0, 96)])
        elif fault == "huge":
            file.create_dataset("Color_Data", (1, 3, 50_000, 50_000), np.uint8, chunks=True)
    if fault == "cut":
        path.write_bytes(other.read_bytes()[:-50])
    with pytest.raises(DataError, match="over the limit" if fault == "huge" else "unreadable HDF5 file"):
        Hdf5Video(path).frames(1)


def test_prepare_crops_the_annotated_face_rather_than_the_largest(livefair, tmp_path):
    scene = np.full((192, 320, 3), 128, np.uint8)
    scene[:, :192], scene[:128, 192:] = draw_face(0), draw_face(1, size=128)
    (source := tmp_path / "Data").mkdir()
    write_recording(source / "01_01_01.hdf5", [scene], Eye_Pos=[[240, 60, 270, 60]])
    write_recording(source / "01_01_02.hdf5", [scene], Eye_Pos=[[75, 90, 115, 90]])
    write_recording(source / "01_01_03.hdf5", [scene])
    (source / "01_03_01.hdf5").write_text("not HDF5")
    summary = json.loads(
        livefair("prepare", "3dmad", source, "--root", tmp_path, "--workers", 1, "--json").out
    )
    assert [problem["path"] for problem in summary["problems"]] == ["01_03_01"]
    small, large, unannotated = (Store(tmp_path / "3dmad").image(crop, 32) for crop in range(3))
    assert np.array_equal(large, unannotated)
    assert not np.array_equal(small, large)
