"""The error for a command that cannot go on."""


class CommandError(Exception):
    """A wrong request or a stopped run. The message names the cause and the cure."""
