"""Choosing and opening the library that runs an exported network."""

import shutil
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from datamodules.cores import cpu_has_bfloat16
from lightning_app.inference.model_folder import INT8_FILE, WEIGHTS_FILE, ModelFolder
from lightning_app.runs.classes import may_be_loaded
from modules.errors import ModelError

RuntimeName = Literal["cuda", "openvino", "torch", "onnxruntime"]
Precision = Literal["32", "16", "int8"]
# (B, H, W, 3) uint8 RGB to live log-odds (B,) or unit embeddings (B, D). Rows of padding may follow.
Network = Callable[[np.ndarray], np.ndarray]
# x86 CPUs without VNNI add pairs of int8 products in 16 bits, where 2 x 255 x 64 is the most that fits.
INT8_WEIGHT_LEVELS = 64


class Library(NamedTuple):
    package: str
    module: str  # ours, beside this one; its `load` gives a Network
    needs: str


RUNTIMES: dict[RuntimeName, Library] = {
    "cuda": Library(
        "torch", "torch_runtime", "an NVIDIA GPU and a torch build for it: see `livefair doctor`"
    ),
    "openvino": Library("openvino", "openvino_runtime", "`pip install openvino`"),
    "torch": Library("torch", "torch_runtime", "`pip install torch`"),
    "onnxruntime": Library("onnxruntime", "onnx_runtime", "`pip install onnxruntime`"),
}


class Runtime:
    """One network in one library at one precision. What is not asked for is the fastest that suits."""

    def __init__(
        self, model: ModelFolder, name: RuntimeName | None = None, precision: Precision | None = None
    ) -> None:
        if name is not None and name not in RUNTIMES:
            raise ModelError(f"There is no runtime {name!r}. Choose from {', '.join(RUNTIMES)}.")
        if name is not None and not _is_installed(name):
            raise ModelError(f"The {name} runtime needs {RUNTIMES[name].needs}.")
        if model.about.imported and name not in (None, *runtimes_for(model)):
            raise ModelError(f"{model.path} holds only a graph. Choose the openvino or onnxruntime runtime.")
        if precision == "int8" and INT8_FILE not in model.about.files:
            cure = "Leave --precision out" if model.about.imported else "Export it again with --int8"
            raise ModelError(f"{model.path} has no int8 network. {cure}.")
        names = [name] if name else runtimes_for(model)
        choices = (pair for pair in fastest_first(*names) if _suits(model, pair, name, precision))
        if (choice := next(choices, None)) is None:
            offered = ", ".join(f"{runtime} {bits}" for runtime, bits in fastest_first(*names)) or "none"
            raise ModelError(
                f"No runtime here suits this model at precision {precision!r}. This machine has: {offered}."
            )
        self.model = model
        self.name, self.precision = choice
        module = import_module(f"{__package__}.{RUNTIMES[self.name].module}")
        self._network: Network = module.load(model, self.name, self.precision)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return np.asarray(self._network(images), np.float32)[: len(images)]

    def __str__(self) -> str:
        return f"{self.name}, {self.precision if self.precision == 'int8' else self.precision + '-bit'}"


def fastest_first(*only: RuntimeName) -> Iterator[tuple[RuntimeName, Precision]]:
    """What this machine can run. PyTorch outruns ONNX Runtime on a CPU only where it has bfloat16."""
    order: list[tuple[RuntimeName, Precision]] = [("cuda", "16"), ("cuda", "32"), ("openvino", "int8")]
    order += [("openvino", "16"), ("onnxruntime", "int8"), ("torch", "16")]
    order += [("openvino", "32"), ("onnxruntime", "32"), ("torch", "32")]
    for name, precision in order:
        native = precision != "16" or name == "cuda" or cpu_has_bfloat16()
        if name in (only or RUNTIMES) and native and _is_installed(name):
            yield name, precision


def runtimes_for(model: ModelFolder) -> list[RuntimeName]:
    """The graph needs no code, but PyTorch needs weights and the class that they belong to."""
    about = model.about
    in_torch = WEIGHTS_FILE in about.files if about.imported else may_be_loaded(about.class_path)
    return [name for name, library in RUNTIMES.items() if in_torch or library.package != "torch"]


def fixed_batches(images: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The last one is filled up with copies."""
    for start in range(0, len(images), size):
        yield images.take(range(start, start + size), axis=0, mode="clip")


def _suits(
    model: ModelFolder,
    choice: tuple[RuntimeName, Precision],
    name: RuntimeName | None,
    precision: Precision | None,
) -> bool:
    """Unasked: never int8, what failed its check, or OpenVINO for an import that it was not tried on."""
    if choice == (name, precision):
        return True
    verdicts = {(check["runtime"], check["precision"]): check["passed"] for check in model.about.checks}
    untried_is_safe = name is not None or model.about.imported is None or choice[0] != "openvino"
    passed = verdicts.get(choice, untried_is_safe)
    if precision is None:
        return passed and choice[1] != "int8"
    return choice[1] == precision and (passed or precision == "16")


def _is_installed(name: RuntimeName) -> bool:
    if find_spec(RUNTIMES[name].package) is None:
        return False
    # The driver is looked for first, so that a machine without a GPU never imports torch to ask.
    return name != "cuda" or (
        _has_nvidia_driver() and import_module(f"{__package__}.torch_runtime").has_gpu()
    )


def _has_nvidia_driver() -> bool:
    return Path("/dev/nvidiactl").exists() or shutil.which("nvidia-smi") is not None
