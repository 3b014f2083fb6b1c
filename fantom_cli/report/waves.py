"""The page of a wave method: variables laid out by wave, and every mark put into words."""

import io
import re
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.result import Result
from fantom_cli.report.html import render, scripts
from fantom_cli.report.style import drawing
from fantom_cli.report.wave_figure import MAX_ROWS, columns_by_wave, plot_waves

MAX_LISTED = 500  # edges in one table of the page

_SENTENCES = {
    ("tail", "arrow"): "{a} is an ancestor of {b}, and not the reverse.",
    ("tail", "circle"): "{a} is an ancestor of {b}; the reverse is unknown.",
    ("tail", "tail"): "Each is an ancestor of the other: feedback, unless selection explains it.",
    ("circle", "arrow"): "{b} is no ancestor of {a}; the reverse is unknown.",
    ("arrow", "arrow"): "Neither is an ancestor of the other; something else links them.",
    ("circle", "circle"): "They are linked; the direction is unknown.",
}
_FIGURES = {
    "sensitivity": "Share of the known causes that got a tail. Higher is better.",
    "fallout": "Share of the ends known to be no ancestor that got a tail. Lower is better.",
    "distance": "From perfect sensitivity and fallout. Lower is better.",
    "merged_fallout": (
        "The last two waves were treated as one and the search repeated: the share of the edges "
        "between them with a tail at the later end, against time. Lower is better."
    ),
}


def render_wave_page(result: Result, dataset: Dataset | None = None) -> str:
    edges = _described(result)
    ancestral = [edge for edge in edges if edge["cause_mark"] == "tail"]
    by_wave = columns_by_wave(result)
    figures = [
        {"name": name, "meaning": meaning, "value": result.metrics[name]}
        | {end: result.metrics.get(f"{name}_{end}") for end in ("low", "high")}
        for name, meaning in _FIGURES.items()
        if name in result.metrics
    ]
    return render(
        "waves.html",
        kind="Ancestry across waves",
        variables=result.variables,
        scripts=scripts(has_charts=False),
        run=result.run,
        metrics=result.metrics,
        n_waves=len(by_wave),
        n_variables=len(result.variables),
        is_cropped=len({column for wave in by_wave.values() for column in wave}) > MAX_ROWS,
        max_rows=MAX_ROWS,
        figure=_inline_svg(plot_waves(result)),
        key=[(*marks, text.format(a="A", b="B")) for marks, text in _SENTENCES.items()],
        ancestral=ancestral,
        n_mutual=sum(edge["effect_mark"] == "tail" for edge in ancestral),
        others=[edge for edge in edges if edge["cause_mark"] != "tail"],
        max_listed=MAX_LISTED,
        has_bootstraps="bootstrap_marks" in result.tables,
        figures=figures,
    )


def _inline_svg(figure: Figure) -> str:
    """The figure as an element that scales with the page. Its text stays text, and is escaped."""
    buffer = io.StringIO()
    with drawing():
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", metadata=blank)
    _, opening, body = re.split(r"(<svg[^>]*>)", buffer.getvalue(), maxsplit=1)
    view_box = re.findall(r'viewBox="[^"]*"', opening)[0]
    return f'<svg role="img" {view_box}>{body}'


def _described(result: Result) -> list[dict[str, Any]]:
    """The edges, best supported first, each with its sentence."""
    edges: pd.DataFrame = result.edges
    order = ["score"]
    if "bootstrap_marks" in result.tables and len(edges):
        edges = edges.merge(result.tables["bootstrap_marks"], on=["cause", "effect"], how="left")
        order.append("cause_tail")
    rows = edges.sort_values(order, ascending=False, kind="stable").to_dict("records")
    for row in rows:
        sentence = _SENTENCES[row["cause_mark"], row["effect_mark"]]
        row["sentence"] = sentence.format(a=row["cause"], b=row["effect"])
    return rows
