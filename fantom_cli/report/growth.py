"""Tells steady growth from an event, since a search for regimes cuts compound growth in pieces."""

import numpy as np
import pandas as pd

_SPANS = (1, 5, 25)  # rows, over which a move is measured
_TREND, _BREAK = 3.0, 4.5  # standard errors, from which each is believed
_LEAST_GROWTH = 1.5  # a factor, under which growth is a drift that the mechanisms allow for
_SAME_SPREAD = 1.5  # the ratio up to which two segments' steps count as equally large


def grows_steadily(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the readings (rows,) rise by the same percentage on either side of every switch."""
    seen = np.isfinite(values)
    values, labels = values[seen], labels[seen]
    if len(values) < 2 * _SPANS[-1] or values.min() <= 0:
        return False
    if values[-_SPANS[-1] :].mean() < _LEAST_GROWTH * values[: _SPANS[-1]].mean():
        return False
    logs, switches = pd.Series(np.log(values)), np.flatnonzero(np.diff(labels)) + 1
    moves = {span: logs.rolling(span).mean().diff(span).shift(1 - span) for span in _SPANS}
    errors = [own.std() * np.sqrt(span / len(own)) for span, own in moves.items()]
    if not any(own.mean() > _TREND * e for own, e in zip(moves.values(), errors, strict=True)):
        return False
    segments = np.searchsorted(switches, logs.index, side="right")
    return not _spread_differs(moves[1], segments) and not any(
        _breaks(own, span, segments, switches) for span, own in moves.items()
    )


def _breaks(moves: pd.Series, span: int, segments: np.ndarray, switches: np.ndarray) -> bool:
    """Whether there is a leap at a switch, or a segment with a rate of its own."""
    departures = moves - moves.median()
    usual = 1.5 * departures.abs().median()  # a deviation that the leap itself does not swell
    leaps = departures.abs().rolling(2 * span + 1, 1, center=True).max()[switches]
    rates = departures.groupby(segments).agg(["mean", "count"])
    errors = usual * np.sqrt(span / rates["count"].clip(span))
    return bool((leaps > _BREAK * usual).any() or (rates["mean"].abs() > _BREAK * errors).any())


def _spread_differs(steps: pd.Series, segments: np.ndarray) -> bool:
    found = steps.groupby(segments).agg(["std", "count"])
    error = np.sqrt((1 / found["count"]).rolling(2).sum() / 2)  # of the log of a ratio
    ratio = np.log(found["std"].clip(1e-9)).diff().abs()
    return bool((ratio > np.maximum(np.log(_SAME_SPREAD), _TREND * error)).any())
