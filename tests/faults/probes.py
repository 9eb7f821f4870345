"""Callbacks that tests add with `--trainer.callbacks`, to watch a real run or to harm it."""

import json
import os
import signal
from pathlib import Path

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
