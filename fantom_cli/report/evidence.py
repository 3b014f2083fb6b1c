"""The figure beside the answer: a variable against what was expected, or surprise over time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, ScalarFormatter

from fantom_cli.core.series import Series
from fantom_cli.report.findings import Findings
from fantom_cli.report.story import in_time_order, lines_of, main_pairs
from fantom_cli.report.style import BLUE, INK, MUTED, RED, shorten
from fantom_cli.report.timeline import BINS, set_time_axis

SIZE = (5.3, 2.7)  # inches: half a wide page, and still legible across a phone
_FEW_ROWS = 80  # up to which each reading gets a dot
_TICKS = (3, 6)


def evidence_figures(findings: Findings) -> dict[str, Figure]:
    """`surprise` for a monitored recording, `evidence` for a change, or nothing."""
    result = findings.result
    if "surprise" in result.regimes:
        return {"surprise": _surprise(findings)}
    pairs = main_pairs(result) if "expected" in result.tables else []
    if not pairs or not findings.series.n_variables:
        return {}
    expected, changes = (
        lines_of(result.tables[name], *pairs[0]) for name in ("expected", "changes")
    )
    return (
        {"evidence": _evidence(findings.series, expected, changes.iloc[0])} if len(expected) else {}
    )


def _evidence(series: Series, expected: pd.DataFrame, top: pd.Series) -> Figure:
    numbers = pd.Index(
        np.arange(series.n_rows) if series.source_rows is None else series.source_rows
    )
    rows = numbers.get_indexer(expected["row"])
    figure, axes = _frame()
    shown = series.select([top["variable"]]).between(rows[0], rows[-1] + 1)
    x = set_time_axis(axes, shown, _TICKS)
    at, middle = x[rows - rows[0]], expected["expected"].to_numpy()
    band = 2 * expected["deviation"].to_numpy()
    axes.fill_between(at, middle - band, middle + band, color=BLUE, alpha=0.2, linewidth=0)
    marker = "." if len(rows) <= _FEW_ROWS else None
    values, name = shown.values[rows - rows[0], 0], shorten(top["variable"], 30)
    axes.plot(at, values, color=INK, linewidth=0.6, marker=marker, markersize=4)
    axes.plot(at, middle, color=BLUE, linewidth=0.9)
    labels = [name, f"as regime {top['against']} predicts"]
    if 0 <= (began := numbers.get_loc(top["onset_row"]) - rows[0]) < len(x):
        axes.axvline(x[began], color=RED, linewidth=1, linestyle=":")
        labels.append("onset")
    axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-3, 5))
    _legend(axes, labels)
    return figure


def _surprise(findings: Findings) -> Figure:
    rows, threshold = in_time_order(findings.result), findings.result.run["alarm_threshold"]
    figure, axes = _frame()
    x = set_time_axis(axes, findings.series, _TICKS)
    starts = np.unique(np.linspace(0, len(x), 2 * BINS, endpoint=False).astype(int))
    x, peaks = x[starts], np.maximum.reduceat(rows["surprise"].to_numpy(), starts)
    axes.plot(x, peaks, color=INK, linewidth=0.6)
    axes.axhline(threshold, color=RED, linewidth=1, linestyle="--")
    axes.fill_between(x, 0, peaks, where=peaks > threshold, color=RED, alpha=0.25, linewidth=0)
    axes.set_yscale("symlog", linthresh=threshold)
    ticks = [0, round(threshold, 1), *(t for t in (20, 50, 100, 300) if t < 1.3 * peaks.max())]
    axes.set(yticks=ticks, ylim=(0, 1.3 * max(peaks.max(), threshold)))
    axes.yaxis.set(major_formatter=ScalarFormatter(), minor_locator=NullLocator())
    _legend(axes, ["surprise", "alarm threshold"])
    return figure


def _frame() -> tuple[Figure, Axes]:
    figure = Figure(SIZE)
    axes = figure.add_axes((0.115, 0.18, 0.85, 0.66))
    axes.spines[["right", "top"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(colors=MUTED, labelsize=9)
    axes.margins(x=0.01)
    return figure, axes


def _legend(axes: Axes, labels: list[str]) -> None:
    axes.figure.legend(
        axes.lines,
        labels,
        loc="upper center",
        ncols=len(labels),
        frameon=False,
        handlelength=1.2,
        handletextpad=0.4,
        columnspacing=1,
        borderaxespad=0,
    )
