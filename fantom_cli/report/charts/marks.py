"""The description of a chart, which plotly draws in the page and matplotlib in a figure."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from fantom_cli.report.style import BLUE, INK

TITLE_HEIGHT = 22  # pixels above a panel that has a title


class Line(NamedTuple):
    """A line, which breaks where `y` is NaN. Without a width, only its markers show."""

    x: np.ndarray  # (points,) numbers or dates
    y: np.ndarray  # (points,)
    colour: str = INK
    width: float = 0.7  # pixels
    label: str = ""  # in the legend
    dash: Literal["solid", "dashed", "dotted"] = "solid"
    marker: Literal["", "circle", "circle-open", "square", "square-open"] = ""
    marker_size: float = 4
    opacity: float = 1
    heads: tuple[int, ...] = ()  # the ends with an arrowhead: 0 is the start, and -1 the end
    hover: np.ndarray | None = None  # (points,) the text that pointing at each shows
    key: str = ""  # by which the page knows what was clicked


class Band(NamedTuple):
    """The area between two lines, which breaks where they are NaN."""

    x: np.ndarray
    low: np.ndarray
    high: np.ndarray
    colour: str = BLUE
    opacity: float = 0.18
    label: str = ""
    outline: float = 0  # its width in pixels
    hover: np.ndarray | None = None


class Text(NamedTuple):
    """Words on a patch of colour. With a `size`, the patch is a box with a border."""

    x: float
    y: float
    words: str
    fill: str = "white"
    size: tuple[float, float] | None = None  # the width and height, in the axes' units
    border: str = INK
    border_width: int = 1
    key: str = ""


Mark = Line | Band | Text


class Axis(NamedTuple):
    title: str = ""
    limits: np.ndarray | None = None  # (2,) from left to right, or from bottom to top
    ticks: Mapping[int, str] | None = None  # the only ones, by position
    is_log: bool = False
    is_hidden: bool = False


class Panel(NamedTuple):
    marks: Sequence[Mark]  # the last is on top
    y: Axis
    height: float  # pixels
    title: str = ""
    colour: str = INK  # of the title


class Chart(NamedTuple):
    """Panels, one below the other, that share their x axis."""

    kind: Literal["time", "graph", "matrix", "curve"]
    x: Axis
    panels: Sequence[Panel]
    backdrop: Sequence[Mark] = ()  # behind all panels with a y axis; its own y runs from 0 to 1
    title: str = ""

    @property
    def height(self) -> float:
        """In pixels, without margins."""
        return float(self._depths[-1])

    @property
    def domains(self) -> list[tuple[float, float]]:
        """The bottom and the top of each panel, as shares of the height."""
        bottoms = (1 - self._depths / self.height).tolist()
        tops = np.add(bottoms, [panel.height / self.height for panel in self.panels]).clip(max=1)
        return list(zip(bottoms, tops.tolist(), strict=True))

    @property
    def backdrop_top(self) -> float:
        """As a share of the height."""
        rows = zip(self.panels, self.domains, strict=True)
        top = max((top for panel, (_, top) in rows if not panel.y.is_hidden), default=0)
        return top + TITLE_HEIGHT / self.height

    @property
    def _depths(self) -> np.ndarray:
        return np.cumsum([p.height + (TITLE_HEIGHT if p.title else 0) for p in self.panels])
