"""Every speed target, each timed beside its baseline on a small and a large input.

The data is generated. Only YuNet's and timm's pretrained weights are downloaded; without YuNet's, its rows
are skipped. Memory is the GPU's where one is used, and otherwise that of the largest process. The exit status
is 1 if a row fails to run, and with STRICT=1 in the environment also if a target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from benchmarks.measure import hardware
from benchmarks.results import Report, Result, Untimed

# row: its module, and what that module's `results` takes before the scratch folder
ROWS = {
    "train_liveness": ("training", "liveness"),
    "train_recognition": ("training", "recognition"),
    "train_bare": ("bare_loop",),
    "fit_liveness": ("whole_fit", "liveness"),
    "fit_recognition": ("whole_fit", "recognition"),
    "prepare_mjpeg": ("preparation", "mjpeg"),
    "prepare_h264": ("preparation", "h264"),
    "prepare_photos": ("preparation", "photos"),
    "load_liveness": ("loaders", "liveness"),
    "load_recognition": ("loaders", "recognition"),
    "test_metrics": ("verification_metrics",),
    "test_embedding": ("embedding",),
    "runtimes_liveness": ("runtimes", "ldcformer"),
    "runtimes_recognition": ("runtimes", "pct"),
    "predict": ("predict", "ldcformer"),
    "predict_realtime": ("predict", "realtime"),
    "latency_predict": ("latency", "predict"),
    "latency_verify": ("latency", "verify"),
    "audit": ("auditing",),
    "fas_own": ("own_captures",),
    "start_up": ("start_up",),
    "recognition_data": ("recognition_data",),
    "steps_liveness": ("steps", "liveness"),
    "steps_recognition": ("steps", "recognition"),
}
# The first writes 11 GB, and the others are meant for a GPU.
ON_REQUEST = ("recognition_data", "steps_liveness", "steps_recognition")


def run_row(row: str, tiny: bool) -> Iterator[Result | Untimed]:
    module, *arguments = ROWS[row]
    try:
        with tempfile.TemporaryDirectory() as scratch:
            yield from import_module(f"benchmarks.{module}").results(*arguments, Path(scratch), tiny)
    except Exception as error:  # the other rows still run
        traceback.print_exc()
        yield Untimed(row, f"{type(error).__name__}: {error}", failed=True)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = f"{', '.join(ROWS)} (default: all but {', '.join(ON_REQUEST)})"
    parser.add_argument("rows", metavar="ROW", nargs="*", help=choices)
    parser.add_argument("--json", action="store_true", help="print JSON; the text goes to standard error")
    parser.add_argument("--tiny", action="store_true", help="only check that rows run; figures mean nothing")
    options = parser.parse_args(argv)
    if unknown := [row for row in options.rows if row not in ROWS]:
        parser.error(f"no row is named {unknown[0]}. Choose from {', '.join(ROWS)}.")
    text = sys.stderr if options.json else sys.stdout
    print(machine := hardware(), file=text, flush=True)

    reports: list[Report] = []
    untimed: list[Untimed] = []
    for row in options.rows or [row for row in ROWS if row not in ON_REQUEST]:
        start = time.perf_counter()
        for found in run_row(row, options.tiny):
            if isinstance(found, Untimed):
                untimed.append(found)
                print(found, file=text, flush=True)
            else:
                reports.append(Report.after(reports, found))
                print(reports[-1], file=text, flush=True)
        print(f"{row} took {time.perf_counter() - start:.0f} s\n", file=text, flush=True)

    checks = [met for report in reports for met in report.checks.values()]
    failed = sum(entry.failed for entry in untimed)
    counts = f"{failed} failed, {len(untimed) - failed} skipped"
    print(f"{sum(checks)} of {len(checks)} targets met; {counts}", file=text)
    if options.json:
        results, others = [report.as_json() for report in reports], [entry._asdict() for entry in untimed]
        content = {"hardware": machine, "tiny": options.tiny, "results": results, "untimed": others}
        print(json.dumps(content, indent=2))
    return int(failed > 0 or (os.environ.get("STRICT") == "1" and not all(checks)))


if __name__ == "__main__":
    raise SystemExit(main())
