"""Puts rows in time order within each recording, and finds where the series breaks."""

from dataclasses import dataclass

import numpy as np

from fantom_cli.data.reading.clock.steps import Trend, count_crowded, usual_step

GAP_FACTOR = 5.0


@dataclass(frozen=True)
class Timeline:
    order: np.ndarray  # (rows,) each row's place in the input
    breaks: tuple[int, ...]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    restarts: tuple[int, ...] = ()  # the breaks that are no gap in time

    def gap_warning(self, breaks: tuple[int, ...], gap_factor: float) -> tuple[str, ...]:
        """Of the `breaks` that remain once lost rows are put back."""
        if not (gaps := sorted(set(breaks) - set(self.restarts))):
            return ()
        return (
            f"Time has {len(gaps):,} gap(s) of over {gap_factor:g} usual steps, the first before "
            f"data row {self.order[gaps[0]] + 1}; no lag crosses a gap.",
        )


def arrange(
    recordings: np.ndarray, time: np.ndarray | None, gap_factor: float, sorts: bool
) -> Timeline:
    """`recordings` (rows,) numbers each row's recording; `time` (rows,) has no missing stamp.

    Unless time `sorts` them, the rows of a recording keep their order.
    """
    order = np.argsort(recordings, kind="stable")
    joins = np.flatnonzero(np.diff(recordings[order])) + 1
    if time is None:
        return Timeline(order, tuple(joins.tolist()))
    ticks = (time - time.min()).astype(float)
    ordered = order
    if sorts:
        ordered = np.concatenate([own[_time_order(ticks[own])] for own in np.split(order, joins)])
    steps = np.diff(ticks[ordered])
    steps[joins - 1] = np.nan
    gaps, restarts = _gaps(steps, joins, gap_factor), np.flatnonzero(steps < 0) + 1
    notes, warnings = [], []
    if (ordered != order).any():
        notes.append(
            "The rows were out of time order and are sorted, unless dataset.time_column=none; "
            "results keep their order."
        )
    if len(restarts):
        warnings.append(
            f"Time goes back over earlier stamps {len(restarts):,} time(s), first at data row "
            f"{ordered[restarts[0]] + 1}; the rows keep their order, and no lag crosses there."
            + ("" if sorts else " Name the column in dataset.time_column to sort by it.")
        )
    if repeats := int((steps == 0).sum()):
        warnings.append(
            f"{repeats:,} row(s) repeat the time stamp before them and count as separate steps; "
            "if they belong to several recordings, set dataset.id_column."
        )
    no_gaps = (*joins.tolist(), *restarts.tolist())
    breaks = tuple(sorted({*no_gaps, *gaps.tolist()}))
    return Timeline(ordered, breaks, tuple(notes), tuple(warnings), no_gaps)


def _time_order(ticks: np.ndarray) -> np.ndarray:
    rows = np.arange(len(ticks))
    if Trend.of(np.diff(ticks)).falls:
        rows = rows[::-1]
    steps = np.diff(ticks[rows])
    trend = Trend.of(steps)
    if not trend.back:
        return rows
    # A clock that was set back, or trials in one file: sorting would shuffle them together.
    usual = usual_step(steps)
    revisited = count_crowded(np.diff(np.sort(ticks)), usual) - count_crowded(steps, usual)
    if trend.advances and revisited > trend.back:
        return rows
    return rows[np.argsort(ticks[rows], kind="stable")]


def _gaps(steps: np.ndarray, joins: np.ndarray, gap_factor: float) -> np.ndarray:
    """Each recording has its own usual step."""
    limit = np.full(len(steps), np.inf)
    for own, own_limit in zip(np.split(steps, joins), np.split(limit, joins), strict=True):
        if (own > 0).any():
            own_limit[:] = gap_factor * np.median(own[own > 0])
    return np.flatnonzero(steps > limit * (1 + 1e-9)) + 1
