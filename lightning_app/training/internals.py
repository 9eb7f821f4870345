"""All that reads or writes Lightning's private state. Check it when Lightning's upper bound is raised."""

from typing import Any

from lightning.pytorch import Trainer

STAGES = ("ready", "started", "processed", "completed")


def batches_done(trainer: Trainer) -> int:
    """Of this epoch, by each rank."""
    progress: Any = trainer.fit_loop.epoch_loop.batch_progress.current
    return progress.processed


def align_logged_step(trainer: Trainer) -> None:
    """The loggers count steps by themselves, and after a resume would be off by one."""
    trainer.fit_loop.epoch_loop._batches_that_stepped = trainer.global_step


def restate_position(checkpoint: dict[str, Any], epoch: int, batches: int) -> None:
    """Lightning has a restart path for each hook that may have saved.

    All are replaced by one: an epoch that is about to start, with some of its batches done.
    """
    loop = checkpoint["loops"]["fit_loop"]
    epochs = dict.fromkeys(STAGES, epoch) | {"ready": epoch + 1}
    loop["epoch_progress"] = {"total": epochs, "current": epochs}
    progress = loop["epoch_loop.batch_progress"]
    progress["total"] = dict.fromkeys(STAGES, progress["total"]["processed"])
    progress["current"] = dict.fromkeys(STAGES, batches)
    progress["is_last_batch"] = False
    checkpoint["epoch"] = epoch


def kill_other_ranks(trainer: Trainer) -> None:
    """They leave the list that Lightning watches, or it would answer their deaths by killing this rank."""
    processes = getattr(trainer.strategy.launcher, "procs", [])
    while processes:
        processes.pop().kill()


def switch_off_sigterm_handling(trainer: Any) -> None:
    """Lightning's stops without saving, and under DDP reads a broadcast flag before every batch."""
    trainer._signal_connector.register_signal_handlers = lambda: None
    trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None
