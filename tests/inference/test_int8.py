"""int8 on every CPU. Those without VNNI add pairs of products in 16 bits, which large weights saturate."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from datamodules.onnx_sessions import open_session
from lightning_app.export import quantisation
from lightning_app.export.quantisation import write_int8
from lightning_app.inference.model_folder import INT8_FILE
from tests.inference.exports import CPU_CHOICES

VERSION_1_LEVELS = 127
WIDTH = 48
# What makes each library take this CPU for one without VNNI.
WITHOUT_VNNI = {
    "onnxruntime": ["valgrind", "--quiet", "--tool=none"],
    "openvino": ["env", "ONEDNN_MAX_CPU_ISA=AVX512_CORE"],
}
OUTPUTS_FOR_ONES = """
import sys
from importlib import import_module
from types import SimpleNamespace
import numpy as np
module, *paths = sys.argv[1:]
for path in paths:
    model = SimpleNamespace(file=lambda _: path, about=SimpleNamespace(image_size=4, batch=None))
    network = import_module(f"lightning_app.inference.{module}").load(model, None, "int8")
    print(network(np.ones((1, 4, 4, 3), np.float32)).min())
"""


def quantised_layers(path, first, second, inputs):
    """`inputs @ first @ second`, of which the second product is quantised."""
    nodes = [
        helper.make_node("MatMul", ["x", "first"], ["h"]),
        helper.make_node("MatMul", ["h", "second"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in "xy")
    weights = [numpy_helper.from_array(first, "first"), numpy_helper.from_array(second, "second")]
    graph = helper.make_graph(nodes, "two layers", [x], [y], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10), path)
    write_int8(path, inputs, path)
    return path


def test_int8_survives_one_huge_channel(tmp_path):
    rng = np.random.default_rng(0)
    sizes = np.array([300] + [1] * 15, np.float32)
    first, second = np.diag(sizes), (rng.normal(size=(16, 4)) / sizes[:, None]).astype(np.float32)
    inputs = rng.normal(size=(20, 5, 16)).astype(np.float32)
    path = quantised_layers(tmp_path / "int8.onnx", first, second, inputs)
    assert "second" not in [tensor.name for tensor in onnx.load(path).graph.initializer]
    [outputs], exact = open_session(path).run(None, {"x": inputs}), inputs @ first @ second
    assert 0 < (outputs - exact).std() < 0.03 * exact.std()


@pytest.mark.parametrize("task", ["fas", "fr"])
def test_any_two_products_of_an_export_fit_in_16_bits(request, task):
    graph = onnx.load(request.getfixturevalue(f"{task}_model") / INT8_FILE).graph
    weights = [numpy_helper.to_array(t) for t in graph.initializer if t.data_type == onnx.TensorProto.INT8]
    largest = max(np.abs(levels.astype(int)).max() for levels in weights)
    assert 0 < 2 * np.iinfo(np.uint8).max * largest <= np.iinfo(np.int16).max


@pytest.mark.parametrize(
    ("name", "module"),
    [pytest.param("onnxruntime", "onnx_runtime", marks=pytest.mark.slow), ("openvino", "openvino_runtime")],
)
def test_the_largest_operands_are_right_without_vnni_in_old_and_new_files(
    tmp_path, monkeypatch, name, module
):
    prefix = WITHOUT_VNNI[name]
    if (name, "int8") not in CPU_CHOICES or not shutil.which(prefix[0]):
        pytest.skip(f"needs {name} and {prefix[0]}")
    ones = [np.ones(shape, np.float32) for shape in [(3, WIDTH), (WIDTH, WIDTH), (1, 4, 4, 3)]]
    new = quantised_layers(tmp_path / "new.onnx", *ones)
    monkeypatch.setattr(quantisation, "INT8_WEIGHT_LEVELS", VERSION_1_LEVELS)
    old = quantised_layers(tmp_path / "old.onnx", *ones)
    printed = subprocess.check_output(
        [*prefix, sys.executable, "-c", OUTPUTS_FOR_ONES, module, new, old],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        cwd=Path(__file__).parents[2],
    )
    assert list(map(float, printed.split())) == pytest.approx([3 * WIDTH] * 2, rel=0.01)
