"""The page of a wave method."""

import io
import re

from matplotlib.figure import Figure

from fantom_cli.core.result import Result
from fantom_cli.report.charts.waves import MAX_ROWS, columns_by_wave
from fantom_cli.report.figures import plot_waves
from fantom_cli.report.html import render, scripts
from fantom_cli.report.style import drawing
from fantom_cli.report.tables import records


def render_wave_page(result: Result) -> str:
    """The ancestral graph, and its edges in words, from the best supported down."""
    edges, order, by_wave = result.edges, ["score"], columns_by_wave(result)
    if "bootstrap_marks" in result.tables and len(edges):
        edges = edges.merge(result.tables["bootstrap_marks"], on=["cause", "effect"], how="left")
        order.append("cause_tail")
    return render(
        "waves.html",
        result=result,
        run=result.run,
        scripts=scripts(has_charts=False),
        n_waves=len(by_wave),
        n_columns=len({column for wave in by_wave.values() for column in wave}),
        max_rows=MAX_ROWS,
        figure=_inline_svg(plot_waves(result)),
        edges=records(edges.sort_values(order, ascending=False, kind="stable")),
    )


def _inline_svg(figure: Figure) -> str:
    """The figure as an element that scales with the page. Its text stays text, and is escaped."""
    buffer, blank = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with drawing():
        figure.savefig(buffer, format="svg", metadata=blank)
    _, opening, body = re.split(r"(<svg[^>]*>)", buffer.getvalue(), maxsplit=1)
    view_box = re.findall(r'viewBox="[^"]*"', opening)[0]
    return f'<svg role="img" {view_box}>{body}'
