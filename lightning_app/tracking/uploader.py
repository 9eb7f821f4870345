"""The process that runs the W&B client for an `Upload`.

It reads JSON lines: the arguments of `wandb.init`, then the messages. It writes one line, a `Started`.
"""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from lightning_app.tracking.account import effective_mode, project_name, quiet_wandb, wandb_settings
from lightning_app.tracking.uploads import STEP, Started

SECONDS_TO_CONNECT, SECONDS_TO_SEND = 8, 15
# Left to itself, the client adds the console's text, paths, the host's name, code and git's state.
NOTHING_UNASKED = {
    "console": "off",
    "x_disable_meta": True,
    "x_save_requirements": False,
    "disable_git": True,
    "save_code": False,
    "host": "",
}


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the run is saving, and has its last figures to send
    try:
        run = _start(json.loads(sys.stdin.readline()))
    except Exception as error:  # wandb's errors have no common base
        _report("failed", " ".join(str(error).split()))
        os._exit(1)
    if run is None:
        return
    exit_code = 1  # unless the command lives to say otherwise
    for kind, content in map(json.loads, sys.stdin):
        if kind == "finish":
            exit_code = content
            break
        with _at_most(SECONDS_TO_SEND):
            _record(run, kind, content)
    with _at_most(SECONDS_TO_SEND):
        run.finish(exit_code=exit_code)
    os._exit(0)  # the client's exit hooks have no time limit, and its service ends with this process


def _start(arguments: dict[str, Any]) -> Any:
    if (mode := effective_mode(arguments["mode"])) == "disabled":
        _report(mode, "")
        return None
    wandb, server = quiet_wandb(), wandb_settings().base_url
    settings = wandb.Settings(**NOTHING_UNASKED, x_stats_pid=os.getppid())
    arguments |= {"mode": mode, "project": project_name(arguments["project"])}
    if mode == "offline":
        run = wandb.init(**arguments, resume="allow", allow_val_change=True, settings=settings)
    else:
        wandb.setup()  # a slow start of its service is not the server's silence
        with _at_most(SECONDS_TO_CONNECT, lambda: _report("failed", f"{server} does not answer")):
            run = wandb.init(**arguments, resume="allow", allow_val_change=True, settings=settings)
    run.define_metric("*", step_metric=STEP, step_sync=True)
    _report(mode, run.url if mode == "online" else run.settings.sync_dir)
    return run


def _record(run: Any, kind: str, content: dict[str, Any]) -> None:
    if kind == "summary":
        run.summary.update(content)
    elif kind == "tables":
        run.log({key: quiet_wandb().Table(*table) for key, table in content.items()})
    else:
        run.log(content)


def _report(mode: str, detail: str) -> None:
    print(json.dumps(Started(mode, detail)), flush=True)


@contextmanager
def _at_most(seconds: float, last_words: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Ends the process: the client retries for minutes, and cannot be interrupted."""

    def give_up() -> None:
        last_words()
        os._exit(1)

    timer = threading.Timer(seconds, give_up)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


if __name__ == "__main__":
    main()
