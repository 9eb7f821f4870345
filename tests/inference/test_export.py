import json
import shutil
import sys

import onnx
import pytest
import torch
from safetensors.numpy import load_file

from lightning_app.export import network_files
from lightning_app.runs.folder import Run
from lightning_app.runs.trained import TrainedRun
from modules.ldcformer_fas import LDCformerFAS
from modules.metrics.pad import pad_metrics
from modules.pct_fair_fr import PCTFairFR
from tests import tiny
from tests.inference.exports import CPU_CHOICES, contents, description, edit_description
from tests.released.stored import RELEASED


@pytest.fixture(params=["fas", "fr"])
def exported(request):
    return request.getfixturevalue(f"{request.param}_run"), request.getfixturevalue(f"{request.param}_model")


def test_threshold_and_rates_of_stills_are_those_of_test(fr_run, fr_model):
    [(name, tested)] = Run(fr_run).results.test_sets.items()
    about = description(fr_model)
    assert about["threshold"] == pytest.approx(tested["threshold"], abs=1e-4)
    assert about["threshold_source"] == tested["threshold_source"]
    [row] = [row for row in about["measurements"] if row["role"] == "test"]
    assert (row["data"], row["auc"]) == (name, pytest.approx(tested["auc"], abs=0.01))
    assert all(row[rate] == tested[rate] for rate in ("fmr", "fnmr"))


def test_threshold_and_rates_of_videos_follow_most_of_their_frames(fas_run, fas_model):
    trained, about = TrainedRun.find(fas_run), description(fas_model)
    data, network = trained.data(), trained.model()

    def medians(scored):  # of three frames each
        scores = network(scored[list(range(len(scored)))].images).detach().double().reshape(-1, 3)
        return scored.samples[["label", "attack"]].assign(score=scores.median(1).values.numpy())

    expected = pad_metrics(medians(data.test_sets[0]), medians(data.dev_set))
    assert about["threshold"] == pytest.approx(expected["threshold"], abs=1e-4)
    [row] = [row for row in about["measurements"] if row["role"] == "test"]
    assert all(row[rate] == pytest.approx(expected[rate]) for rate in ("auc", "apcer", "bpcer"))


def test_every_runtime_here_was_checked(exported):
    checks = description(exported[1])["checks"]
    assert {(c["runtime"], c["precision"]) for c in checks} >= {c for c in CPU_CHOICES if c[1] != "int8"}
    assert all(check["passed"] for check in checks)


def test_holds_only_what_inference_needs(exported):
    names = " ".join(load_file(exported[1] / "weights.safetensors"))
    assert not [w for w in ("auxiliary", "estimators", "descriptor", "centres", "race_head") if w in names]
    graph = onnx.load(exported[1] / "model.onnx").graph
    [images], [_] = graph.input, graph.output
    assert images.type.tensor_type.elem_type == onnx.TensorProto.UINT8
    assert [d.dim_param or d.dim_value for d in images.type.tensor_type.shape.dim] == ["batch", 32, 32, 3]


def test_names_no_path_and_no_subject(exported, tiny_root):
    private = [str(tiny_root.parent), sys.prefix, "site-packages", "modules/networks", '"p17"', '"p12"']
    for name, content in contents(exported[1]).items():
        assert not [text for text in private if text.encode() in content], name


def test_timm_arguments_that_name_files_are_dropped():
    arguments = {"backbone": "b", "ldc_blocks": 1, "operator": "ldc", "auxiliary_weights": "/a.ckpt"}
    kept = LDCformerFAS.architecture(arguments | {"backbone_args": {"depth": 2, "checkpoint_path": "/b.pt"}})
    assert kept == arguments | {"auxiliary_weights": None, "backbone_args": {"depth": 2}}


def test_card_gives_rates_data_and_the_change_under_int8(fas_model):
    card = (fas_model / "README.md").read_text()
    expected = ["APCER", f"{description(fas_model)['threshold']:.6g}", "Licence terms", r"casia\_fasd"]
    assert all(text in card for text in [*expected, "Trained on synthetic data", "int8 moves scores"])


def test_a_graph_that_differs_fails_and_keeps_the_earlier_export(
    livefair, fas_run, fas_model, fas_copy, monkeypatch
):
    def write_wrong_graph(network, image_size, path):
        model = onnx.load(fas_model / "model.onnx")
        [bias] = [tensor for tensor in model.graph.initializer if tensor.name == "classifier.bias"]
        shifted = onnx.numpy_helper.to_array(bias) + torch.tensor([0, 0.01]).numpy()
        bias.CopyFrom(onnx.numpy_helper.from_array(shifted, bias.name))
        onnx.save(model, path)

    monkeypatch.setattr(network_files, "write_onnx", write_wrong_graph)
    outcome = livefair("export", fas_run, "--out", fas_copy)
    assert outcome.status == 1 and "differs from the checkpoint by 0.01" in outcome.err
    assert contents(fas_copy) == contents(fas_model)
    assert list(fas_copy.parent.iterdir()) == [fas_copy]


def test_other_files_are_never_replaced(livefair, fas_run, fas_copy, tmp_path):
    (fas_copy / "notes.txt").write_text("mine")
    foreign = tmp_path / "foreign"
    foreign.mkdir()
    (foreign / "model.json").write_text('{"format_version": 1}')
    for folder in (fas_copy, foreign):
        before = contents(folder)
        outcome = livefair("export", fas_run, "--out", folder)
        assert outcome.status == 1 and "no part of an export" in outcome.err
        assert contents(folder) == before
    assert livefair("export", fas_run, "--out", fas_copy / "notes.txt").status == 1


def test_a_bare_checkpoint_with_moved_data_replaces_an_export(
    livefair, fas_run, fas_model, fas_copy, tiny_root, tmp_path, reused_graphs
):
    checkpoint = shutil.copy(Run(fas_run).checkpoint, tmp_path / "weights.ckpt")
    missing = livefair("export", checkpoint, "--out", fas_copy, "--root", tmp_path / "moved")
    assert missing.status == 1 and "--root" in missing.err
    root = shutil.copytree(tiny_root, tmp_path / "moved")
    about = json.loads(livefair("export", checkpoint, "--out", fas_copy, "--root", root, "--json").out)
    assert about["threshold"] == description(fas_model)["threshold"]
    assert not (fas_copy / "model.int8.onnx").exists()


def test_a_threshold_picked_on_the_target_is_not_shipped(
    livefair, fas_run, pictures, tmp_path, reused_graphs
):
    content = torch.load(Run(fas_run).checkpoint, weights_only=True)
    content["livefair"]["selected_on"] = "target"
    content["livefair"]["config"]["data"]["init_args"] |= {"select_on": "target", "score_by": "frame"}
    torch.save(content, tmp_path / "published.ckpt")
    model = tmp_path / "model"
    assert livefair("export", tmp_path / "published.ckpt", "--out", model).status == 0
    about = description(model)
    assert about["threshold"] is None
    assert [(row["role"], row["threshold"]) for row in about["measurements"]] == [("target", None)]
    refused = livefair("predict", model, pictures / "face.png", "--json")
    assert (refused.status, refused.out) == (1, "") and "livefair calibrate" in refused.err

    tiny.write_liveness(tmp_path / "others")
    assert livefair("calibrate", model, tmp_path / "others", "--apcer", 50).status == 0
    assert livefair("predict", model, pictures / "face.png").status == 0


def test_no_threshold_looser_than_one_percent_is_shipped(livefair, fr_model, pictures, tmp_path):
    assert "FMR 1%" in description(fr_model)["threshold_source"]
    model, pair = tmp_path / "model", [pictures / "face.png"] * 2
    outcome = livefair("export", RELEASED / "runs" / "fr", "--root", RELEASED / "data", "--out", model)
    assert outcome.status == 0 and "at least 300 impostor pairs, and there are 192" in outcome.out
    assert description(model)["threshold"] is None
    refused = livefair("verify", model, *pair)
    assert refused.status == 1 and "livefair calibrate" in refused.err


def test_a_card_names_the_pretrained_weights_licence(livefair, fas_run, fas_model, tmp_path, reused_graphs):
    assert "trained from scratch" in (fas_model / "README.md").read_text()
    content = torch.load(Run(fas_run).checkpoint, weights_only=True)
    content["livefair"]["config"]["model"]["init_args"]["pretrained"] = True
    torch.save(content, tmp_path / "pretrained.ckpt")
    assert livefair("export", tmp_path / "pretrained.ckpt", "--out", tmp_path / "model").status == 0
    assert "| apache-2.0 |" in (tmp_path / "model" / "README.md").read_text()
    assert list(PCTFairFR.pretrained_licences({"initial_weights": "/a.pt"}).values()) == [None]


def test_a_liveness_model_keeps_its_detector(livefair, fas_run, tmp_path):
    outcome = livefair("export", fas_run, "--out", tmp_path / "model", "--detector", "yunet")
    assert outcome.status == 1 and "train again" in outcome.err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99}, "Upgrade livefair"),
        ({"format": "other"}, "not an exported model"),
        ({"threshold": float("nan")}, "unusable threshold"),
        ({"threshold": "0.5"}, "unusable threshold"),
        ({"frames": 0}, "unusable sizes"),
        ({"crop": None}, "is damaged"),
        ({"files": {}}, "missing or incomplete"),
    ],
)
def test_a_damaged_description_gets_a_message(livefair, fas_copy, pictures, changes, message):
    edit_description(fas_copy, **changes)
    outcome = livefair("predict", fas_copy, pictures / "face.png")
    assert outcome.status == 1 and message in outcome.err


@pytest.mark.parametrize("config", ["fas_deploy.yaml", "fas_realtime.yaml"])
def test_shipping_configs_train_on_everything_but_the_dev_subjects(livefair, tiny_root, tmp_path, config):
    small = tmp_path / "small.yaml"
    small.write_text(tiny.CONFIGS["fas"].read_text().replace("fas_ocim.yaml", config))
    fit = ["fit", "--config", small, "--data.root", tiny_root, "--runs", tmp_path, "--name", "run"]
    assert livefair(*fit, "--trainer.max_epochs", 1).status == 0
    run = TrainedRun.find(tmp_path / "run")
    trained, data = run.checkpoint.about.training_subjects, run.data()
    assert set(trained) == set(tiny.OCIM) and not data.names_test_sets
    held_out = set(data.dev_set.samples["subject"])
    assert held_out and not held_out & {f"{name}/{s}" for name, subjects in trained.items() for s in subjects}


@pytest.mark.slow
def test_the_realtime_config_exports_without_a_test(livefair, tiny_root, tmp_path, pictures):
    fit = [
        "fit",
        "--config",
        "fas_realtime.yaml",
        "--data.root",
        tiny_root,
        "--runs",
        tmp_path,
        "--name",
        "run",
    ]
    small = ["--model.pretrained", "false", "--data.image_size", 32, "--trainer.max_steps", 2]
    assert livefair(*fit, *small, "--trainer.accelerator", "cpu").status == 0
    assert livefair("export", "run", "--runs", tmp_path, "--out", tmp_path / "model").status == 0
    about = description(tmp_path / "model")
    assert about["architecture"]["backbone"].startswith("vit_tiny")
    assert [row["role"] for row in about["measurements"]] == ["dev"]
    assert livefair("predict", tmp_path / "model", pictures / "face.png").out.startswith(("live", "attack"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "overrides"),
    [
        ("fas", ["--model.operator", "sobel"]),
        ("fas", ["--model.operator", "c_cdc"]),
        ("fas", ["--model.backbone", "vit_small_patch14_reg4_dinov2"]),
        ("fas", ["--model.backbone", "resnet10t", "--model.backbone_args", "null", "--model.ldc_blocks", 0]),
        ("fr", ["--model.method", "mtl", "--data.train", "[ROOT/people]", "--data.test", "null"]),
    ],
)
def test_other_networks_export(livefair, tiny_root, tmp_path, task, overrides):
    overrides = [str(word).replace("ROOT", str(tiny_root)) for word in overrides]
    assert livefair(*tiny.fit_arguments(task, tiny_root, tmp_path / "run", *overrides)).status == 0
    outcome = livefair("export", tmp_path / "run", "--out", tmp_path / "model", "--int8", "--json")
    assert outcome.status == 0, outcome.err
    assert json.loads(outcome.out)["measurements"][1]["change"]["largest_score_difference"] < 0.1
    assert not any(str(tiny_root).encode() in content for content in contents(tmp_path / "model").values())
