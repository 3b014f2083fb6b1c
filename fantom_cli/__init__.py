"""Regimes and causal graphs in time series, and ancestry in longitudinal data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fantom_cli.core.errors import FitError, InputError, NotConverged, OpenAnswerWarning, TimedOut
from fantom_cli.core.version import __version__ as __version__

if TYPE_CHECKING:
    from fantom_cli.api import discover, load_result

__all__ = [
    "FitError",
    "InputError",
    "NotConverged",
    "OpenAnswerWarning",
    "TimedOut",
    "discover",
    "load_result",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the engine runs where only torch and zuko are installed.
    if name in __all__:
        return getattr(import_module("fantom_cli.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
