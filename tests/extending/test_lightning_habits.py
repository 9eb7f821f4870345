"""Callbacks, schedules and transforms from the config."""

import json

import numpy as np
import pytest
import torch

from datamodules.training_set import Draws
from lightning_app.runs.config_files import config_layers
from lightning_app.runs.folder import Run
from lightning_app.runs.settings import Settings
from modules.pct_fair_fr import PCTFairFR
from tests import tiny
from tests.faults.probes import Crash, callbacks, last_checkpoint

both_models = pytest.mark.parametrize("task", ["fas", "fr"])


class OwnScheduler(PCTFairFR):
    def configure_optimizers(self):
        optimizer = torch.optim.AdamW([p for p in self.parameters() if p.requires_grad])
        scheduler = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, 0.01, self.trainer.estimated_stepping_batches
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}


def spec(class_path, **arguments):
    return {"class_path": class_path, "init_args": arguments}


@pytest.fixture
def fit(livefair, tiny_root, tmp_path):
    return lambda task, name, *more: livefair(*tiny.fit_arguments(task, tiny_root, tmp_path / name, *more))


@both_models
def test_monitoring_callbacks_see_the_dev_figures(fit, livefair, tmp_path, task):
    monitors = [
        spec("EarlyStopping", monitor="dev/eer", patience=1, min_delta=100),
        spec("ModelCheckpoint", monitor="dev/auc", mode="max", filename="mine"),
        spec("LearningRateMonitor"),
    ]
    outcome = fit(task, "run", "--trainer.max_epochs", 9, "--trainer.callbacks", json.dumps(monitors))
    assert outcome.status == 0, outcome.err
    run = Run(tmp_path / "run")
    assert run.record.finished and len(run.logs()["dev/eer"].dropna()) == 2
    assert last_checkpoint(run.folder)["global_step"] == run.record.steps
    [mine] = run.folder.rglob("mine.ckpt")
    assert livefair("test", run.folder, "--ckpt_path", mine).status == 0


@pytest.mark.parametrize("schedule", ["cosine", "linear"])
def test_rates_warm_up_and_decay_as_torchs_schedulers_do(fit, tmp_path, schedule):
    fit("fas", "run", "--model.schedule", schedule, "--model.warmup_steps", 3, "--model.optimizer", "adamw")
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.002)
    schedulers = torch.optim.lr_scheduler
    if schedule == "cosine":
        decay = schedulers.CosineAnnealingLR(optimizer, 7)
    else:
        decay = schedulers.LinearLR(optimizer, 1, 0, 7)
    expected = [0.002 / 3, 0.004 / 3, 0.002]
    for _ in range(7):
        expected += decay.get_last_lr()
        optimizer.step()
        decay.step()
    logs = Run(tmp_path / "run").logs()
    assert logs["lr/main"].dropna().tolist() == pytest.approx(expected, rel=1e-5)
    assert (logs["lr/auxiliary"] / logs["lr/main"]).dropna().tolist() == pytest.approx([0.25] * 10)
    [group, _] = last_checkpoint(tmp_path / "run")["optimizer_states"][0]["param_groups"]
    assert group["decoupled_weight_decay"]


SCHEDULED = [
    "--model.schedule=cosine",
    "--model.warmup_steps=3",
    "--model.optimizer=adamw",
    "--model.weight_decay=0.1",
]


@pytest.mark.parametrize(
    ("task", "recipe"),
    [
        ("fas", SCHEDULED),
        ("fr", [*SCHEDULED, "--data.transforms", json.dumps([spec("albumentations.GaussNoise")])]),
        ("fr", ["--model.class_path", f"{__name__}.OwnScheduler"]),
    ],
)
def test_a_schedule_is_exact_across_a_resume(fit, livefair, tmp_path, task, recipe):
    fit(task, "whole", *recipe)
    assert fit(task, "cut", *recipe, "--checkpoint_every_seconds", 0, callbacks((Crash, {"step": 6}))).status
    again = ["--config", tmp_path / "whole/config.yaml"]
    assert livefair("fit", "--resume", tmp_path / "cut", *again).status == 0
    whole, cut = (last_checkpoint(tmp_path / name)["state_dict"] for name in ("whole", "cut"))
    torch.testing.assert_close(cut, whole, rtol=0, atol=0)


@both_models
def test_own_transforms_replace_the_default_ones(tiny_root, task):
    def images(*transforms):
        own = {"data.root": str(tiny_root), "data.transforms": list(transforms)}
        data = Settings(*config_layers(str(tiny.CONFIGS[task])), own).build_data()
        return data.training_set[Draws(0, 0, 8)].images.numpy()

    inverted = spec("albumentations.OneOf", transforms=[spec("albumentations.InvertImg")], p=1)
    assert np.array_equal(images(inverted), 255 - images())


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        (["--data.transforms", json.dumps([spec("albumentations.Blurr")])], "has no albumentations.Blurr"),
        (["--data.transforms", json.dumps([spec("Blur", limit=3)])], "limit"),
        (["--data.transforms", json.dumps([spec("Normalize")])], "network normalises"),
        (["--optimizer", "AdamW"], "--model.optimizer adamw"),
        (["--lr_scheduler.T_max", 3], "--model.schedule"),
    ],
)
def test_a_habit_that_does_not_fit_gets_its_cure(fit, options, cure):
    outcome = fit("fas", "run", *options)
    assert outcome.status == 1 and cure in outcome.err
