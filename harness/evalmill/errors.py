"""Errors whose message is written for the user: the cause, then the fix."""


class EvalmillError(Exception):
    """An error that evalmill can explain. The command line prints it without a traceback."""


class InputError(EvalmillError, ValueError):
    """A file, flag or setting is wrong. Nothing was started and nothing was lost."""


class ContextOverflow(EvalmillError):
    """A prompt does not fit the model's context. After the first attempt, the run degrades."""
