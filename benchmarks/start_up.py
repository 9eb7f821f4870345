"""Whole commands in a new process: `--help`, and `evaluate` with its reading and intervals."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import isolated, run_python, seconds
from benchmarks.results import Result, Target

SMALL_FILE, LARGE_FILE = 6000, 60_000


def results(scratch: Path, tiny: bool) -> Iterator[Result]:
    # Imported late, or the timing process would count their memory as the command's.
    from benchmarks.verification_metrics import generated_pairs
    from datamodules.tables import write_table

    repeats = 1 if tiny else 3
    yield Result("--help", 1, "call", isolated(_seconds, repeats, "--help"), target=Target(seconds=1))
    for rows in (400,) if tiny else (SMALL_FILE, LARGE_FILE):
        pairs = generated_pairs(rows, groups=4, folds=10)
        labels = pairs["label"].map({1: "live", 0: "attack"})
        tables = {"verification": pairs, "pad": pairs[["score", "subject"]].assign(label=labels)}
        for kind, table in tables.items():
            write_table(path := scratch / f"{kind}.csv", table)
            ours = isolated(_seconds, repeats, "evaluate", kind, str(path))
            target = Target(seconds=3 if rows <= SMALL_FILE else None)
            yield Result(f"evaluate {kind}", rows, "rows", ours, target=target)


def _seconds(repeats: int, *arguments: str) -> float:
    return seconds(lambda: run_python("cli.py", *arguments), repeats, warmups=0)
