"""The suite's rows from benchmarks.predict, on random weights, which take as long as trained ones."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.inference import export_model
from benchmarks.measure import Measured, isolated
from benchmarks.predict import TARGET_RATIO, compare
from benchmarks.results import Result, Target

FRAMES = (4, 32)


def results(scratch: Path, tiny: bool) -> Iterator[Result]:
    from lightning_app.training.hardware import native_precision
    from modules.gpus import default_accelerator

    has_16_bits = native_precision(default_accelerator()) != "32-true"
    export = partial(export_model, int8=False, pretrained=False)
    model = isolated(export, "realtime" if tiny else "ldcformer", scratch / "model").value
    sizes = (1,) if tiny else FRAMES
    for work in ("folder", "video"):
        for frames in sizes:
            row = compare(work, model, frames)
            yield Result(
                f"predict on a {work}",
                frames,
                "frames",
                Measured(frames / row.rate, row.peak_gib),
                Measured(frames / row.baseline_rate, row.baseline_peak_gib),
                Target(ratio=TARGET_RATIO if has_16_bits and frames == sizes[-1] else None),
                row.contender + ("" if has_16_bits else "; the target needs native 16-bit arithmetic"),
            )
