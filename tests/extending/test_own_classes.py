import json
import sys

import pytest
import torch

from lightning_app.inference.model_folder import open_model
from lightning_app.inference.runtimes import Runtime
from lightning_app.runs.folder import Run
from modules.errors import ModelError
from tests import tiny
from tests.extending.examples import COMMANDS, write_examples

CONFIDENT = ("--model.class_path", "confident.Confident", "--model.size_weight", 0.1)
ON_A_CPU = ("--trainer.accelerator", "cpu", "--trainer.precision", "32-true")
MIRRORED = """
from modules.ldcformer_fas import LDCformerFAS

class Mirrored(LDCformerFAS):
    def forward(self, images):
        return 1 - super().forward(images)
"""


@pytest.fixture(autouse=True)
def here(tmp_path, tiny_root, monkeypatch):
    write_examples(tmp_path, "small_cnn.py", "small_cnn.yaml", "confident.py")
    (tmp_path / "data").symlink_to(tiny_root)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("small_cnn", "confident", "mirrored"):
        sys.modules.pop(name, None)


def fit_arguments(tmp_path, *more):
    return tiny.fit_arguments("fas", "data", tmp_path / "run", "--trainer.max_epochs", 1, *more)


def test_a_method_in_one_file_goes_from_fit_to_a_model_that_needs_no_code(livefair, tmp_path):
    for line in COMMANDS.splitlines():
        outcome = livefair(*line.split()[1:], *([] if "export" in line else ON_A_CPU))
        assert outcome.status == 0, outcome.err
    assert Run(tmp_path / "runs/small").results.test_sets["oulu_npu"]["auc"] > 95
    assert (tmp_path / "models/small/README.md").read_text().startswith("# SmallCNN")
    reported = livefair("report", "small", "--plugin", "small_cnn.py")
    assert reported.status == 0 and "does not define `features`" in reported.err

    livefair("fit", "--help")  # a command without the plugin
    model = open_model(tmp_path / "models/small")
    assert Runtime(model).name in ("openvino", "onnxruntime")
    with pytest.raises(ModelError, match=r"--plugin small_cnn\.py"):
        Runtime(model, "torch")


def test_a_subclass_is_tested_and_resumed_as_itself_or_not_at_all(livefair, tmp_path):
    (tmp_path / "mirrored.py").write_text(MIRRORED)
    assert livefair(*fit_arguments(tmp_path, "--model.class_path", "mirrored.Mirrored")).status == 0
    del sys.modules["mirrored"]
    run, longer = Run(tmp_path / "run"), ("--trainer.max_epochs", 2)
    lone = ("--ckpt_path", run.last_checkpoint, "--name", "other")
    for command in (
        ["test", "run"],
        ["export", "run", "--out", "m"],
        ["fit", "--resume", "run"],
        ["fit", *lone],
    ):
        outcome = livefair(*command)
        assert outcome.status == 1 and "--plugin mirrored.py" in outcome.err
    assert "mirrored" not in sys.modules
    assert "--plugin mirrored.py" in livefair("test", "run", "--plugin", "confident.py").err

    plugin = ("--plugin", "mirrored.py")
    assert livefair("fit", "--resume", "run", *longer, *plugin).status == 0
    assert run.config["model"]["class_path"] == "mirrored.Mirrored"
    assert livefair("test", "run", *plugin, *ON_A_CPU).status == 0
    best = run.logs().dropna(subset="dev/eer").sort_values(["dev/eer", "dev/log_loss"]).iloc[0]
    assert run.results.dev["log_loss"] == pytest.approx(best["dev/log_loss"], rel=1e-4)
    assert "must stay" in livefair("test", "run", *plugin, "--config", tiny.CONFIGS["fas"]).err


def test_no_setting_in_a_checkpoint_causes_an_import(livefair, fas_run, tmp_path):
    (tmp_path / "trap.py").write_text("open('ran', 'w')\nclass Trap: ...")
    trap = {"class_path": "trap.Trap"}
    content = torch.load(Run(fas_run).last_checkpoint)
    config = content["livefair"]["config"]
    config["trainer"]["callbacks"] = [trap]
    config["model"]["init_args"]["backbone_args"] |= {"act_layer": trap, "norm_layer": json.dumps(trap)}
    config["data"]["init_args"]["transforms"] = [trap]
    torch.save(content, "trap.ckpt")
    for command in ("test", "fit"):
        assert livefair(command, "--ckpt_path", "trap.ckpt").status == 1
    assert not (tmp_path / "ran").exists()


def test_an_extra_loss_term_is_weighted_and_logged(livefair, tmp_path):
    assert livefair(*fit_arguments(tmp_path, *CONFIDENT, "--model.sc_weight", 0)).status == 0
    logs = Run(tmp_path / "run").logs().dropna(subset="loss/total")
    assert logs["loss_weighted/size"].tolist() == pytest.approx((0.1 * logs["loss/size"]).tolist())
    assert logs["loss/total"].tolist() == pytest.approx(logs.filter(like="weighted").sum(axis=1).tolist())
    assert "loss/sc" not in logs and (logs["loss/size"] > 0).all()


@pytest.mark.parametrize("devices", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_study_trains_and_tests_a_subclass(livefair, tmp_path, devices):
    small = ["--config", tiny.CONFIGS["fas"], "--trainer.max_steps", 2, "--devices_per_cell", devices]
    outcome = livefair("ablate", "ldcformer_table7", "--protocols", "MI-C", *small, *CONFIDENT)
    assert outcome.status == 0, outcome.err
    run = Run(tmp_path / "runs/ldcformer_table7/cells/ldcformer.MI-C.seed0")
    assert run.tested and run.record.devices == devices and "loss/size" in run.logs()


@pytest.mark.slow
def test_a_subclass_trains_and_is_tested_on_two_processes(tmp_path):
    tiny.run_cli(*fit_arguments(tmp_path, *CONFIDENT, "--trainer.devices", 2))
    tiny.run_cli("test", "run", "run", "--plugin", "confident.py", "--trainer.devices", 2, *ON_A_CPU)
    run = Run(tmp_path / "run")
    assert run.tested and run.record.devices == 2 and "loss/size" in run.logs()


def test_help_lists_the_options_of_the_configured_classes(livefair):
    assert all(name in livefair("fit", "--model.help").out for name in ("--model.sc_weight", "--model.heads"))
    assert "--data.transforms" in livefair("fit", "--data.help").out
    own = livefair("fit", "--config", "small_cnn.yaml", "--model.help").out
    assert "--model.width" in own and "--model.schedule" in own and "sc_weight" not in own
    assert "heads" in livefair("fit", "--model.help", "modules.pct_fair_fr.PCTFairFR").out
