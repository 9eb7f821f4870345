"""The error for data that cannot be used."""


class DataError(Exception):
    """A problem with the user's files. The message names the cause and the cure."""


class NotPreparedError(DataError):
    """A dataset is not there, as opposed to being unfit."""
