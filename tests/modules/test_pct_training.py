"""PCTFairFR under a Trainer."""

import pandas as pd
import pytest
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.plugins import MixedPrecision
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.data import DataLoader

from modules.pct_fair_fr import PCTFairFR
from tests.pct_models import TINY, identity_batch, tiny_pct

pytestmark = pytest.mark.filterwarnings("ignore::lightning.fabric.utilities.warnings.PossibleUserWarning")


def fit(model, batches, ckpt_path=None, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    bare = {"accelerator": "cpu", "devices": 1, "enable_checkpointing": False, "limit_val_batches": 0}
    trainer = Trainer(**quiet | bare | {"gradient_clip_val": 5} | options)
    trainer.fit(model, DataLoader([identity_batch(6)] * batches, batch_size=None), ckpt_path=ckpt_path)
    return trainer


class Recorder(Callback):
    def __init__(self):
        self.rates, self.losses = {}, []

    def on_train_batch_end(self, trainer, model, outputs, *_):
        rates = sorted({group["lr"] for group in trainer.optimizers[0].param_groups})
        self.rates[trainer.global_step] = (trainer.current_epoch, *rates)
        self.losses.append(outputs["terms"])


def assert_learns(**options):
    torch.manual_seed(0)
    model, recorder = PCTFairFR(**TINY, race_learning_rate=0.1), Recorder()
    trainer = fit(model, 20, max_epochs=1, callbacks=[recorder], log_every_n_steps=2, **options)
    first, last = recorder.losses[0], recorder.losses[-1]
    assert last["identity"] < first["identity"] / 4 and last["race"] < first["race"]
    assert all(ct.identity.output.weight.any() for ct in model.network.cross_transformers().values())
    return trainer


@pytest.mark.parametrize("precision", ["32", "bf16-mixed"])
def test_learns_a_batch(precision):
    assert_learns(precision=precision)


def test_learns_in_fp16_after_an_overflow_on_the_first_step():
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**24, backoff_factor=2.0**-8)
    assert_learns(plugins=[MixedPrecision("16-mixed", "cpu", scaler)])
    assert scaler.get_scale() < 2**24


def test_attention_is_logged_without_changing_the_training(tmp_path):
    logger = CSVLogger(tmp_path)
    logged, unlogged = tiny_pct(), tiny_pct()
    fit(logged, 4, max_epochs=1, logger=logger, log_every_n_steps=2, precision="bf16-mixed")
    fit(unlogged, 4, max_epochs=1, precision="bf16-mixed")
    torch.testing.assert_close(logged.state_dict(), unlogged.state_dict(), rtol=0, atol=0)
    logs = pd.read_csv(f"{logger.log_dir}/metrics.csv")
    probes = [f"{name}/stage{n}" for name in ("attention_entropy", "epsilon_ratio") for n in (1, 2, 3, 4)]
    assert (logs[[*probes, "loss/identity", "loss/race"]] > 0).all(axis=None)
    assert (logs[probes].nunique() == 2).all()


@pytest.mark.filterwarnings("ignore:.*resuming from a checkpoint", "ignore:Checkpoint directory")
def test_the_schedule_steps_by_epoch_wherever_a_run_resumes(tmp_path):
    settings = {"milestones": [1, 2], "ct_stages": [4]}
    whole = Recorder()
    saver = ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, every_n_train_steps=1)
    fit(tiny_pct(**settings), 2, max_epochs=3, callbacks=[whole, saver], enable_checkpointing=True)
    for step, found in whole.rates.items():
        epoch = (step - 1) // 2
        assert found == pytest.approx((epoch, 0.01 * 0.1**epoch, 0.1 * 0.1**epoch))
    for step in (2, 3):  # an epoch's last batch, and mid-epoch
        resumed = Recorder()
        fit(tiny_pct(**settings), 2, tmp_path / f"step={step}.ckpt", max_epochs=3, callbacks=[resumed])
        assert resumed.rates == {later: whole.rates[later] for later in range(step + 1, 7)}
    restored = PCTFairFR.load_from_checkpoint(tmp_path / "step=6.ckpt", weights_only=True)
    assert list(restored.network.cross_transformers()) == [4]


def test_accumulating_two_equal_batches_is_one_step_on_that_batch():
    accumulated, single = (tiny_pct(ct_stages=[4]).double() for _ in range(2))
    fit(accumulated, 4, max_epochs=1, accumulate_grad_batches=2, precision="64-true", gradient_clip_val=None)
    fit(single, 2, max_epochs=1, precision="64-true", gradient_clip_val=None)
    torch.testing.assert_close(dict(accumulated.named_parameters()), dict(single.named_parameters()))


class ForbidSynchronising(Callback):
    def on_train_batch_start(self, trainer, model, batch, batch_idx):
        torch.cuda.set_sync_debug_mode("error" if batch_idx else "default")

    def on_after_backward(self, *_):
        torch.cuda.set_sync_debug_mode("default")

    on_exception = on_after_backward


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("precision", ["32", "16-mixed", "bf16-mixed"])
def test_cuda_steps_need_no_math_kernel_and_never_wait_for_the_host(precision):
    if precision == "bf16-mixed" and not torch.cuda.is_bf16_supported(including_emulation=False):
        pytest.skip("no native bf16")
    model, recorder = tiny_pct(), Recorder()
    options = {"accelerator": "cuda", "precision": precision, "log_every_n_steps": 1}
    with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION]):
        fit(model, 40, max_epochs=1, callbacks=[recorder, ForbidSynchronising()], **options)
    assert recorder.losses[-1]["identity"] < recorder.losses[0]["identity"] / 4
