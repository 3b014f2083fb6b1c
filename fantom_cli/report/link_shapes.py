"""What a link looks like: its curve over the data, and its response in time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.report.findings import Findings
from fantom_cli.report.links import Link, View

if TYPE_CHECKING:
    from fantom_cli.methods.fantom.model.mechanism import Mechanism

_EXCERPT_ROWS, _EXCERPT_CELLS = 3_000, 200_000  # of a regime, from which its dots are taken
_DOTS_OF_ALL, _DOTS = 30_000, (30, 400)  # of all links together; the least and the most of one
_BACKGROUND_ROWS = 30  # of each regime, over which the other causes are averaged
_CURVE_POINTS = 25
_TRIMMED = 0.01  # of the dots at either end, or one outlier would squeeze the others
_LEAST_STEPS, _MOST_STEPS = 30, 300  # of a response


class Shape(NamedTuple):
    """Of one link in one regime. Without a mechanism there are only the plain readings."""

    dots: np.ndarray  # (2, rows) the cause, and the curve's value there plus the row's residual
    curve: np.ndarray | None = None  # (2, points) the partial dependence (Friedman, 2001)
    response: np.ndarray | None = None  # (steps,) for each unit of a small push in one row


def link_shapes(
    findings: Findings, views: Mapping[int, View]
) -> Iterator[tuple[int, Link, dict[int, Shape]]]:
    """Each view's regime and drawn links, with their shapes in the regimes that it compares."""
    compared = {k: [j for j in (view.against, k) if j is not None] for k, view in views.items()}
    n_shapes = sum(len(view.drawn) * len(compared[k]) for k, view in views.items())
    n_dots, regimes = int(np.clip(_DOTS_OF_ALL / (1 + n_shapes), *_DOTS)), {}
    for number in views:
        links = [link for k, view in views.items() if number in compared[k] for link in view.drawn]
        if links:
            regimes[number] = _Regime(findings, number, links, n_dots)
    for number, view in views.items():
        for link in view.drawn:
            lag = link.lags[0] if link.lags else 0
            fitted = {k: regimes[k] for k in compared[number] if regimes[k].knows(link)}
            if any(regime.uses(link) for regime in fitted.values()):
                shapes = {k: fitted[k].shape(link, lag, list(fitted.values())) for k in fitted}
            else:
                shapes = {k: Shape(regimes[k].plain_dots(link, lag)) for k in compared[number]}
            yield number, link, shapes


class _Regime:
    """An excerpt of a regime's rows, with its mechanisms if there are any."""

    def __init__(self, findings: Findings, number: int, links: list[Link], n_dots: int) -> None:
        self.findings, self.links, self.n_dots = findings, links, n_dots
        self.series, model = _excerpt(findings, number), findings.model
        self.places = {name: at for at, name in enumerate(model.names if model else ())}
        self.mechanisms: Mapping[int, Mechanism] = {}
        if model and self.series.values.size and number in model.regime_numbers:
            self.mechanisms = model.regime(model.regime_numbers.tolist().index(number))
            self.readings = model.read(self.series)
        self._residuals: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def knows(self, link: Link) -> bool:
        """Whether the link has a direction, and its effect a mechanism."""
        is_modelled = link.cause in self.places and self.places.get(link.effect) in self.mechanisms
        return is_modelled and link.kind == "directed"

    def uses(self, link: Link) -> bool:
        causes = self.mechanisms[self.places[link.effect]].causes
        return link.is_memory or self.places[link.cause] in causes

    def plain_dots(self, link: Link, lag: int) -> np.ndarray:
        """(2, rows) the readings of the cause, and those of the effect `lag` rows later."""
        if not {*link[:2]} <= {*self.series.names}:
            return np.empty((2, 0))
        pair = self.series.select(link[:2])
        rows = pair.without_gaps().usable_rows(lag)
        dots = np.array([pair.values[rows - lag, 0], pair.values[rows, 1]])
        return dots[:, _sample(np.flatnonzero(np.isfinite(dots).all(0)), self.n_dots)]

    def shape(self, link: Link, lag: int, compared: list[_Regime]) -> Shape:
        """The other causes are averaged over all `compared`, so equal mechanisms coincide."""
        cause, mechanism = self.places[link.cause], self.mechanisms[self.places[link.effect]]
        response = self._responses.get((cause, mechanism.variable))
        rows, residuals = self._residuals_of(mechanism)
        kept = rows - lag >= self.readings.start[rows]
        kept[kept] = self.readings.seen[cause, rows[kept] - lag]
        if not kept.any():
            return Shape(np.empty((2, 0)), response=response)
        x, residuals = self.readings.values[cause, rows[kept] - lag], residuals[kept]
        low, high = np.quantile(x, [_TRIMMED, 1 - _TRIMMED], method="nearest")
        x, residuals = np.array([x, residuals])[:, (low <= x) & (x <= high)]
        grid = np.unique(np.linspace(low, high, _CURVE_POINTS))
        terms = np.hstack([regime._background(mechanism) for regime in compared])
        terms, is_edge = np.tile(terms, len(grid)), mechanism.is_edge(cause, lag)
        terms[is_edge] = grid.repeat(terms.shape[1] // len(grid))
        curve = mechanism.moments(terms)[0].reshape(len(grid), -1).mean(1)
        # The edge's strength also counts what acts through running means and the noise's memory.
        curve += (mechanism.strength(cause, [lag]) - mechanism.slopes @ is_edge) * (grid - x.mean())
        dots = np.array([x, np.interp(x, grid, curve) + residuals])
        return Shape(dots, np.array([grid, curve]), response)

    def _background(self, mechanism: Mechanism) -> np.ndarray:
        """(terms, rows) what the mechanism reads in some of this regime's rows."""
        rows = _sample(np.arange(self.series.n_rows), _BACKGROUND_ROWS)
        return mechanism.terms(self.readings, rows)

    def _residuals_of(self, mechanism: Mechanism) -> tuple[np.ndarray, np.ndarray]:
        """Some rows, and the mechanism's residuals there."""
        if mechanism.variable not in self._residuals:
            fit = mechanism.predict(self.readings)
            rows = _sample(np.flatnonzero(fit.known), self.n_dots)
            self._residuals[mechanism.variable] = rows, (fit.residual - fit.drift)[rows]
        return self._residuals[mechanism.variable]

    @cached_property
    def _responses(self) -> dict[tuple[int, int], np.ndarray]:
        """By cause and effect, as far ahead as the backtest allows."""
        from fantom_cli.methods.fantom.explain.what_if import WhatIf

        ends = [(self.places[x.cause], self.places[x.effect]) for x in self.links if self.knows(x)]
        pairs = [(cause, effect) for cause, effect in ends if cause in self.mechanisms]
        if not pairs or not self.findings.model:
            return {}
        system = WhatIf(self.findings.model, self.mechanisms)
        trusted = {failure.variable: failure.trusted for failure in self.findings.failures.values()}
        causes, effects = (sorted({*variables}) for variables in zip(*pairs, strict=True))
        reach = max((lag for m in self.mechanisms.values() for _, lag in m.links), default=0)
        steps = int(np.clip(3 * reach, _LEAST_STEPS, max(_MOST_STEPS, reach)))
        found, responses = system.responses(causes, effects, steps), {}
        for cause, effect in pairs:
            path = system.between(cause, effect) if trusted else ()
            rows = min((trusted[v] for v in path if v in trusted), default=steps + 1)
            if rows > 1:
                responses[cause, effect] = found[:rows, effects.index(effect), causes.index(cause)]
        return responses


def _excerpt(findings: Findings, regime: int) -> Series:
    """The regime's longest segments, end to end, at equal steps of time."""
    series, preparation = findings.series, findings.preparation
    segments = np.cumsum(np.diff(findings.labels, prepend=-2) != 0)
    rows = np.flatnonzero(findings.labels == regime)
    longest_first = np.argsort(-np.bincount(segments)[segments[rows]], kind="stable")
    room = min(_EXCERPT_ROWS, _EXCERPT_CELLS // max(1, series.n_variables))
    rows = np.sort(rows[longest_first[:room]])
    breaks = np.flatnonzero((np.diff(rows) > 1) | np.isin(rows[1:], series.breaks)) + 1
    time = None if series.time is None else series.time[rows]
    # As a recording of its own, a stretch is not joined to the one before it on the grid.
    stretches = np.searchsorted(breaks, np.arange(len(rows)), side="right").astype(str)
    excerpt = Series(series.values[rows], series.names, time, tuple(breaks.tolist()), stretches)
    if not preparation.grid or preparation.grid.holds == "mean" or excerpt.values.size < 2:
        return excerpt
    try:
        return preparation.on_grid(excerpt, np.isfinite(excerpt.values))[0]
    except InputError:  # the logger kept another pace in this regime
        return excerpt


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    """At random places, since a regular stride could fall in step with a cycle."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])
