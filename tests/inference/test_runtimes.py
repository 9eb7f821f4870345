import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from lightning_app.export.checks import TOLERANCES, difference
from lightning_app.inference import runtimes
from lightning_app.inference.model_folder import open_model
from lightning_app.inference.runtimes import Runtime
from lightning_app.runs.trained import TrainedRun
from modules.errors import ModelError
from tests import tiny
from tests.inference.exports import CPU_CHOICES, description, edit_description

NEEDS_GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
ON_CUDA = [pytest.param("cuda", precision, marks=NEEDS_GPU) for precision in ("32", "16")]
INT8_TOLERANCE = 0.2
# Refuses the network outright, so that a fault in the product sends nothing either.
OFFLINE_PREDICTION = """
import os, sys
attempts = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request"):
        attempts.append(event)
        raise OSError("offline")
sys.addaudithook(refuse)
from lightning_app.inference.api import LivenessModel
result = LivenessModel(sys.argv[1], runtime=sys.argv[2]).predict(sys.argv[3])
assert result.score is not None, result
assert not attempts and not {"torch", "openvino_telemetry", "huggingface_hub"} & set(sys.modules)
assert sys.argv[2] != "onnxruntime" or os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""


@pytest.mark.parametrize("task", ["fas", "fr"])
@pytest.mark.parametrize(("name", "precision"), [*CPU_CHOICES, *ON_CUDA])
def test_each_runtime_equals_the_checkpoint(request, task, name, precision):
    model = open_model(request.getfixturevalue(f"{task}_model"))
    trained = TrainedRun.find(request.getfixturevalue(f"{task}_run")).model()
    rng = np.random.default_rng(1)
    images = np.stack([tiny.pattern(rng, attack) for attack in ("", "print", "replay", "", "")])
    expected = trained(torch.tensor(images)).detach()
    expected = (expected.logit() if task == "fas" else expected).numpy()
    tolerance = TOLERANCES[model.about.task].get(precision, INT8_TOLERANCE)
    assert difference(expected[1:], expected[:-1]) > tolerance
    assert difference(Runtime(model, name, precision)(images), expected) <= tolerance


@pytest.mark.parametrize(("name", "precision"), ON_CUDA[1:])
def test_a_gpu_is_the_default(fas_model, name, precision):
    runtime = Runtime(open_model(fas_model))
    assert (runtime.name, runtime.precision) == (name, precision)


@pytest.mark.parametrize(
    ("missing", "bfloat16", "expected"),
    [({"cuda", "openvino"}, True, "torch, 16-bit"), ({"cuda", "openvino"}, False, "onnxruntime, 32-bit")],
)
def test_the_default_follows_the_machine(fas_model, monkeypatch, missing, bfloat16, expected):
    monkeypatch.setattr(runtimes, "_is_installed", lambda name: name not in missing)
    monkeypatch.setattr(runtimes, "cpu_has_bfloat16", lambda: bfloat16)
    assert str(Runtime(open_model(fas_model))) == expected
    with pytest.raises(ModelError, match="pip install openvino"):
        Runtime(open_model(fas_model), "openvino")


def test_openvino_keeps_the_order_of_images_run_side_by_side(fas_model, monkeypatch):
    if ("openvino", "32") not in CPU_CHOICES:
        pytest.skip("OpenVINO is not installed")
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    runtime = Runtime(open_model(fas_model), "openvino", "32")
    images = np.random.default_rng(0).integers(0, 256, (9, 32, 32, 3), np.uint8)
    singly = np.concatenate([runtime(image[None]) for image in images])
    np.testing.assert_allclose(runtime(images), singly, atol=1e-5)


def test_16_bits_that_failed_their_check_are_not_the_default(fas_copy, monkeypatch):
    monkeypatch.setattr(runtimes, "cpu_has_bfloat16", lambda: True)
    edit_description(fas_copy, checks=[{"runtime": "torch", "precision": "16", "passed": False}])
    assert Runtime(open_model(fas_copy), "torch").precision == "32"


def test_a_precision_that_is_not_there_is_refused(fas_copy):
    with pytest.raises(ModelError, match="onnxruntime 32"):
        Runtime(open_model(fas_copy), "onnxruntime", "16")
    edit_description(fas_copy, files={})
    with pytest.raises(ModelError, match="--int8"):
        Runtime(open_model(fas_copy), precision="int8")


@pytest.mark.parametrize("name", sorted({name for name, _ in CPU_CHOICES}))
def test_damaged_weights_get_a_message(fas_copy, name):
    for path in (fas_copy / "model.onnx", fas_copy / "weights.safetensors"):
        path.write_bytes(b"\xff" * path.stat().st_size)
    with pytest.raises(ModelError, match="export the model again"):
        Runtime(open_model(fas_copy), name)


@pytest.mark.parametrize("name", sorted({name for name, _ in CPU_CHOICES} - {"torch"}))
def test_with_yunet_nothing_needs_torch_or_the_network(fas_copy, pictures, real_data, name):
    weights = shutil.copyfile(next(real_data.glob("models/*yunet*.onnx")), fas_copy / "yunet.onnx")
    about = description(fas_copy)
    files = about["files"] | {weights.name: weights.stat().st_size}
    edit_description(fas_copy, crop=about["crop"] | {"detector": "yunet"}, files=files)
    environment = {
        k: v for k, v in os.environ.items() if k not in ("LIVEFAIR_YUNET", "ORT_DISABLE_TELEMETRY")
    }
    command = [sys.executable, "-c", OFFLINE_PREDICTION, fas_copy, name, pictures / "face.png"]
    subprocess.run(command, check=True, env=environment, cwd=Path(__file__).parents[2])


DROPPED_THEN_SIGNALLED = """
import gc, signal, sys
from lightning_app.inference.api import LivenessModel
models = [LivenessModel(sys.argv[1], runtime="openvino") for _ in range(2)]
while models:
    del models[0]
    gc.collect()
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""


def test_a_signal_is_handled_after_two_openvino_models_are_dropped(fas_model):
    if ("openvino", "32") not in CPU_CHOICES:
        pytest.skip("needs openvino")
    command = [sys.executable, "-c", DROPPED_THEN_SIGNALLED, fas_model]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True) == "handled\n"
