"""How two configs differ, and whether that matters."""

from collections.abc import Iterator, Mapping
from typing import Any

# Settings that say where and how fast a run goes, and not what it learns.
PLACEMENT = ("data.root", "data.num_workers", "wandb.", "checkpoint_every_seconds")


def changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """The names, as on the command line, of the settings in which two configs differ."""
    before, after = dict(flat_settings(old)), dict(flat_settings(new))
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


def affects_learning(name: str, trainer_settings: tuple[str, ...] = ()) -> bool:
    """Whether a setting shapes the model. Of the trainer's, only `trainer_settings` count."""
    return name in trainer_settings or not name.startswith((*PLACEMENT, "trainer."))


def flat_settings(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from flat_settings(value, prefix if key == "init_args" else f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
