"""The exception and the warning that are gloam's own."""

import inspect
import warnings


class Error(RuntimeError):
    """A failure that no built-in exception describes, such as a training run that diverges."""

    __module__ = "gloam"


class GloamWarning(UserWarning):
    """gloam carries on under an assumption."""

    __module__ = "gloam"


def warn(message: str) -> None:
    """Warns on behalf of the line that called into the package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == "gloam":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, GloamWarning, stacklevel=level)
