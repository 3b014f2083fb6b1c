"""`result.plot`: the timeline and the graphs, or the part of them that is asked for."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.report.draw_graph import draw_graph
from fantom_cli.report.figures import (
    GRAPH_SIDE,
    WIDTH,
    needs_matrix,
    place_timeline,
    timeline_height,
)
from fantom_cli.report.findings import Findings
from fantom_cli.report.pictures import Picture, regime_picture
from fantom_cli.report.style import drawing
from fantom_cli.report.timeline import draw_timeline
from fantom_cli.report.traces import Timeline


def plot_series(
    findings: Findings,
    regime: int | None = None,
    variables: Sequence[str] | None = None,
    time_range: tuple[Any, Any] | None = None,
    axes: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """The arguments are those of `Result.plot`."""
    names = _chosen(findings.result, variables)
    pictures = _pictures(findings, regime, names)
    lanes = findings.lanes
    if variables is not None and findings.series.n_variables:
        lanes = findings.series.select([name for name in names if name in findings.series.names])
    start, stop = _rows(findings.series, time_range)
    timeline = Timeline(lanes.between(start, stop), findings.labels[start:stop])
    with drawing():
        if axes is None:
            panels = _new_panels(timeline, len(pictures))
        else:
            given = list(np.ravel(np.asarray(axes, dtype=object)))
            panels = _given_panels(given, len(pictures), regime, time_range)
        if panels[0] is not None:
            draw_timeline(panels[0], timeline)
        for panel, picture in zip(panels[1:], pictures, strict=False):
            panel.set_box_aspect(1)
            draw_graph(panel, picture, names, needs_matrix(findings, names))
    return panels[-1].get_figure(root=True)


def _chosen(result: Result, variables: Sequence[str] | None) -> list[str]:
    if variables is None:
        return list(result.variables)
    names = [variables] if isinstance(variables, str) else [*dict.fromkeys(map(str, variables))]
    if not names or not set(names) <= set(result.variables):
        raise InputError(f"variables is {names}: choose from {', '.join(result.variables)}.")
    return names


def _pictures(findings: Findings, regime: int | None, names: list[str]) -> list[Picture]:
    if regime is not None and regime not in findings.graphs:
        raise InputError(f"Regime {regime!r} has no graph: choose from {list(findings.graphs)}.")
    return [
        regime_picture(
            number,
            {e for e in findings.graphs[number] if e.cause in names and e.effect in names},
            findings.result.edges,
        )
        for number in (findings.regimes_drawn if regime is None else [regime])
    ]


def _rows(series: Series, time_range: tuple[Any, Any] | None) -> tuple[int, int]:
    """The first row within the range, and the one after the last."""
    if time_range is None:
        return 0, series.n_rows
    time = pd.Series(np.arange(series.n_rows) if series.time is None else series.time)
    try:
        start, end = time_range
        inside = time.between(
            time.min() if start is None else start, time.max() if end is None else end
        )
    except (TypeError, ValueError):
        inside = time.isna()
    if not inside.any():
        raise InputError(
            f"time_range is {time_range!r}, which holds no row: give a start and an end between "
            f"{time.min()} and {time.max()}."
        )
    rows = np.flatnonzero(inside)
    return int(rows[0]), int(rows[-1]) + 1


def _new_panels(timeline: Timeline, n_graphs: int) -> list[Any]:
    from matplotlib import pyplot  # late, since it chooses a backend

    below = GRAPH_SIDE * math.ceil(n_graphs / 2)
    height = timeline_height(timeline) + below
    figure = pyplot.figure(figsize=(WIDTH, height))
    panels = [place_timeline(figure, timeline)]
    for place in range(n_graphs):
        bottom = below - GRAPH_SIDE * (place // 2 + 1)
        panels.append(figure.add_axes((place % 2 / 2, bottom / height, 0.5, GRAPH_SIDE / height)))
    return panels


def _given_panels(
    axes: list[Any], n_graphs: int, regime: int | None, time_range: tuple[Any, Any] | None
) -> list[Any]:
    """The timeline's, or None, and then the graphs'."""
    if not all(isinstance(own, Axes) for own in axes) or len(axes) not in (1, 1 + n_graphs):
        raise InputError(
            f"axes must be one matplotlib Axes, or {1 + n_graphs}: the timeline's and each graph's."
        )
    if len(axes) > 1 or regime is None:
        return axes
    if time_range is not None:
        raise InputError("One Axes with a regime takes its graph, which has no time_range.")
    return [None, *axes]
