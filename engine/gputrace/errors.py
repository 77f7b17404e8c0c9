"""The errors that gputrace raises on purpose."""


class TraceError(Exception):
    """Base of every error that gputrace raises on purpose."""


class InputError(TraceError):
    """An input cannot be read, or its store cannot be written. The message names file and cause."""


class UsageError(TraceError, ValueError):
    """An option, name or query is wrong."""
