"""What a link looks like: its curve over the data, and its response in time.

Both come straight from the mechanisms, since a simulation for each link would outlast the fit.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fantom_cli.core.series import Series
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.preparation.readings import ticks
from fantom_cli.report.findings import Findings
from fantom_cli.report.links import Link
from fantom_cli.report.traces import stripes

if TYPE_CHECKING:
    from fantom_cli.methods.fantom.model.mechanism import Mechanism
    from fantom_cli.methods.fantom.model.readings import Readings
    from fantom_cli.methods.fantom.model.switching import SwitchingModel

_EXCERPT_ROWS, _EXCERPT_CELLS = 3_000, 200_000  # of a regime, from which its dots are taken
_BACKGROUND_ROWS = 30  # of each regime, over which the other causes are averaged
_CURVE_POINTS = 25
_RUNAWAY = 3  # a response's growth over its second half; that of a ramp is 2
_TRIMMED = 0.01  # of the dots at either end, or one outlier would squeeze the others
_LEAST_STEPS, _MOST_STEPS = 30, 300


class Shape(NamedTuple):
    """Of one link in one regime. Without a mechanism there are only the plain readings."""

    dots: np.ndarray  # (2, rows) the cause, and the curve's value there plus the row's residual
    curve: np.ndarray | None = None  # (2, points) the partial dependence (Friedman, 2001)
    response: np.ndarray | None = None  # (steps,) to one unit more of the cause in one row


def link_shapes(
    findings: Findings, wanted: Sequence[tuple[Link, list[int]]], n_dots: int
) -> list[dict[int, Shape]]:
    """For each link, its shape in each of the regimes beside it."""
    model = None
    if arrays := findings.result.model:
        from fantom_cli.methods.fantom import old_formats  # late, as other methods need no engine

        model = old_formats.mechanisms_of(arrays) if old_formats.is_current(arrays) else None
    causes = list(dict.fromkeys(link.cause for link, _ in wanted))
    numbers = sorted({number for _, own in wanted for number in own})
    regimes = {k: _Regime(_excerpt(findings, k), model, k, causes, n_dots) for k in numbers}
    return [_shapes(link, {k: regimes[k] for k in own}) for link, own in wanted]


def _shapes(link: Link, regimes: dict[int, _Regime]) -> dict[int, Shape]:
    lag = link.lags[0] if link.lags else 0
    fitted = {k: own for k, own in regimes.items() if own.knows(link)}
    if link.kind != "directed" or not any(own.uses(link) for own in fitted.values()):
        return {k: Shape(own.plain(link, lag)) for k, own in regimes.items()}
    return {k: own.shape(link, lag, list(fitted.values())) for k, own in fitted.items()}


class _Regime:
    """An excerpt of its rows, with its mechanisms if there are any."""

    def __init__(
        self,
        series: Series,
        model: SwitchingModel | None,
        number: int,
        causes: list[str],
        n_dots: int,
    ) -> None:
        self.series, self.model, self.causes, self.n_dots = series, model, causes, n_dots
        numbers = model.regime_numbers.tolist() if model and series.values.size else []
        self.places = {name: at for at, name in enumerate(model.names if model else ())}
        self.mechanisms = model.regime(numbers.index(number)) if model and number in numbers else {}
        self._residuals: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def knows(self, link: Link) -> bool:
        return link.cause in self.places and self.places.get(link.effect) in self.mechanisms

    def uses(self, link: Link) -> bool:
        return self.places[link.cause] in self.mechanisms[self.places[link.effect]].causes

    def plain(self, link: Link, lag: int) -> np.ndarray:
        if not {*link[:2]} <= {*self.series.names}:
            return np.empty((2, 0))
        pair = self.series.select(link[:2])
        rows = pair.without_gaps().usable_rows(lag)
        dots = np.array([pair.values[rows - lag, 0], pair.values[rows, 1]])
        return dots[:, _sample(np.flatnonzero(np.isfinite(dots).all(0)), self.n_dots)]

    def shape(self, link: Link, lag: int, compared: list[_Regime]) -> Shape:
        """The other causes are averaged over all `compared`, so equal mechanisms coincide."""
        cause, own = self.places[link.cause], self.mechanisms[self.places[link.effect]]
        steps = self._responses[:, own.variable, self.causes.index(link.cause)]
        response = steps if np.isfinite(steps).all() else None
        rows, residuals = self._residuals_of(own)
        kept = rows - lag >= self.readings.start[rows]
        kept[kept] = self.readings.seen[cause, rows[kept] - lag]
        if not kept.any():
            return Shape(np.empty((2, 0)), response=response)
        x = self.readings.values[cause, rows - lag * kept]
        low, high = np.quantile(x[kept], [_TRIMMED, 1 - _TRIMMED], method="nearest")
        kept &= (low <= x) & (x <= high)
        x, grid = x[kept], np.unique(np.linspace(low, high, _CURVE_POINTS))
        terms = np.hstack([other._background(own) for other in compared])
        terms = np.repeat(terms[None], len(grid), axis=0)
        terms[:, own.causes == cause] = grid[:, None, None]
        curve = own.moments(terms)[0].mean(1)
        dots = np.array([x, np.interp(x, grid, curve) + residuals[kept]])
        return Shape(dots, np.array([grid, curve]), response)

    @cached_property
    def readings(self) -> Readings:
        assert self.model
        return self.model.read(self.series)

    def _background(self, mechanism: Mechanism) -> np.ndarray:
        rows = _sample(np.arange(self.series.n_rows), _BACKGROUND_ROWS)
        return mechanism.terms(self.readings, rows)

    def _residuals_of(self, mechanism: Mechanism) -> tuple[np.ndarray, np.ndarray]:
        if mechanism.variable not in self._residuals:
            prediction = mechanism.predict(self.readings)
            rows = _sample(np.flatnonzero(prediction.known), self.n_dots)
            self._residuals[mechanism.variable] = rows, prediction.residual[rows]
        return self._residuals[mechanism.variable]

    @cached_property
    def _responses(self) -> np.ndarray:
        """(steps, variables, causes) along all paths, with each term at its mean slope."""
        own, size = list(self.mechanisms.values()), len(self.places)
        effects = np.concatenate([np.full(len(one.causes), one.variable) for one in own])
        causes = np.concatenate([one.causes for one in own])
        lags = np.concatenate([one.lags for one in own])
        slopes = np.concatenate([self._slopes(one) for one in own])
        present, reach = np.eye(size), int(lags.max())
        present[effects[lags == 0], causes[lags == 0]] -= slopes[lags == 0]
        within_row = sparse.csr_array(np.linalg.inv(present))
        weights = sparse.csr_array((slopes, (effects, np.arange(len(slopes)))), (size, len(slopes)))
        steps = np.clip(3 * reach, _LEAST_STEPS, max(_MOST_STEPS, reach))
        values = np.zeros((reach + steps + 1, size, len(self.causes)))
        pushes = np.equal.outer(list(self.places), self.causes)
        for row in range(reach, len(values)):
            earlier = weights @ values[row - lags, causes]  # this row's own terms are still 0
            values[row] = within_row @ (earlier + pushes * (row == reach))
        # Straight lines can run away where the curves that they stand for do not.
        assert self.model
        units = np.array([sensor.deviation for sensor in self.model.sensors])
        sizes = np.abs(values[reach:] / units[:, None]).max(1)
        is_stable = sizes[-1] <= _RUNAWAY * sizes[: steps // 2].max(0)
        return np.where(is_stable, values[reach:], np.nan)

    def _slopes(self, mechanism: Mechanism) -> np.ndarray:
        """(terms,) over a deviation either way, as a tangent says little of a quantised cause."""
        terms, steps = self._background(mechanism), np.diag(mechanism.units)[..., None]
        lower, upper = mechanism.moments(np.array([terms - steps, terms + steps]))[0].mean(-1)
        return (upper - lower) / (2 * mechanism.units)


def _excerpt(findings: Findings, regime: int) -> Series:
    """Its longest segments, end to end, at equal steps of time."""
    series, parts = findings.series, []
    room = min(_EXCERPT_ROWS, _EXCERPT_CELLS // max(1, series.n_variables))
    segments = stripes(findings.labels).get(regime, np.empty((0, 2), dtype=int))
    for start, stop in sorted(segments.tolist(), key=lambda ends: ends[0] - ends[1]):
        if room > 0:
            parts.append(np.arange(start, min(stop, start + room)))
            room -= len(parts[-1])
    rows = np.sort(np.concatenate([np.empty(0, dtype=int), *parts]))
    rows = rows[findings.labels[rows] == regime]
    breaks = np.flatnonzero((np.diff(rows) > 1) | np.isin(rows[1:], series.breaks)) + 1
    time = None if series.time is None else series.time[rows]
    excerpt = Series(series.values[rows], series.names, time, tuple(breaks.tolist()))
    grid = Preparation.from_arrays(findings.result.model).grid
    if grid is None or grid.holds == "mean" or time is None or len(rows) < 2:
        return excerpt
    # Only a recording that a saved model labelled can be finer than the grid.
    beat = float(np.median(np.diff(ticks(time))))
    is_finer = "labelled_with" in findings.result.run and 0 < beat < 0.6 * grid.step
    places, gaps = grid.place(excerpt, grid.step / round(grid.step / beat) if is_finer else None)
    table = pd.DataFrame(excerpt.values).groupby(places).first().reindex(range(places[-1] + 1))
    values = (table.ffill() if grid.holds == "last" else table).to_numpy()
    breaks = np.union1d(gaps, places[breaks])
    return replace(excerpt, values=values, time=None, breaks=tuple(breaks.tolist()))


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    """At random places, since a regular stride could fall in step with a cycle."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])
