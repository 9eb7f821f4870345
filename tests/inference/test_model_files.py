"""A model folder uses no file but its own, in either format version."""

import shutil

import pytest
from safetensors.numpy import load_file

from lightning_app.inference.model_folder import open_model
from tests.inference.exports import description
from tests.released.stored import RELEASED

FACE = RELEASED / "faces" / "0.jpg"
RUNTIME_OF = {"model.onnx": "onnxruntime", "weights.safetensors": "torch"}


def released(task, tmp_path):
    return shutil.copytree(RELEASED / "models" / task, tmp_path / task)


def retrain(path):
    """Make it a valid file of the same size with other weights, as another export's is."""
    content = path.read_bytes()
    for tensor in load_file(path.with_name("weights.safetensors")).values():
        if tensor.dtype.kind == "f" and tensor.std() > 0:
            content = content.replace(tensor.tobytes(), (tensor * 1.01).tobytes())
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("model.onnx", ["--runtime", "onnxruntime"]),
        ("model.int8.onnx", ["--precision", "int8"]),
        ("weights.safetensors", ["--runtime", "torch"]),
    ],
)
def test_another_exports_network_is_refused(livefair, fas_copy, name, options):
    retrain(fas_copy / name)
    (fas_copy / ("model.onnx" if name == "weights.safetensors" else "weights.safetensors")).unlink()
    outcome = livefair("predict", fas_copy, FACE, *options)
    assert (outcome.status, outcome.out) == (1, "") and f"{name} is damaged or comes from" in outcome.err


@pytest.mark.parametrize("name", RUNTIME_OF)
@pytest.mark.parametrize(("task", "command"), [("fas", ["predict", FACE]), ("fr", ["verify", FACE, FACE])])
def test_version_1_files_must_agree_with_each_other(livefair, tmp_path, task, command, name):
    model = released(task, tmp_path)
    retrain(model / name)
    outcome = livefair(command[0], model, *command[1:], "--runtime", RUNTIME_OF[name])
    assert outcome.status == 1 and "hold different networks" in outcome.err


def test_calibrating_version_1_records_digests_and_keeps_its_identity(livefair, tmp_path):
    model = released("fas", tmp_path)
    identity = open_model(model).identity
    assert identity != open_model(RELEASED / "models" / "fr").identity
    weights = (model / "weights.safetensors").rename(tmp_path / "weights.safetensors")
    calibrate = ("calibrate", model, RELEASED / "data" / "street", "--apcer", 60, "--runtime", "onnxruntime")
    assert livefair(*calibrate).status == 0
    assert "model.onnx" in description(model)["digests"] and open_model(model).identity == identity
    weights.rename(model / weights.name)
    retrain(model / "model.onnx")
    assert "its digest" in livefair("predict", model, FACE, "--runtime", "onnxruntime").err
