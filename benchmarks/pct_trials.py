"""What PCT's two trials share: runs through the command line, and a table of their figures over seeds."""

import argparse
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.pct_figures import attention_figures, score_figures
from datamodules.store import is_prepared
from lightning_app import cli

METHODS = ("baseline", "mtl", "pct")
SMALL_LOSS = {"model.scale": 32, "model.margin": 0.2}
# The paper's rate, on the demo's small network.
RECIPE = {"config": "fr_demo.yaml", "model.learning_rate": 0.1} | SMALL_LOSS


def trial_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, epilog="Other options go to `livefair fit`; give them a --work of their own."
    )
    parser.add_argument("--work", type=Path, required=True, help="keeps the data and the finished runs")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    return parser


def write_once(store: Path, write: Callable[[Path], None]) -> None:
    if not is_prepared(store):
        for part in store.glob("*.arrow"):  # of an interrupted attempt
            part.unlink()
        write(store)


def livefair(*arguments: object) -> None:
    os.environ["WANDB_MODE"] = "disabled"
    if status := cli.main([str(argument) for argument in arguments]):
        raise SystemExit(status)


def measured_run(run: Path, settings: Mapping[str, object], overrides: Sequence[str]) -> pd.Series:
    """Fit and test, or go on from where an earlier call stopped."""
    if not (run / "metrics.json").is_file():
        options = [f"--{name}={value}" for name, value in settings.items()]
        livefair("fit", "--resume", run, *options, *overrides)
        livefair("test", run)
    test_set = str(settings["data.test"])
    scores = pd.read_csv(run / "scores" / f"test_{test_set}.csv")
    store = Path(str(settings["data.root"])) / test_set
    attention = attention_figures(run / "checkpoints" / "last.ckpt", store, set(scores["subject"]))
    return pd.Series(score_figures(scores) | attention)


def print_figures(figures: Mapping[tuple[str, int], pd.Series]) -> None:
    """`figures` is by variant and seed."""
    runs = pd.DataFrame(figures).T.rename_axis(["variant", "seed"]).sort_index()
    variants = runs.groupby("variant", sort=False)
    summary = variants.mean().map("{:.2f}".format) + " ± " + variants.std().map("{:.2f}".format)
    print(runs.T.to_string(float_format="{:.3f}".format, na_rep=""))
    print("\nMean ± sample standard deviation over the seeds")
    print(summary.mask(variants.mean().isna(), "").T.to_string())
