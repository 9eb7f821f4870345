"""The error for a command that cannot go on."""


class CommandError(Exception):
    """A wrong request or a stopped run. The message names the cause and the cure."""


class Preempted(CommandError):
    """A run that saved and stopped because it was told to."""
