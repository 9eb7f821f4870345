"""`doctor`: will `fit` work on this machine?"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from datamodules.errors import DataError
from lightning_app.commands.options import command_parser
from lightning_app.errors import CommandError
from lightning_app.reports.terminal import print_json
from lightning_app.runs.config_files import config_layers
from modules.errors import ModelError

OK, NOTE, PROBLEM = "ok", "note", "problem"
Finding = tuple[str, str]


def main(argv: list[str]) -> int:
    parser = command_parser(
        "doctor", "Check torch against the GPUs, the prepared data and the weights.", json="the findings"
    )
    parser.add_argument("--root", type=Path, default=Path("data"), help="prepared datasets (default: data)")
    options = parser.parse_args(argv)
    findings = []
    for subject, check in _checks(options.root):
        try:
            status, detail = check()
        except (CommandError, DataError, ModelError, OSError) as error:
            status, detail = PROBLEM, str(error)
        findings.append({"check": subject, "status": status, "detail": detail})
    if options.json:
        print_json(findings)
    else:
        print("\n".join("{status:8}{check}: {detail}".format(**finding) for finding in findings))
    return int(any(finding["status"] == PROBLEM for finding in findings))


def _checks(root: Path) -> Iterator[tuple[str, Callable[[], Finding]]]:
    yield "torch", _torch
    from datamodules.store import SETTINGS_FILE
    from datamodules.store_writer import UNFINISHED_FILE

    folders = sorted(
        {path.parent for name in (SETTINGS_FILE, UNFINISHED_FILE) for path in root.glob(f"*/{name}")}
    )
    for folder in folders:
        yield f"data {folder.name}", partial(_store, folder)
    if not folders:
        advice = f"nothing is prepared in {root.resolve()}; see `livefair prepare --help`"
        yield "data", lambda: (NOTE, advice)
    model = config_layers("fas_ocim.yaml")[-1]["model"]["init_args"]
    for name in (model["backbone"], model["auxiliary_backbone"]):
        yield f"weights {name}", partial(_cached, f"timm/{name}", "model.safetensors")
    yield "weights YuNet", _yunet
    yield "W&B", _wandb


def _torch() -> Finding:
    import torch

    from lightning_app.training.hardware import native_precision
    from modules import gpus

    accelerator = gpus.default_accelerator()
    if accelerator == "cpu" and Path("/dev/nvidia0").exists() and "CUDA_VISIBLE_DEVICES" not in os.environ:
        return PROBLEM, (
            f"{torch.__version__} cannot use this machine's NVIDIA GPU: it is a CPU build, or too new "
            f"for the driver. This build suits V100s and older drivers:\n  {gpus.V100_INSTALL}"
        )
    gpus.check_gpu_kernels()
    names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return OK, f"{torch.__version__} on {', '.join(names) or 'the CPU'}, {native_precision(accelerator)}"


def _store(folder: Path) -> Finding:
    from datamodules.store import Store, is_prepared

    if not is_prepared(folder):
        return PROBLEM, "unfinished; run the same `livefair prepare` again"
    store = Store(folder)
    crops = store.manifest(["crops"])["crops"]
    if crops.any():
        store.image(int(crops.sum()) - 1, store.crop.size)
    return OK, f"{len(crops):,} samples, {int((crops == 0).sum()):,} without a face; {store.crop}"


def _cached(repository: str, file: str) -> Finding:
    from huggingface_hub import try_to_load_from_cache

    if isinstance(try_to_load_from_cache(repository, file), str):
        return OK, "downloaded"
    return NOTE, f"will be downloaded from huggingface.co/{repository} when first needed"


def _yunet() -> Finding:
    from datamodules.faces import detectors

    if os.environ.get(detectors.YUNET_VARIABLE):
        return OK, str(detectors.yunet_weights())
    return _cached(detectors.YUNET_REPOSITORY, detectors.YUNET_FILE)


def _wandb() -> Finding:
    from lightning_app.tracking.account import effective_mode

    return OK, effective_mode()
