"""What `fit` does beside training, by counting, and what it says meanwhile."""

import json
import re
import sys
import threading
from multiprocessing.process import BaseProcess

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from datamodules.liveness_settings import DEFAULT_FRAMES
from datamodules.recognition.splits import DEV_IMAGES_PER_IDENTITY
from datamodules.training_set import Draws
from lightning_app.runs.checkpoints import load_checkpoint
from lightning_app.runs.config_files import config_layers
from lightning_app.runs.folder import Run
from lightning_app.runs.settings import Settings
from lightning_app.training import checkpoint_io
from lightning_app.training.callbacks import progress
from lightning_app.training.callbacks.validation import epochs_between_validations
from tests import tiny
from tests.faults.probes import HostReads, callbacks
from tests.liveness_data import write_protocol_stores


@pytest.fixture
def fit(livefair, tiny_root, tmp_path):
    def run(*more, task="fas"):
        outcome = livefair(*tiny.fit_arguments(task, tiny_root, tmp_path / "run", *more))
        assert outcome.status == 0, outcome.err
        return outcome.err

    return run


@pytest.mark.parametrize(
    ("task", "logged"), [("fas", [3, 7, 9]), ("fr", [3, 7])]
)  # fas logs its last step too
def test_only_a_logged_step_reads_a_tensor(fit, tmp_path, task, logged):
    fit("--trainer.log_every_n_steps=4", callbacks((HostReads, {"log": tmp_path / "reads"})), task=task)
    assert json.loads((tmp_path / "reads").read_text()) == logged


def test_workers_start_once_for_training_and_once_for_validation(fit, monkeypatch):
    started, start = [], BaseProcess.start
    monkeypatch.setattr(BaseProcess, "start", lambda process: started.append(start(process)))
    fit("--data.num_workers=1", "--trainer.max_epochs=3")
    assert len(started) == 2


@pytest.mark.parametrize(
    ("draws", "dev_images", "epochs", "spacing"),
    [(1544, 4288, 200, 9), (1_250_000, 4000, 32, 1), (1544, 4288, 30, 3), (1544, 4288, 5, 1)],
    ids=["ICM-O", "Balancedface", "a shorter run", "a trial"],
)
def test_validation_is_spaced_by_its_cost(draws, dev_images, epochs, spacing):
    assert epochs_between_validations(draws, dev_images, epochs) == spacing


def training_share(settings, data, draws, dev_images):
    """Of a whole run's arithmetic, from one step and one dev batch of the real model, without its values."""
    batch, model = data.training_set[Draws(0, 0, data.batch_size)], settings.build_model(data, False)
    with FakeTensorMode(allow_non_fake_inputs=True), sdpa_kernel(SDPBackend.MATH):
        with FlopCounterMode(display=False) as step:
            outputs = model.network(batch.images) if data.task == "recognition" else ()
            sum(model.loss_terms(batch, *outputs).values()).backward()
        with FlopCounterMode(display=False) as scoring, torch.no_grad():
            model.eval()(batch.images)
    epochs = settings.resolved["trainer"]["max_epochs"]
    validations = -(-epochs // epochs_between_validations(draws, dev_images, epochs))
    training = step.get_total_flops() * draws * epochs
    share = training / (training + scoring.get_total_flops() * dev_images * validations)
    before = training / (training + scoring.get_total_flops() * dev_images * epochs)
    print(f"{draws} draws, {dev_images} dev, {validations} validations: {share:.2%}, {before:.2%}")
    return share


@pytest.mark.slow
def test_the_packaged_recipes_spend_nine_tenths_of_their_arithmetic_on_training(tiny_root, tmp_path):
    root = write_protocol_stores(tmp_path, tiny.OCIM, size=4, whole=True)
    for protocol in ("ICM-O", "OCI-M"):  # the smallest and the largest
        settings = Settings(
            *config_layers("fas_ocim.yaml"), {"data.root": str(root), "data.protocol": protocol}
        )
        data = settings.build_data()
        assert (
            training_share(settings, data, len(data.training_set), len(data.dev_set) * DEFAULT_FRAMES) > 0.9
        )
    settings = Settings(
        *config_layers("fr_balancedface.yaml"), {"data.root": str(tiny_root), "data.train": "people"}
    )
    data = settings.build_data()
    assert training_share(settings, data, 1_230_000, data.max_dev_identities * DEV_IMAGES_PER_IDENTITY) > 0.9


@pytest.mark.parametrize(
    ("option", "validations"),
    [
        ("--seed_everything=0", 11),
        pytest.param("--trainer.check_val_every_n_epoch=7", 3, marks=pytest.mark.slow),
        pytest.param("--data.select_on=target", 21, marks=pytest.mark.slow),
        pytest.param(
            '--trainer.callbacks=[{"class_path": "ModelCheckpoint", "init_args": {"monitor": "dev/eer"}}]',
            21,
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_long_run_validates_less_often_unless_something_counts_on_it(fit, tmp_path, option, validations):
    fit("--trainer.max_epochs=21", "--trainer.limit_train_batches=1", option)
    assert Run(tmp_path / "run").logs()["dev/eer"].count() == validations


def test_the_best_weights_are_written_while_training_goes_on(tmp_path, monkeypatch):
    weights, may_write, save = torch.zeros(3), threading.Event(), torch.save
    monkeypatch.setattr(torch, "save", lambda *arguments: may_write.wait(60) and save(*arguments))
    writer = checkpoint_io.AtomicCheckpointIO()
    writer.save_checkpoint({"state_dict": {"w": weights}}, tmp_path / "best", checkpoint_io.IN_BACKGROUND)
    weights += 1
    assert not (tmp_path / "best").exists()
    may_write.set()
    writer.save_checkpoint({}, tmp_path / "last")
    assert torch.load(tmp_path / "best")["state_dict"]["w"].tolist() == [0, 0, 0]


def test_off_a_terminal_lines_give_the_whole_runs_progress_and_the_result(fit, monkeypatch, tmp_path):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    *_, last = lines = fit().splitlines()
    line = r"step 7/10, [\d,.]+ images/s, dev EER [\d.]+%, ETA 0:\d\d:\d\d"
    assert any(re.fullmatch(line, one) for one in lines)
    eer, _ = load_checkpoint(Run(tmp_path / "run").best_checkpoint).about.best_dev
    assert last.startswith(f"Finished at step 10, dev EER {eer:.2f}%.")


def test_on_a_terminal_one_bar_covers_the_whole_run(fit, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_REDRAWS", 0)
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda _: True)
    monkeypatch.setenv("TERM", "xterm")
    shown = fit()
    assert re.search(r"━.* step 10/10, .* ETA 0:00:00", shown) and "Epoch" not in shown
