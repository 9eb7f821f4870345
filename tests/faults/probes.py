"""Callbacks that tests add with `--trainer.callbacks`, to watch a real run or to harm it."""

import json
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from lightning.pytorch import Callback

from lightning_app.runs.checkpoints import load_checkpoint
from lightning_app.runs.folder import Run


def callbacks(*probes):
    """The command-line option for (class, arguments) pairs."""
    entries = [
        {"class_path": f"{__name__}.{probe.__name__}", "init_args": arguments} for probe, arguments in probes
    ]
    return "--trainer.callbacks=" + json.dumps(entries, default=str)


def last_checkpoint(folder):
    return load_checkpoint(Run(folder).last_checkpoint).content


class FirstStep(Callback):
    """Saves each rank's first batch and first step's gradients, with batch norm frozen."""

    def __init__(self, folder: str):
        self.folder, self.batches = Path(folder), []

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        for module in pl_module.modules():
            if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
                module.train = lambda mode=True, module=module: torch.nn.Module.train(module, False)
                module.eval()
        self.batches.append(batch._asdict())

    def on_before_optimizer_step(self, trainer, pl_module, optimizer):
        if trainer.global_step == 0:
            gradients = {name: p.grad for name, p in pl_module.named_parameters() if p.requires_grad}
            path = self.folder / f"{trainer.global_rank}_of_{trainer.world_size}.pt"
            torch.save({"batches": self.batches, "gradients": gradients}, path)


class Signal(Callback):
    """Sends a signal in the middle of a step, to this rank alone or to its whole process group."""

    def __init__(self, step: int, name: str, rank: int = 0, group: bool = True):
        self.step, self.number, self.rank, self.group = step, signal.Signals[name], rank, group

    def on_before_backward(self, trainer, pl_module, loss):
        if trainer.global_step == self.step and trainer.global_rank == self.rank:
            self.step = None
            os.kill(0 if self.group else os.getpid(), self.number)


class TerminateJob(Callback):
    """As SLURM does: SIGTERM to this process and all that it started, once W&B's service is among them."""

    def __init__(self, step: int):
        self.step = step

    def on_before_backward(self, trainer, pl_module, loss):
        if trainer.global_step == self.step:
            deadline = time.monotonic() + 120
            while not any(Path(trainer.log_dir).parents[1].glob("wandb/offline-run-*/*.wandb")):
                assert time.monotonic() < deadline, "W&B has not started"
                time.sleep(0.1)
            started = psutil.Process().children(recursive=True)
            assert "wandb-core" in [process.name() for process in started]
            for process in [*started, psutil.Process()]:
                with suppress(psutil.NoSuchProcess):
                    process.terminate()


class Snapshot(Callback):
    """Copies the run's folder in the middle of a step, which is what a power cut would leave."""

    def __init__(self, step: int, run: str, copy: str):
        self.step, self.run, self.copy = step, run, copy

    def on_before_backward(self, trainer, pl_module, loss):
        if trainer.global_step == self.step and trainer.is_global_zero:
            shutil.copytree(self.run, self.copy, dirs_exist_ok=True)


class SlowToFail(Callback):
    """The first rank needs longer than the others to get to its error message."""

    def on_exception(self, trainer, pl_module, exception):
        if trainer.is_global_zero:
            time.sleep(3)


class HostReads(Callback):
    """Writes down each step in which a tensor was read, which on a GPU would make the host wait."""

    def __init__(self, log: str):
        self.file, self.steps = Path(log), set()

    def on_train_start(self, trainer, pl_module):
        def noted(read):
            def method(tensor):
                # On a CPU, the optimiser and the loader keep their counters and seeds in tensors.
                caller = sys._getframe(1).f_globals["__name__"]
                if trainer.training and not caller.startswith(("torch.optim", "torch.utils.data")):
                    self.steps.add(trainer.fit_loop.total_batch_idx // trainer.accumulate_grad_batches)
                return read(tensor)

            return method

        self.patch = pytest.MonkeyPatch()
        clock = SimpleNamespace(monotonic=lambda: trainer.global_step / 8)  # a GPU's pace, on any machine
        self.patch.setattr("lightning_app.training.votes.time", clock)
        for name in ("item", "tolist", "numpy", "__bool__", "__float__", "__int__"):
            self.patch.setattr(torch.Tensor, name, noted(getattr(torch.Tensor, name)))

    def on_train_epoch_end(self, trainer, pl_module):
        if trainer.current_epoch + 1 == trainer.max_epochs:  # before the last save
            self.patch.undo()
            if trainer.is_global_zero:
                self.file.write_text(json.dumps(sorted(self.steps)))


class Maps(Callback):
    def __init__(self, log: str):
        self.file = Path(log)

    def on_train_batch_end(self, *_):
        self.file.write_text(Path("/proc/self/maps").read_text())


class Crash(Callback):
    def __init__(self, step: int):
        self.step = step

    def on_before_backward(self, trainer, pl_module, loss):
        if trainer.global_step == self.step:
            raise OSError("power cut")


class OverflowGradients(Callback):
    """Makes one gradient infinite during the given steps, and checks the type that layers compute in."""

    def __init__(self, first: int, last: int, log: str):
        self.steps, self.file = range(first, last + 1), Path(log)

    def on_train_start(self, trainer, pl_module):
        self.seen = []
        layer = next(module for module in pl_module.modules() if isinstance(module, torch.nn.Conv2d))
        layer.register_forward_hook(lambda _, __, output: setattr(self, "dtype", str(output.dtype)))
        self.weight = layer.weight

    def on_after_backward(self, trainer, pl_module):
        if trainer.global_step in self.steps:
            self.weight.grad.fill_(torch.inf)

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        scale = trainer.precision_plugin.scaler.get_scale()
        self.seen.append({"dtype": self.dtype, "scale": scale, "weight": self.weight.sum().item()})
        self.file.write_text(json.dumps(self.seen))


class SpoilTerm(Callback):
    def __init__(self, step: int, term: str):
        self.step, self.term = step, term

    def on_train_start(self, trainer, pl_module):
        weighted_loss = pl_module.weighted_loss

        def spoilt(terms, weights):
            factor = torch.nan if trainer.global_step >= self.step else 1
            return weighted_loss(terms | {self.term: terms[self.term] * factor}, weights)

        pl_module.weighted_loss = spoilt
