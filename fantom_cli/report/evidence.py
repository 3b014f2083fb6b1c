"""The figure of the answer: a variable against what was expected, or surprise over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, ScalarFormatter

from fantom_cli.report.findings import Findings
from fantom_cli.report.story import in_time_order
from fantom_cli.report.style import BLUE, INK, MUTED, RED, shorten
from fantom_cli.report.timeline import BINS, set_time_axis
from fantom_cli.report.traces import Departure, departure

SIZE = (5.3, 2.7)  # inches
_FEW_ROWS = 80  # up to which each reading gets a dot
_TICKS = (3, 6)


def evidence_figures(findings: Findings) -> dict[str, Figure]:
    """`surprise` for a monitored recording, `evidence` for a change, or nothing."""
    result = findings.result
    if "surprise" in result.regimes:
        return {"surprise": _surprise(findings)}
    found = departure(result, findings.series)
    return {"evidence": _evidence(found)} if found else {}


def _evidence(found: Departure) -> Figure:
    series, rows, expected, band, against, onset = found
    figure, axes = _frame()
    x = set_time_axis(axes, series, _TICKS)
    axes.fill_between(x[rows], expected - band, expected + band, color=BLUE, alpha=0.2, linewidth=0)
    marker = "." if len(rows) <= _FEW_ROWS else None
    axes.plot(x[rows], series.values[rows], color=INK, linewidth=0.6, marker=marker, markersize=4)
    axes.plot(x[rows], expected, color=BLUE, linewidth=0.9)
    labels = [shorten(series.names[0], 30), f"as regime {against} predicts"]
    if onset is not None:
        axes.axvline(x[onset], color=RED, linewidth=1, linestyle=":")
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
