"""The row at which one variable left its old equation."""

import numpy as np

from fantom_cli.methods.fantom.diagnosis.contrast import Contrast
from fantom_cli.methods.fantom.diagnosis.equation import Equation

_TAIL_FREEDOM = 4
_FAR = 10  # usual deviations, from which a row cannot speak for the earlier mechanism


def switch_rows(contrast: Contrast) -> tuple[np.ndarray, np.ndarray]:
    """The two stretches that meet at the first switch from the earlier regime to the later.

    Where they never meet, the first is empty and the second is the later regime's first stretch.
    """
    before, after = (
        np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        for rows in (contrast.before, contrast.after)
    )
    ending = {int(run[-1]) + 1: run for run in before}
    later = next((run for run in after if run[0] in ending), after[0])
    return ending.get(int(later[0]), later[:0]), later


def onset(contrast: Contrast) -> int:
    """The likeliest row for a single switch, which need not be the regime's own first row."""
    earlier, later = switch_rows(contrast)
    rows = contrast.read(np.concatenate([earlier, later]))
    if not len(earlier) or not len(rows):
        return int(later[0])
    usual, strayed = contrast.usual, contrast.departures[contrast.read(contrast.after)]
    departures = contrast.departures[rows]
    gains = _losses(departures - usual.mean, usual.deviation)
    gains -= _losses(departures - strayed.mean(), max(usual.deviation, strayed.std()))
    gains /= usual.span  # neighbouring departures repeat each other
    if contrast.new is not None:
        by_step = _misfit(contrast, contrast.old, contrast.before, rows)
        by_step -= _misfit(contrast, contrast.new, contrast.after, rows)
        # At rest on a far level, a smooth variable's steps look as they did before.
        is_far = np.abs(departures - usual.mean) > _FAR * usual.deviation
        gains += np.where(is_far, by_step.clip(min=0), by_step)
    return int(rows[gains[::-1].cumsum()[::-1].argmax()])


def _misfit(
    contrast: Contrast, equation: Equation, own: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    noise = 1.25 * np.abs(equation.shocks(contrast.readings, contrast.read(own))).mean()
    return _losses(equation.shocks(contrast.readings, rows), max(contrast.floor, noise))


def _losses(values: np.ndarray, scale: float) -> np.ndarray:
    return np.log(scale) + (_TAIL_FREEDOM + 1) / 2 * np.log1p((values / scale) ** 2 / _TAIL_FREEDOM)
