"""A recording as it would have been: abduction, action and prediction (Pearl, 2009)."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd

from fantom_cli.core.method import Table
from fantom_cli.methods.fantom.answers.system import (
    BURN_IN,
    STEP,
    half_width,
    related,
    row_order,
)
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.readings import Readings
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.stats.fourier import waves
from fantom_cli.methods.fantom.stats.regression import partialled

OTHER_ORIGINS = "(others)"
_MOST_PLAYERS = 4  # origins with a part of their own: each doubles the work
_IMPACT_CELLS = 150_000  # rows times variables times coalitions, of one pair of regimes
_MOST_RUNS = 16  # of rows, side by side
_FARTHEST = 20  # deviations from the reading, at which a path is held


def counterfactual(
    model: SwitchingModel,
    readings: Readings,
    places: np.ndarray,
    regime: int | None,
    held: Mapping[int, np.ndarray],
    start: int,
) -> np.ndarray:
    """(variables, rows) how far each reading would have moved, from row `start` on.

    `places` (rows,) are those of the regimes that held, and `regime` that of the one that would
    have. `held` has the values (rows,) of each variable that is set.
    """
    values = readings.values.T.copy()
    switches = start + np.flatnonzero(np.diff(places[start:], prepend=-1))
    for first, stop in zip(switches, [*switches[1:], len(places)], strict=True):
        actual = model.regime(places[first])
        other = actual if regime is None else actual | model.regime(regime)
        swapped = [v for v in actual if other[v] is not actual[v]]
        moved = np.flatnonzero((values[:first] != readings.values.T[:first]).any(0)).tolist()
        rows = np.arange(first, stop)[:, None]
        paths = {
            variable: _Path(readings, rows, actual[variable], other[variable])
            for variable in related(other.values(), [*swapped, *held, *moved], upstream=False)
            if variable in actual and variable not in held
        }
        for variable, series in held.items():
            values[first:stop, variable] = series[first:stop]
        order = [(v, other[v]) for v in row_order(other.values()) if v in paths]
        for step, row in enumerate(range(first, stop)):
            for variable, own in order:
                terms = values[np.maximum(row - own.lags, readings.start[row]), own.causes]
                value = paths[variable].at(step, own, terms[:, None])
                sensor = model.sensors[variable]
                is_plain = readings.seen[variable, row] and not sensor.artefact.is_present
                values[row, variable] = (sensor.possible(value) if is_plain else value)[0]
    return values.T - readings.values


def impact_table(
    model: SwitchingModel, readings: Readings, labels: np.ndarray, changes: Table
) -> Table:
    """How far each changed mechanism moved each variable's mean. `labels` is (rows,)."""
    numbers, lines = model.regime_numbers.tolist(), []
    pairs = pd.DataFrame(changes).groupby(["regime", "against"], sort=False)["variable"]
    for (regime, against), names in pairs.unique().items():
        old = model.regime(numbers.index(against))
        new = model.regime(numbers.index(regime)) if regime in numbers else None
        origins = [model.names.index(name) for name in names]
        players = [[origin] for origin in origins]
        if len(players) > _MOST_PLAYERS:
            players[_MOST_PLAYERS - 1 :] = [origins[_MOST_PLAYERS - 1 :]]
        means, widths = _impacts(readings, np.flatnonzero(labels == regime), old, new, players)
        for player, mean, width in zip(players, means, widths, strict=True):
            origin = model.names[player[0]] if len(player) == 1 else OTHER_ORIGINS
            values = zip(model.names, mean, mean - width, mean + width, strict=True)
            lines += [(regime, against, origin, *line) for line in values]
    types = {"regime": "int64", "against": "int64", "origin": str, "variable": str}
    types |= dict.fromkeys(("mean_change", "low", "high"), "float64")
    return dict(pd.DataFrame(lines, columns=list(types)).astype(types).items())


def shapley_weights(n_players: int) -> tuple[np.ndarray, np.ndarray]:
    """(coalitions, players) who is in each, and what its value counts for each player's share."""
    members = np.array(list(product([False, True], repeat=n_players)))
    others = members.sum(1, keepdims=True) - members
    orders = np.vectorize(math.comb)(n_players - 1, others) * n_players
    return members, np.where(members, 1, -1) / orders


def _impacts(
    readings: Readings,
    rows: np.ndarray,
    old: dict[int, Mechanism],
    new: dict[int, Mechanism] | None,
    players: Sequence[Sequence[int]],
) -> tuple[np.ndarray, np.ndarray]:
    """(players, variables) Shapley's (1953) shares of the change, and their 95% half-widths.

    `new` is None for a regime that was too brief to fit, in which only levels were judged.
    """
    members, weights = shapley_weights(len(players))
    actual = old | (new or {})
    reverted = {v: members[:, at] for at, player in enumerate(players) for v in player}
    both = [*actual.values(), *(old[variable] for variable in reverted)]
    moving = related(both, reverted, upstream=False) & {*actual}
    order = [variable for variable in row_order(both) if variable in moving]
    runs, counted = _runs(rows, _IMPACT_CELLS // (len(members) * len(order)))
    reach = max(own.lags.max(initial=0) for own in both)
    past = np.maximum(runs[:1] - np.arange(reach, 0, -1)[:, None], readings.start[runs[:1]])
    factual = readings.values[:, np.vstack([past, runs])].swapaxes(0, 1)  # (rows, variables, runs)

    def run(chosen: np.ndarray, step: float, columns: slice) -> np.ndarray:
        """(draws, coalitions, variables, runs) how far the sums over the counted rows move."""
        now, then = (
            {v: own[v].perturbed(step) for v in order if v in own} for own in (actual, old)
        )
        part, kept = factual[..., columns], counted[:, columns]
        shape = (len(now[order[0]].location.linear), *part.shape[:2], len(chosen), part.shape[2])
        values = np.broadcast_to(part[:, :, None], shape).reshape(*shape[:3], -1).copy()
        tiled = np.tile(runs[:, columns], len(chosen))
        paths = {v: _Path(readings, tiled, now[v], then.get(v, now[v])) for v in order}
        masks = {v: mask[chosen].repeat(part.shape[2]) for v, mask in reverted.items()}
        for at, variable in product(range(len(runs)), order):
            own, path = now[variable], paths[variable]
            value = path.at(at, own, values[:, reach + at - own.lags, own.causes])
            if variable in reverted:
                own = then[variable]
                terms = values[:, reach + at - own.lags, own.causes]
                undone = path.at(at, own, terms) if new else own.moments(terms)[0]
                value = np.where(masks[variable], undone, value)
            values[:, reach + at, variable] = value
        moved = (part[reach:, :, None] - values.reshape(shape)[:, reach:]) * kept[:, None, None]
        return moved.sum(1).swapaxes(1, 2)

    sums = np.tensordot(weights.T, run(np.arange(len(members)), 0.0, slice(None))[0], 1)
    for own, player in zip(sums, players, strict=True):  # or rounding would pass for an impact
        own[[*{*range(len(own))} - related(both, player, upstream=False)]] = 0
    means, sizes = sums.sum(2) / counted.sum(), counted.sum(0)
    chance = np.square(sums - means[..., None] * sizes).sum(2) / counted.sum() ** 2
    # The doubt about a part is taken as that about undoing its origin alone, in one run.
    alone = np.flatnonzero(members.sum(1) == 1)[::-1]
    draws = run(alone, STEP, slice(-1, None))[..., 0] / sizes[-1]
    return means, half_width(draws, chance * (1 - counted.sum() / len(rows)))


def _runs(rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """(steps, runs) of at most `most` rows in all, and which count: not those that settle a run."""
    length = min(len(rows), BURN_IN * 2, max(BURN_IN // 2, most // _MOST_RUNS))
    count = min(_MOST_RUNS, math.ceil((len(rows) - length) / (length / 2)) + 1)
    places = np.arange(length)[:, None] + np.linspace(0, len(rows) - length, count).astype(int)
    counted = places > np.append(-1, places[-1, :-1])
    counted[: length // 2, 1:] = False
    return rows[places], counted


class _Path:
    """One variable's readings at `rows` (steps, chains), with the noise that they imply."""

    def __init__(
        self, readings: Readings, rows: np.ndarray, actual: Mechanism, other: Mechanism
    ) -> None:
        self.actual, self.values = actual, readings.values[actual.variable, rows]
        expected, scale = actual.moments(actual.terms(readings, rows.ravel()))
        basis, shape = waves(actual.frequencies, rows.ravel()), (*expected.shape[:-1], *rows.shape)
        # Cycles are kept as they were, at whatever phase the rows show.
        residual = (self.values.ravel() - expected) * actual.has_past(readings, rows.ravel())
        cycles = residual - partialled(residual, basis, 1.0)
        self.noise = ((residual - cycles) / scale).reshape(shape)
        # The same scores in the other flow. Both have a mean of 0, which a few tied scores miss.
        moved = other.from_normal(actual.to_normal(self.noise)) - self.noise
        self.other_noise = self.noise + moved - moved.mean((-2, -1), keepdims=True)
        self.explained = (expected + residual - cycles).reshape(shape)
        self.rounding = 1e-9 * actual.unit
        self.limit = _FARTHEST * max(actual.unit, np.ptp(readings.values[actual.variable]))

    def at(self, step: int, mechanism: Mechanism, terms: np.ndarray) -> np.ndarray:
        """(..., chains) under either mechanism, with these terms (..., terms, chains)."""
        expected, scale = mechanism.moments(terms)
        noise = (self.noise if mechanism is self.actual else self.other_noise)[..., step, :]
        move = expected + scale * noise - self.explained[..., step, :]
        return self.values[step] + move.clip(-self.limit, self.limit) * (abs(move) > self.rounding)
