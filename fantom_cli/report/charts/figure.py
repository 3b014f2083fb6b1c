"""The parts of a figure, as plain dictionaries: plotly's own classes take a second to load."""

import base64
import html
from typing import Any

import numpy as np

from fantom_cli.report.style import INK, MUTED, shorten

Chart = dict[str, Any]
GRID = "#edf0f3"


def chart(traces: list[Chart], height: float, **layout: Any) -> Chart:
    usual = {
        "height": round(height),
        "margin": {"l": 52, "r": 8, "t": 30, "b": 44},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "showlegend": True,
        "plot_bgcolor": "rgba(0,0,0,0)",
        "hovermode": "closest",
        "dragmode": False,
    }
    return {"data": traces, "layout": usual | layout}


def axis(title: str = "", **settings: Any) -> Chart:
    usual = {"gridcolor": GRID, "zeroline": False, "automargin": True, "exponentformat": "e"}
    heading = {"text": text(title, 44), "font": {"size": 12, "color": MUTED}, "standoff": 6}
    return usual | {"title": heading, "tickfont": {"color": MUTED, "size": 11}} | settings


def line(x: Any, y: Any, colour: str, width: float, name: str = "", **more: Any) -> Chart:
    """It is in the legend if it has a name."""
    style = {"color": colour, "width": width} | more.pop("line", {})
    trace = {"x": x, "y": y, "mode": "lines", "line": style, "hoverinfo": "x+y"}
    return trace | {"name": text(name), "showlegend": bool(name)} | more


def text(name: str, length: int = 40) -> str:
    """plotly reads tags in text, and a user's name has none."""
    return html.escape(shorten(name, length), quote=False)


def array(values: Any) -> Any:
    """Dates as text, which no time zone shifts; numbers in binary, as short as will do."""
    values = np.asarray(values)
    if values.dtype.kind == "M":
        unit: Any = "s" if (values == values.astype("datetime64[s]")).all() else "us"
        return np.datetime_as_string(values, unit).tolist()
    known = values[np.isfinite(values)].astype(float)
    size = np.abs(known).max(initial=0)
    is_coarse = not size or (1e-30 < size < 1e30 and np.ptp(known) > 1e-3 * size)
    kind = "f4" if is_coarse and (values.dtype.kind == "f" or size < 2**24) else "f8"
    return {"dtype": kind, "bdata": base64.b64encode(values.astype(f"<{kind}").tobytes()).decode()}


def faded(colour: str, alpha: float) -> str:
    return f"rgba({','.join(map(str, bytes.fromhex(colour[1:])))},{alpha})"
