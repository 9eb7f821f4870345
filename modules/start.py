"""The trained weights that `fit --init` starts a new run from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from torch import Tensor, nn

from modules.errors import ModelError


class Start(NamedTuple):
    path: Path
    kind: Literal["run", "export", "file"]  # another maker's file is left for the model to read
    state: Mapping[str, Tensor]  # of a run's whole model, or of an export's `inference_network`
    arguments: Mapping[str, Any]  # of the model that they come from, `image_size` included

    def part(self, name: str) -> dict[str, Tensor]:
        """The state of one submodule, under its own names."""
        prefix = f"{name}."
        return {key.removeprefix(prefix): x for key, x in self.state.items() if key.startswith(prefix)}

    def load(self, module: nn.Module, state: Mapping[str, Tensor]) -> None:
        try:
            module.load_state_dict(state)
        except RuntimeError as error:
            raise ModelError(
                f"The weights in {self.path} do not fit this model. Use the config that trained them."
            ) from error
