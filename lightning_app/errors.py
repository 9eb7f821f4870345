"""How a command ends when it cannot go on."""

import sys
from collections.abc import Callable

from datamodules.errors import DataError
from modules.errors import ModelError, ScoreError

INTERRUPTED, TERMINATED = 130, 143  # as a shell reports SIGINT and SIGTERM


class CommandError(Exception):
    """A wrong request or a stopped run. The message names the cause and the cure."""


class Preempted(CommandError):
    """A run that saved and stopped because it was told to."""


def exit_status(work: Callable[[], int | None]) -> int:
    """Do `work`. A user's mistake gets its message, and no traceback."""
    try:
        return work() or 0
    except Preempted as stop:
        print(stop, file=sys.stderr)
        return TERMINATED
    except (CommandError, DataError, ModelError, ScoreError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
