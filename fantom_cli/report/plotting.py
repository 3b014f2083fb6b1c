"""`result.plot`: the timeline and the graphs, or the part of them that is asked for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.report import links, time_charts
from fantom_cli.report.draw_graph import draw_graph
from fantom_cli.report.figures import new_panels, whole_diagram
from fantom_cli.report.findings import Findings, chosen_names
from fantom_cli.report.run_figure import draw_timeline
from fantom_cli.report.style import drawing


def plot_series(
    findings: Findings,
    regime: int | None = None,
    variables: Sequence[str] | None = None,
    time_range: tuple[Any, Any] | None = None,
    axes: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """The arguments are those of `Result.plot`."""
    names, lanes = list(findings.result.variables), list(findings.lanes.names)
    if variables is not None:
        names = chosen_names(variables, names)
        lanes = [name for name in names if name in findings.series.names]
    if regime is not None and regime not in findings.graphs:
        raise InputError(f"Regime {regime!r} has no graph: choose from {list(findings.graphs)}.")
    views = sorted(links.views(findings, names, regime), key=lambda view: view.regime)
    timeline = time_charts.timeline(findings, lanes, _rows(findings.series, time_range))
    with drawing():
        if axes is None:
            from matplotlib import pyplot  # late, since it chooses a backend

            panels = new_panels(timeline, len(views), pyplot.figure)
        else:
            given = list(np.ravel(np.asarray(axes, dtype=object)))
            panels = _given_panels(given, len(views), regime, time_range)
        if panels[0] is not None:
            draw_timeline(panels[0], timeline)
        for panel, view in zip(panels[1:], views, strict=False):
            panel.set_box_aspect(1)
            draw_graph(panel, whole_diagram(findings, view, names))
    return panels[-1].get_figure(root=True)


def _rows(series: Series, time_range: tuple[Any, Any] | None) -> slice:
    if time_range is None:
        return slice(None)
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
    return slice(int(rows[0]), int(rows[-1]) + 1)


def _given_panels(
    axes: list[Any], n_graphs: int, regime: int | None, time_range: tuple[Any, Any] | None
) -> list[Any]:
    """The timeline's, or None, and then the graphs'."""
    if not all(isinstance(panel, Axes) for panel in axes) or len(axes) not in (1, 1 + n_graphs):
        raise InputError(
            f"axes must be one matplotlib Axes, or {1 + n_graphs}: the timeline's and each graph's."
        )
    if len(axes) > 1 or regime is None:
        return axes
    if time_range is not None:
        raise InputError("One Axes with a regime takes its graph, which has no time_range.")
    return [None, *axes]
