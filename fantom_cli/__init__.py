"""Regimes and causal graphs in time series, and ancestry in longitudinal data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fantom_cli.core.errors import (
    FantomError,
    FitError,
    InputError,
    NotConverged,
    OpenAnswerWarning,
    TimedOut,
)
from fantom_cli.core.version import __version__ as __version__

if TYPE_CHECKING:
    from fantom_cli.api import discover
    from fantom_cli.result import Result, load_result
    from fantom_cli.runs.command import find_run

__all__ = [
    "FantomError",
    "FitError",
    "InputError",
    "NotConverged",
    "OpenAnswerWarning",
    "Result",
    "TimedOut",
    "discover",
    "find_run",
    "load_result",
]
_HOMES = dict(discover="api", Result="result", load_result="result", find_run="runs.command")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the engine runs where only torch and zuko are installed.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
