"""W&B runs, each written by a process of its own, so that no fault of W&B's can stop or slow a command."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Literal, NamedTuple

from lightning_app.errors import INTERRUPTED, TERMINATED, exit_status
from lightning_app.reports.terminal import say

STEP = "trainer/global_step"
SECONDS_AT_EXIT, SECONDS_WHEN_STOPPED = 60, 10
ANNOUNCEMENTS = {
    "online": "W&B is online: {}",
    "offline": "W&B is offline. Upload later with `wandb sync {}`.",
    "disabled": "W&B is disabled.",
    "failed": "W&B could not start: {}.",
}
_unfinished: list["Upload"] = []


class Started(NamedTuple):
    mode: str  # a key of ANNOUNCEMENTS
    detail: str  # the run's address or folder, or what went wrong


class Upload:
    """`send` and `finish` return at once."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        """`arguments` are those of `wandb.init`."""
        self._messages: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        # Not in the thread: a loader worker forked meanwhile would hold a pipe that Popen waits on.
        self._process = _uploader()
        self._given_up = False
        self._thread = threading.Thread(target=self._run, args=(arguments,), daemon=True)
        self._thread.start()
        _unfinished.append(self)

    def send(self, kind: Literal["history", "summary", "tables"], content: dict[str, Any]) -> None:
        if self._thread.is_alive():
            self._messages.put((kind, content))

    def finish(self, exit_code: int) -> None:
        self._messages.put(("finish", exit_code))

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)
        if self._thread.is_alive():
            self._given_up = True
            self._process.kill()
            self._thread.join(1)  # for its last line

    def _run(self, arguments: dict[str, Any]) -> None:
        try:
            if self._attempt(arguments) == "failed" and not self._given_up:
                self._process = _uploader()
                self._attempt(arguments | {"mode": "offline"})
        except (OSError, subprocess.CalledProcessError):
            say("W&B did not get everything. The run's folder has all logs and results.")

    def _attempt(self, arguments: dict[str, Any]) -> str:
        """The mode in which the run started."""
        with self._process as process:
            assert process.stdout is not None
            print(json.dumps(arguments, default=str), file=process.stdin, flush=True)
            line = process.stdout.readline()
            started = Started(*json.loads(line)) if line else Started("failed", "its client stopped")
            say(ANNOUNCEMENTS[started.mode].format(started.detail.rstrip(".")))
            if started.mode in ("online", "offline"):
                kind = ""
                while kind != "finish":
                    kind, content = self._messages.get()
                    print(json.dumps([kind, content]), file=process.stdin, flush=True)
                if status := process.wait():
                    raise subprocess.CalledProcessError(status, process.args)
        return started.mode


def _uploader() -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [sys.executable, "-m", "lightning_app.tracking.uploader"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,  # out of reach of Ctrl-C
    )


def exit_after_uploads(work: Callable[[], int | None]) -> int:
    """As `exit_status`. The uploads are waited for last, once `work` has printed its results or error."""
    status = exit_status(work)
    seconds = SECONDS_WHEN_STOPPED if status in (INTERRUPTED, TERMINATED) else SECONDS_AT_EXIT
    with suppress(KeyboardInterrupt):
        while _unfinished:
            sys.stdout.flush()
            upload = _unfinished.pop()
            upload.finish(status)
            upload.wait(seconds)
    return status
