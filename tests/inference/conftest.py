import shutil

import numpy as np
import pytest

from datamodules.demo.attacks import presented
from datamodules.demo.faces import draw_face, draw_portrait
from datamodules.demo.writing import write_photo, write_video
from lightning_app.cli import main
from lightning_app.inference.api import LivenessModel, RecognitionModel


def _exported(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / run.name
    assert main(["export", str(run), "--out", str(folder), "--int8"]) == 0
    return folder


@pytest.fixture(scope="session")
def fas_model(fas_run, tmp_path_factory):
    """An export of `fas_run`, with int8. Do not change it: `fas_copy` is for that."""
    return _exported(fas_run, tmp_path_factory)


@pytest.fixture(scope="session")
def fr_model(fr_run, tmp_path_factory):
    return _exported(fr_run, tmp_path_factory)


@pytest.fixture
def fas_copy(fas_model, tmp_path):
    return shutil.copytree(fas_model, tmp_path / "fas_copy")


@pytest.fixture
def fr_copy(fr_model, tmp_path):
    return shutil.copytree(fr_model, tmp_path / "fr_copy")


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Drawn files. `captures` and `people` are laid out for `prepare`."""
    folder = tmp_path_factory.mktemp("pictures")
    rng = np.random.default_rng(0)
    wall = np.full_like(draw_face(0), 128)
    for person, kind in enumerate(("live", "print")):
        frames = [presented(kind, *draw_portrait(person, take), rng) for take in range(11)]
        frames[2] = wall  # one of the eight that are sampled
        write_video(folder / "captures" / kind / str(person) / "clip.mp4", frames, "h264")
        write_photo(folder / "captures" / kind / str(person) / "still.jpg", frames[0])
    for person in range(3):
        for take in range(2):
            write_photo(folder / "people" / f"drawn{person}" / f"{take}.png", draw_face(person, take))
    write_photo(folder / "face.png", draw_face(0))
    write_photo(folder / "other.png", draw_face(1))
    write_photo(folder / "wall.png", wall)
    write_photo(folder / "two.png", np.hstack([draw_face(0), draw_face(1)]))
    (folder / "broken.jpg").write_bytes(b"not a picture")
    return folder


@pytest.fixture
def reused_graphs(fas_model, monkeypatch):
    """For further exports of `fas_run`'s weights: copies the graph instead of tracing it again."""

    def copy(network, image_size, path):
        shutil.copyfile(fas_model / "model.onnx", path)

    monkeypatch.setattr("lightning_app.export.network_files.write_onnx", copy)


@pytest.fixture(scope="session")
def liveness(fas_model):
    return LivenessModel(fas_model, precision="32")


@pytest.fixture(scope="session")
def recognition(fr_model):
    return RecognitionModel(fr_model, precision="32")
