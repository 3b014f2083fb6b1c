"""Errors that a user reads as one sentence, without a traceback."""


class FantomError(Exception):
    """The base of every expected failure."""


class InputError(FantomError, ValueError):
    """The data or a setting cannot be used."""


class FitError(FantomError):
    """A method started and gave no result. `status` is what the run records."""

    status = "failed"


class NotConverged(FitError):
    """The method stopped without an answer that it can stand by."""

    status = "not_converged"


class TimedOut(FitError):
    """`time_limit` passed."""

    status = "timed_out"


class OpenAnswerWarning(UserWarning):
    """The data do not settle the answer to a what-if question."""


def require_positive(settings: object, *names: str) -> None:
    """Refuse settings whose named fields are not above zero. A field left at None passes."""
    for name in names:
        value = getattr(settings, name)
        if value is not None and not 0 < value < float("inf"):
            raise InputError(f"{name} must be above 0, but is {value}.")


def require_between(settings: object, low: float, high: float, *names: str) -> None:
    """Refuse settings whose named fields lie outside [low, high]. A field left at None passes."""
    for name in names:
        value = getattr(settings, name)
        if value is not None and not low <= value <= high:
            raise InputError(f"{name} must be between {low} and {high}, but is {value}.")
