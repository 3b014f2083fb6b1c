"""What a link looks like: its curve over the data, and its response in time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.series import Series
from fantom_cli.data.preparation.readings import ticks
from fantom_cli.report.findings import Findings
from fantom_cli.report.lanes import stripes
from fantom_cli.report.links import Link

if TYPE_CHECKING:
    from fantom_cli.methods.fantom.model.mechanism import Mechanism
    from fantom_cli.methods.fantom.model.readings import Readings
    from fantom_cli.methods.fantom.model.switching import SwitchingModel

_EXCERPT_ROWS, _EXCERPT_CELLS = 3_000, 200_000  # of a regime, from which its dots are taken
_BACKGROUND_ROWS = 30  # of each regime, over which the other causes are averaged
_CURVE_POINTS = 25
_TRIMMED = 0.01  # of the dots at either end, or one outlier would squeeze the others
_LEAST_STEPS, _MOST_STEPS = 30, 300


class Shape(NamedTuple):
    """Of one link in one regime. Without a mechanism there are only the plain readings."""

    dots: np.ndarray  # (2, rows) the cause, and the curve's value there plus the row's residual
    curve: np.ndarray | None = None  # (2, points) the partial dependence (Friedman, 2001)
    response: np.ndarray | None = None  # (steps,) for each unit of a small push in one row


def link_shapes(
    findings: Findings, wanted: Sequence[tuple[Link, list[int]]], n_dots: int
) -> list[dict[int, Shape]]:
    """For each link, its shape in each of the regimes beside it."""
    model, regimes = findings.model, {}
    trusted = {own.variable: own.trusted for own in findings.failures.values()}
    for k in sorted({number for _, own in wanted for number in own}):
        links = [link for link, own in wanted if k in own and link.kind == "directed"]
        regimes[k] = _Regime(_excerpt(findings, k), model, k, links, trusted, n_dots)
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
        links: list[Link],
        trusted: dict[int, int],
        n_dots: int,
    ) -> None:
        self.series, self.model, self.n_dots = series, model, n_dots
        self.links, self.trusted = links, trusted
        numbers = model.regime_numbers.tolist() if model and series.values.size else []
        self.places = {name: at for at, name in enumerate(model.names if model else ())}
        self.mechanisms = model.regime(numbers.index(number)) if model and number in numbers else {}
        self._residuals: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def knows(self, link: Link) -> bool:
        return link.cause in self.places and self.places.get(link.effect) in self.mechanisms

    def uses(self, link: Link) -> bool:
        own = self.mechanisms[self.places[link.effect]]
        return self.places[link.cause] in {own.variable, *own.causes}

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
        response = self._responses.get((cause, own.variable))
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
        terms, is_edge = np.tile(terms, len(grid)), own.is_edge(cause, lag)
        terms[is_edge] = grid.repeat(len(terms.T) // len(grid))
        curve = own.moments(terms)[0].reshape(len(grid), -1).mean(1)
        curve += (own.strength(cause, [lag]) - own.slopes @ is_edge) * (grid - x.mean())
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
            self._residuals[mechanism.variable] = (
                rows,
                (prediction.residual - prediction.drift)[rows],
            )
        return self._residuals[mechanism.variable]

    @cached_property
    def _responses(self) -> dict[tuple[int, int], np.ndarray]:
        """By cause and effect, as far ahead as the backtest allows."""
        from fantom_cli.methods.fantom.explain.what_if import WhatIf

        assert self.model
        system = WhatIf(self.model, self.mechanisms)
        pairs = [
            (self.places[link.cause], self.places[link.effect])
            for link in self.links
            if self.knows(link) and self.places[link.cause] in self.mechanisms
        ]
        if not pairs:
            return {}
        causes, effects = (sorted({*own}) for own in zip(*pairs, strict=True))
        reach = max(lag for own in self.mechanisms.values() for _, lag in [(0, 0), *own.links])
        steps = int(np.clip(3 * reach, _LEAST_STEPS, max(_MOST_STEPS, reach)))
        found, responses = system.responses(causes, effects, steps), {}
        for cause, effect in pairs:
            path = system.between(cause, effect) if self.trusted else ()
            rows = min((self.trusted[v] for v in path if v in self.trusted), default=steps + 1)
            if rows > 1:
                responses[cause, effect] = found[:rows, effects.index(effect), causes.index(cause)]
        return responses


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
    grid = findings.preparation.grid
    if grid is None or grid.holds == "mean" or time is None or len(rows) < 2:
        return excerpt
    # Only a recording that a saved model labelled can be finer than the grid.
    beat = float(np.median(np.diff(ticks(time))))
    is_finer = "labelled_with" in findings.result.run and 0 < beat < 0.6 * grid.step
    places, gaps = (grid if is_finer else replace(grid, slowest=None)).place(excerpt)
    table = pd.DataFrame(excerpt.values).groupby(places).first().reindex(range(places[-1] + 1))
    values = (table.ffill() if grid.holds == "last" else table).to_numpy()
    breaks = np.union1d(gaps, places[breaks])
    return replace(
        excerpt, values=values, time=grid.stamps(time, places), breaks=tuple(breaks.tolist())
    )


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    """At random places, since a regular stride could fall in step with a cycle."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])
