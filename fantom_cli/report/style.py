"""Colours and drawing settings that the figures and the page share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

INK, MUTED, FAINT = "#1f2933", "#66727f", "#d9dee4"
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN = "#0072b2", "#e69f00", "#009e73"
PINK, SKY, RED = "#cc79a7", "#56b4e9", "#d55e00"
CRIMSON = "#b2182b"  # darker than RED, which small squares confuse with ORANGE
REGIME_COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, "#b8a900", "#7b61a8")

_SETTINGS: Any = {
    "text.parse_math": False,  # a column named $x$ is not a formula
    "text.usetex": False,
    "text.color": INK,
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # many journals refuse the default, Type 3
    "svg.hashsalt": "fantom",  # the same result gives the same file
    "savefig.bbox": "standard",
    "savefig.facecolor": "white",
    "figure.facecolor": "white",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}


@contextmanager
def drawing() -> Iterator[None]:
    """Build and save figures inside this. The caller's own settings are left as they were."""
    import matplotlib  # late, as the page of a series does without it

    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def regime_colour(regime: int) -> str:
    return REGIME_COLOURS[regime % len(REGIME_COLOURS)] if regime >= 0 else FAINT


def shorten(name: str, length: int = 22) -> str:
    """A name on one line, cut in the middle, as sensors' names often differ only at the end."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    if len(name) <= length:
        return name
    tail = (length - 1) // 2
    return f"{name[: length - 1 - tail]}…{name[-tail:]}"
