import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper
from scipy.special import logsumexp

from lightning_app.inference.model_folder import open_model
from lightning_app.inference.runtimes import Runtime
from tests import other_makers, tiny
from tests.inference.exports import CPU_CHOICES, description
from tests.inference.graphs import FACES, MINUS_1_TO_1, SIDE, add_output, graph, linear, saved, unit
from tests.released.stored import RELEASED

GRAPH_RUNTIMES = sorted({name for name, _ in CPU_CHOICES} - {"torch"})
SCALED = FACES / 127.5 - 1
LIVENESS = [*MINUS_1_TO_1, "--margin", 0.2]


@pytest.fixture
def run_import(livefair, tmp_path):
    return lambda model, *options: livefair(
        "import", saved(model, tmp_path), "--out", tmp_path / "model", *options
    )


@pytest.fixture
def assert_gives(run_import, tmp_path):
    def check(model, options, expected, faces=FACES):
        outcome = run_import(model, *options)
        assert outcome.status == 0, outcome.err
        for name in GRAPH_RUNTIMES:
            found = Runtime(open_model(tmp_path / "model"), name, "32")(faces)
            np.testing.assert_allclose(found, expected, atol=2e-4)
        return description(tmp_path / "model")

    return check


@pytest.mark.parametrize(
    ("declared", "rows", "kept"),
    [("N", 0, None), (1, 0, None), (4, 0, None), (1, 1, 1), (3, 3, 3), ("N", 1, 1)],
)
def test_any_batch_works_whatever_the_graph_fixes(assert_gives, declared, rows, kept):
    model = graph(shape=(declared, 3, SIDE, SIDE), rows=rows)
    about = assert_gives(model, MINUS_1_TO_1, unit(linear(SCALED, 16)))
    assert (about["task"], about["batch"], about["threshold"]) == ("recognition", kept, None)


def test_channels_last_in_bgr_with_a_mean_for_each(assert_gives):
    options = ["--colour", "BGR", "--mean", 104, 117, 123, "--std", 60]
    expected = unit(linear((FACES[..., ::-1] - np.array([104, 117, 123])) / 60, 16, channels_first=False))
    assert_gives(graph(shape=(1, SIDE, SIDE, 3), opset=20), options, expected)


def test_what_the_graph_shows_is_not_asked_for(assert_gives):
    model = add_output(graph(first=("Sub", 127.5), opset=9), "ReduceL2", "norm", axes=[1])
    stale = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("weights", "gone")]
    model.graph.input.extend(stale)
    assert_gives(model, [], unit(linear(FACES - 127.5, 16)))


def test_an_open_size_and_a_narrow_input(assert_gives):
    assert_gives(
        graph(shape=("N", 3, "H", "W")), ["--size", SIDE, "--std", 255], unit(linear(FACES / 255, 16))
    )
    assert_gives(graph(shape=(1, 3, SIDE, SIDE - 4)), MINUS_1_TO_1, unit(linear(SCALED[:, :, 2:-2], 16)))


@pytest.mark.parametrize(("last", "opset"), [(None, 11), (None, 18), ("Softmax", 13), ("LogSoftmax", 13)])
def test_logits_and_probabilities_give_the_same_log_odds(assert_gives, last, opset):
    logits = linear(SCALED, 3)
    expected = logits[:, 1] - logsumexp(logits[:, [0, 2]], axis=1)
    about = assert_gives(graph(3, last=last, opset=opset), [*LIVENESS, "--live", 1], expected)
    assert (about["task"], about["crop"]["margin"]) == ("liveness", 0.2)


@pytest.mark.parametrize(("last", "end", "sign"), [(None, "high", 1), ("Sigmoid", "low", -1)])
def test_a_lone_score(assert_gives, last, end, sign):
    assert_gives(graph(1, last=last), [*LIVENESS, "--live", end], sign * linear(SCALED, 1)[:, 0])


def test_one_of_several_outputs_is_chosen(assert_gives):
    model = add_output(graph(), "Neg", "negated")
    assert_gives(model, [*MINUS_1_TO_1, "--output", "negated"], -unit(linear(SCALED, 16)))


def with_external_constant():
    model = graph()
    tensor = TensorProto(name="t", data_type=TensorProto.FLOAT, dims=[1], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="theirs.onnx")
    return in_a_branch(model, helper.make_node("Constant", [], ["inner"], value=tensor))


def in_a_branch(model, node):
    branch = helper.make_graph([node], "branch", [], [helper.make_empty_tensor_value_info("inner")])
    model.graph.node.append(
        helper.make_node("If", ["constant"], ["x"], then_branch=branch, else_branch=branch)
    )
    return model


def with_function(operator, domain=""):
    model = graph(last="Last")
    model.graph.node[-1].domain = "local"
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("local", 1), helper.make_opsetid("vendor", 1)]
    body = [helper.make_node(operator, ["x"], ["y"], domain=domain)]
    model.functions.append(helper.make_function("local", "Last", ["x"], ["y"], body, opsets))
    model.opset_import.extend(opsets[1:])
    return model


def test_functions_of_standard_operators_are_expanded(assert_gives):
    assert_gives(with_function("Neg"), MINUS_1_TO_1, -unit(linear(SCALED, 16)))


REFUSALS = [
    (with_external_constant(), MINUS_1_TO_1, "weights in other files"),
    (graph(last="ATen"), MINUS_1_TO_1, "custom operator 'ATen'"),
    (in_a_branch(graph(), helper.make_node("Relu", [], ["inner"], domain="vendor")), [], "'vendor.Relu'"),
    (with_function("Run", "vendor"), MINUS_1_TO_1, "'vendor.Run'"),
    (with_function("Last", "local"), MINUS_1_TO_1, "cannot be expanded"),
    (graph(last="Loop"), MINUS_1_TO_1, "without end"),
    (onnx.ModelProto(), [], "neither ONNX nor"),
    (graph(shape=(1, 1, SIDE, SIDE)), MINUS_1_TO_1, "colour images"),
    (graph(), [], "--mean 127.5"),
    (graph(), ["--mean", 0.5, "--std", 0.5], "Multiply these by 255"),
    (graph(), ["--mean", 1, 2], "one for each"),
    (graph(), ["--std", 0], "above 0"),
    (graph(first=("Div", 255)), MINUS_1_TO_1, "itself"),
    (graph(), [*MINUS_1_TO_1, "--size", 64], "takes 32 x 32"),
    (graph(shape=(1, 3, "H", "W")), MINUS_1_TO_1, "with --size"),
    (graph(shape=(1, 3, "H", "W")), [*MINUS_1_TO_1, "--size", 64], "cannot run"),
    (add_output(graph(), "Neg", "negated"), MINUS_1_TO_1, "Choose one with --output"),
    (graph(2), MINUS_1_TO_1, "--live 0 to 1"),
    (graph(2), [*LIVENESS, "--live", 2], "--live 0 to 1"),
    (graph(1), [*LIVENESS, "--live", 0], "--live high"),
    (graph(2), [*MINUS_1_TO_1, "--live", 0], "--margin"),
    (graph(last="Sqrt"), MINUS_1_TO_1, "not finite"),
    (graph(), ["--mean", 1e7, "--std", 1e7], "hardly vary"),
    (graph(2), ["--std", 0.01, "--margin", 1, "--live", 0], "all 0 or 1"),
    (graph(), ["--file", "other.onnx"], "goes with the name sface"),
]


@pytest.mark.parametrize(("model", "options", "message"), REFUSALS, ids=[row[2] for row in REFUSALS])
def test_refusals_name_the_cause_and_write_nothing(run_import, tmp_path, model, options, message):
    outcome = run_import(model, *options)
    assert outcome.status == 1 and message in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["theirs.onnx"]


def test_faces_that_all_look_alike_get_a_warning(run_import):
    assert "warning" not in run_import(graph(), *MINUS_1_TO_1).err
    assert "different drawn people" in run_import(graph(), "--mean", -1000, "--std", 255).err


def test_an_import_decides_once_it_is_calibrated(livefair, run_import, tmp_path):
    model, face = tmp_path / "model", RELEASED / "faces" / "0.jpg"
    assert "livefair audit" in run_import(graph(), *MINUS_1_TO_1).err
    assert "| theirs.onnx | unknown |" in (model / "README.md").read_text()
    assert "livefair calibrate" in livefair("verify", model, face, face).err
    assert "only a graph" in livefair("verify", model, face, face, "--runtime", "torch").err
    tiny.write_identities(tmp_path / "people")
    assert livefair("calibrate", model, tmp_path / "people", "--fmr", 1).status == 0
    assert json.loads(livefair("verify", model, face, face, "--json").out)["outcome"] == "match"


def test_an_imported_liveness_model_predicts(livefair, run_import, tmp_path):
    assert run_import(graph(2), *LIVENESS, "--live", 0, "--licence", "MIT").status == 0
    assert "| theirs.onnx | MIT |" in (tmp_path / "model" / "README.md").read_text()
    outcome = livefair(
        "predict", tmp_path / "model", RELEASED / "faces" / "0.jpg", "--threshold", 0.5, "--json"
    )
    assert 0 < json.loads(outcome.out)[0]["score"] < 1


@pytest.mark.parametrize("maker", [pytest.param("arcface_torch", marks=pytest.mark.slow), "AdaFace"])
def test_pytorch_weights_embed_as_their_makers_do(livefair, tmp_path, maker):
    network = other_makers.makers_network(maker)
    torch.save({"state_dict": network.state_dict(prefix="model.")}, tmp_path / "theirs.ckpt")
    arguments = ["import", tmp_path / "theirs.ckpt", "--out", tmp_path / "model"]
    assert "is for ONNX files" in livefair(*arguments, "--colour", "bgr").err
    assert livefair(*arguments).status == 0
    pixels = torch.tensor(SCALED).permute(0, 3, 1, 2).float()
    expected = unit(network(pixels.flip(1) if maker == "AdaFace" else pixels).detach().numpy())
    for name in ("torch", "onnxruntime"):
        found = Runtime(open_model(tmp_path / "model"), name, "32")(FACES)
        np.testing.assert_allclose(found, expected, atol=2e-4)


def test_our_own_checkpoint_is_sent_to_export(livefair, tmp_path):
    outcome = livefair("import", RELEASED / "runs/fr/checkpoints/last.ckpt", "--out", tmp_path / "model")
    assert outcome.status == 1 and "livefair export" in outcome.err


@pytest.mark.slow
def test_importing_weights_needs_no_lightning(tmp_path):
    torch.save(other_makers.makers_network("arcface_torch").state_dict(), tmp_path / "theirs.pt")
    code = "import sys, lightning_app.cli as c; sys.exit(c.main(sys.argv[1:]) or 'lightning' in sys.modules)"
    arguments = ["import", tmp_path / "theirs.pt", "--out", tmp_path / "model"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, cwd=Path(__file__).parents[2])
