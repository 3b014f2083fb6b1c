"""The parts of a figure, as plain dictionaries: plotly's classes take a second to load."""

import html
from typing import Any

from fantom_cli.report.style import INK, MUTED, shorten

Chart = dict[str, Any]  # it may hold NumPy arrays, which `packed_json` stores
GRID = "#edf0f3"


def chart(traces: list[Chart], height: float, **layout: Any) -> Chart:
    usual = {
        "height": round(height),
        "margin": {"l": 52, "r": 8, "t": 30, "b": 44},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "showlegend": True,
        "plot_bgcolor": "rgba(0,0,0,0)",
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white"},
        "dragmode": False,
    }
    return {"data": traces, "layout": usual | layout}


def axis(title: str = "", **settings: Any) -> Chart:
    usual = {"gridcolor": GRID, "zeroline": False, "automargin": True, "exponentformat": "e"}
    heading = {"text": text(title, 60), "font": {"size": 12, "color": MUTED}, "standoff": 6}
    return usual | {"title": heading, "tickfont": {"color": MUTED, "size": 11}} | settings


def line(x: Any, y: Any, colour: str, width: float, name: str = "", **more: Any) -> Chart:
    """It is in the legend if it has a name."""
    style = {"color": colour, "width": width} | more.pop("line", {})
    trace = {"x": x, "y": y, "mode": "lines", "line": style, "hoverinfo": "skip"}
    return trace | {"name": text(name), "showlegend": bool(name)} | more


def text(name: str, length: int = 40) -> str:
    """plotly reads tags in text, and a user's name has none."""
    return html.escape(shorten(name, length), quote=False)


def faded(colour: str, alpha: float) -> str:
    return f"rgba({','.join(map(str, bytes.fromhex(colour[1:])))},{alpha})"
