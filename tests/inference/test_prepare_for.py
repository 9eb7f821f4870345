import pytest

from datamodules.demo.faces import draw_face
from datamodules.demo.writing import write_photo
from datamodules.faces.crop_settings import CropSettings
from datamodules.store import Store
from tests import tiny


@pytest.fixture
def prepare(livefair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photo(tmp_path / "source" / "live" / "ann" / "0.png", draw_face(0))
    return lambda *options: livefair("prepare", "liveness_folder", "source", "--workers", 1, *options)


def crop_in(folder):
    return Store(folder / "data" / "liveness_folder").crop


@pytest.mark.parametrize(
    ("config", "options", "size", "margin"),
    [
        ("base: fas_own.yaml", ["--margin", 1.4], 336, 1.4),
        ("base: fas_own.yaml\ndata.crop_margin: 1\ndata: {init_args: {crop_size: 64}}", [], 64, 1),
        ("base: fas_ocim.yaml", ["--size", 48], 48, 0.2),
    ],
)
def test_a_config_gives_the_crop_that_it_states(prepare, tmp_path, config, options, size, margin):
    (tmp_path / "mine.yaml").write_text(config)
    assert prepare("--for", "mine.yaml", *options).status == 0
    assert crop_in(tmp_path) == CropSettings("box", size, margin)


def test_a_model_gives_its_crop(prepare, tmp_path, fas_model):
    assert prepare("--for", fas_model).status == 0
    assert crop_in(tmp_path) == tiny.BOX


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        ("base: fas_own.yaml", ["--size", 224], "--size follows from mine.yaml, which gives 336"),
        ("base: fas_own_small.yaml", ["--detector", "mtcnn"], "which gives yunet"),
        ("base: fr_balancedface.yaml", [], "needs recognition data"),
        ("base: fas_own.yaml\ndata.crop_size: wide", [], "crop_size is 'wide'"),
        ("base: fas_own.yaml\ndata.crop_margin: 9", [], "must be from 0 to 3"),
        ("trainer: {max_steps: 1}", [], "configures no data"),
    ],
)
def test_a_crop_that_cannot_be_followed_is_refused(prepare, tmp_path, config, options, message):
    (tmp_path / "mine.yaml").write_text(config)
    outcome = prepare("--for", "mine.yaml", *options)
    assert outcome.status == 1 and message in outcome.err
    assert not (tmp_path / "data").exists()
