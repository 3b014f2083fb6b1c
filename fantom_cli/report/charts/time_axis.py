"""The time axis of a chart, and the marks that lie along it, in a bounded size for any length."""

from collections.abc import Mapping, Sequence

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.report.charts.marks import Axis, Band, Chart, Line, Mark, Panel
from fantom_cli.report.clock import as_dates, stamp_texts
from fantom_cli.report.style import BLUE, INK, MUTED, shorten

_MOST_STRIPES, _MOST_BREAKS = 1_500, 100  # more would be thinner than a pixel, or hide the data
_SHORT_GAP = 10  # rows, through which a line runs on, or a rarely read sensor would have none
_FEW_ROWS = 80  # up to which each reading gets a dot
_STRIP, _LANE, _ALL_LANES = 14, (64, 220), 300  # pixels; a lane's least and most
_SHADE = 0.12  # the opacity of a strip's colours behind the lanes


class TimeAxis:
    """Runs along the stamps of a series, unless they restart or gaps would take most of the width.

    Its methods take rows as places in that series, counted from 0.
    """

    def __init__(self, series: Series) -> None:
        self.series, time, ticks = series, series.time, None
        self.x = np.arange(series.n_rows + 1)  # where each row starts, and where the last ends
        if time is None:
            title = "row"
            self.x += 0 if series.source_rows is None else series.source_rows.min()
        elif _is_even(time):
            dates = as_dates(time)
            title = "time" if dates is None else "" if dates is time else "UTC"
            starts = time if dates is None else dates
            self.x = np.append(starts, starts[-1] + np.median(np.diff(starts)))
        else:
            title, rows = "", np.linspace(0, 0.92 * (series.n_rows - 1), 6).astype(int)
            ticks = dict(zip(rows.tolist(), self.stamps(rows), strict=True))
        self.axis = Axis(title, self.x[[0, -1]], ticks)

    def stamps(self, rows: np.ndarray) -> np.ndarray:
        """Each row's stamp as text. Further lines give the date of a count, and the recording."""
        time, recording = self.series.time, self.series.recording
        if time is None:
            return "row " + stamp_texts(self.x[rows])
        texts = stamp_texts(time[rows])
        if time.dtype.kind != "M" and (dates := as_dates(time)) is not None:
            texts = texts + "\n" + stamp_texts(dates[rows]) + " UTC"
        if recording is not None:
            texts = texts + "\n" + np.array([shorten(str(name)) for name in recording[rows]], str)
        return texts

    def readings(
        self, values: np.ndarray, most: int, label: str = "", exact: Sequence[int] = ()
    ) -> Line | Band:
        """A line through the `values` (rows,), or their range as a band if there are over `most`.

        The band has a quarter as many bins, and gives each of the `exact` rows its own.
        """
        breaks = [row for row in self.series.breaks if row < len(values)]
        column = Series(values[:, None], ("",), breaks=tuple(breaks))
        is_long_gap = np.isnan(column.bridged(max(_SHORT_GAP, len(values) // 100)).values[:, 0])
        rows = np.flatnonzero(np.isfinite(values) | is_long_gap)
        cuts = np.array(breaks if len(breaks) <= most // 4 else [], dtype=int)
        if len(rows) <= most:
            at = np.searchsorted(rows, cuts)
            rows, y = np.insert(rows, at, cuts), np.insert(values[rows], at, np.nan)
            line = Line(self.x[rows], y, label=label, hover=self.stamps(rows))
            return line._replace(marker="circle") if len(rows) <= _FEW_ROWS else line
        starts = rows[np.linspace(0, len(rows) - 1, most // 4).astype(int)]
        starts = np.unique(np.concatenate([starts, cuts, rows[np.isin(rows, exact)]]))
        at = np.searchsorted(starts, cuts)
        low, high = (np.insert(f.reduceat(values, starts), at, np.nan) for f in (np.fmin, np.fmax))
        rows = np.insert(starts, at, cuts)
        return Band(self.x[rows], low, high, INK, 0.5, label, 0.5, self.stamps(rows))

    def prediction(self, rows: np.ndarray, values: np.ndarray, label: str) -> Line:
        line = Line(self.x[rows], values, BLUE, 1.4, label, hover=self.stamps(rows))
        return line._replace(marker="circle") if len(rows) == 1 else line

    def stripes(self, is_marked: np.ndarray, colour: str, label: str = "") -> list[Band]:
        """One band, from 0 to 1, over the rows that are marked; or none if there are none."""
        rows = np.arange(len(is_marked))
        if np.count_nonzero(np.diff(is_marked)) > _MOST_STRIPES:  # a sample looks the same
            rows = np.linspace(0, len(rows) - 1, _MOST_STRIPES).astype(int)
        turns = np.flatnonzero(np.diff(is_marked[rows], prepend=False, append=False))
        ends = np.append(rows, len(is_marked))[turns].reshape(-1, 2)
        low = np.tile([0, 0, np.nan], len(ends))
        band = Band(self.x[ends[:, [0, 1, 1]].ravel()], low, low + 1, colour, 1, label)
        return [band] if len(ends) else []

    def rules(self, rows: Sequence[int], label: str, colour: str = INK) -> list[Line]:
        """One dotted line, from 0 to 1 at each of the rows; or none if there are none."""
        x, y = self.x[np.repeat(rows, 3).astype(int)], np.tile([0, 1, np.nan], len(rows))
        return [Line(x, y, colour, 1.2, label, "dotted")] if 0 < len(rows) <= _MOST_BREAKS else []

    def chart(
        self,
        lanes: Sequence[Panel],
        strips: Mapping[str, list[Band]] | None = None,
        rules: Sequence[Line] = (),
    ) -> Chart:
        """The `strips` lie above the lanes, by title, and the last of them also shades them."""
        height = np.clip(_ALL_LANES // max(1, len(lanes)), *_LANE)
        hidden = Axis(limits=np.array([0, 1]), is_hidden=True)
        above = [
            Panel(marks, hidden, _STRIP, name, MUTED) for name, marks in (strips or {}).items()
        ]
        shading = [*strips.values()][-1] if strips and lanes else []
        backdrop: list[Mark] = [band._replace(opacity=_SHADE, label="") for band in shading]
        backdrop += [*rules, *self.rules(self.series.breaks, "gap or new recording")]
        panels = [*above, *(panel._replace(height=height) for panel in lanes)]
        return Chart("time", self.axis, panels, backdrop)


def lane(title: str, *marks: Mark, limits: Sequence[float] | None = None) -> Panel:
    """A panel for `TimeAxis.chart`, which sets its height."""
    return Panel(marks, Axis(limits=None if limits is None else np.array(limits)), 0, title)


def _is_even(time: np.ndarray) -> bool:
    """Whether the stamps rise, and gaps take less than half of their span."""
    steps = np.diff(time).astype(float)
    is_rising = len(steps) > 0 and (steps >= 0).all()
    return bool(is_rising and 0 < steps.sum() < 2 * len(time) * np.median(steps))
