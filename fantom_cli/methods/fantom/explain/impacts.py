"""How far each changed mechanism moved each variable's mean."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fantom_cli.methods.fantom.explain.counterfactual import Swap, rerun
from fantom_cli.methods.fantom.explain.what_if import interval, with_near_misses
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.readings import Readings
from fantom_cli.methods.fantom.model.system import Layout, related

_MOST_PLAYERS = 4  # origins with a part of their own: each doubles the work
# Features times chains times rows, for the means and again for their intervals. With 8e6, the
# totals of 40 variables err by half as much again.
_WORK = 2e7
_FEWEST_ROWS, _RUN_ROWS = 60, (60, 3000)
_SETTLING = 0.2  # of a run that starts within a segment: rows that do not count
_DRAWS = 24  # of the weights: the width of an interval is then known to a seventh
_SLOWEST = 4  # mechanisms whose memories add up along a path


class Impacts(NamedTuple):
    """Arrays are (players + 1, variables). The last row is the total."""

    players: list[list[int]]
    means: np.ndarray
    low: np.ndarray
    high: np.ndarray


def shapley_weights(n_players: int) -> tuple[np.ndarray, np.ndarray]:
    """(coalitions, players) who is in each, and what its value counts for each player's share."""
    members = np.array(list(product([False, True], repeat=n_players)))
    others = members.sum(1, keepdims=True) - members
    orders = np.vectorize(math.comb)(n_players - 1, others) * n_players
    return members, np.where(members, 1, -1) / orders


def impacts(
    readings: Readings,
    rows: np.ndarray,
    old: Mapping[int, Mechanism],
    new: Mapping[int, Mechanism],
    origins: Sequence[int],
    device: str,
) -> Impacts:
    """Shapley's (1953) shares of what undoing the `origins` does to these rows.

    `new` is empty for a regime that was too brief to fit, in which only levels were judged.
    """
    players = [[origin] for origin in origins]
    if len(players) > _MOST_PLAYERS:
        players[_MOST_PLAYERS - 1 :] = [list(origins[_MOST_PLAYERS - 1 :])]
    members, weights = shapley_weights(len(players))
    actual = {**old, **new}
    both = [*actual.values(), *(old[variable] for variable in origins)]
    moving = sorted(related(both, origins, upstream=False) & {*actual})
    mechanisms = [*(actual[v] for v in moving), *(old[v] for v in origins)]
    features = sum(len(own.weights) for own in mechanisms)

    # Runs go side by side, so short ones are quick. Each must outlast the slow memories.
    memories = sorted(_memory(own, readings) for own in mechanisms)[-_SLOWEST:]
    longest = int(np.clip(3 * math.hypot(*memories) / _SETTLING, *_RUN_ROWS))

    def sums(chosen: np.ndarray, draws: int) -> tuple[np.ndarray, np.ndarray]:
        """(coalitions, copies, variables, runs) sums over the counted rows, and their counts.

        With `draws`, a copy with the near misses put in follows the fitted one, and then its draws.
        """
        copies = 2 + draws if draws else 1
        worlds = len(chosen) * copies
        most = max(_FEWEST_ROWS, int(_WORK / features / worlds))
        runs, counted = _runs(rows, readings.start, most, longest)
        used = mechanisms
        drawn: list[np.ndarray | None] = [None] * len(used)
        if draws:
            used, fitted = with_near_misses([*map(_missing_later, mechanisms)], moving)
            drawn = [
                np.tile(np.c_[w, m.weights, m.draws(2 * draws)[:, ::2]], len(chosen))
                for m, w in zip(used, fitted, strict=True)
            ]
            used = [m._replace(weights=w) for m, w in zip(used, fitted, strict=True)]
        undone = {v: chosen[:, at].repeat(copies) for at, own in enumerate(players) for v in own}
        swaps = [
            Swap(own, own, ~undone.get(v, np.zeros(worlds, dtype=bool)), w, w)
            for v, own, w in zip(moving, used, drawn, strict=False)
        ]
        for variable, own, w in zip(
            origins, used[len(moving) :], drawn[len(moving) :], strict=True
        ):
            real = swaps[moving.index(variable)]
            noise_of = real.mechanism if variable in new else None
            swaps.append(Swap(own, noise_of, undone[variable], w, real.weights))
        layout = Layout(used, readings.sensors)
        state = layout.before(readings, runs[0]).repeat(worlds, 2)
        found = np.zeros((worlds, len(readings.sensors), len(runs.T)))
        for variable, values in rerun(layout, swaps, readings, runs, state, {}, device, rough=True)[
            0
        ].items():
            moves = readings.values[variable, runs, None] - values
            found[:, variable] = np.einsum("srw,sr->wr", moves, counted)
        by_coalition = found.reshape(len(chosen), copies, *found.shape[1:])
        return by_coalition - by_coalition[0], counted.sum(0)

    found, sizes = sums(members, 0)
    parts = np.tensordot(np.c_[weights, members.all(1)].T, found[:, 0], 1)
    means = parts.sum(2) / sizes.sum()
    chance = np.square(parts - means[..., None] * sizes).sum(2) / sizes.sum() ** 2
    # The doubt about a part is taken as that about undoing its origin alone.
    alone = np.vstack(
        [members[0], np.eye(len(players), dtype=bool), members[-1:][: len(players) - 1]]
    )
    found, counts = sums(alone, _DRAWS)
    drawn = found.sum(3)[[*range(1, len(players) + 1), -1]] / counts.sum()
    variance = np.square(drawn[:, 2:] - drawn[:, 1:2]).mean(1)
    variance += chance * (1 - sizes.sum() / len(rows))
    wider, width = means + drawn[:, 1] - drawn[:, 0], stdtrit(_DRAWS, 0.975) * np.sqrt(variance)
    ends = np.array([means, *interval(means, wider, width, width)])
    for at, player in enumerate([*players, origins]):  # or rounding would pass for an impact
        ends[:, at, [*{*range(len(means.T))} - related(both, player, upstream=False)]] = 0
    return Impacts(players, *ends)


def _missing_later(mechanism: Mechanism) -> Mechanism:
    """With its near misses within a row put off to the next, which is all one to a mean.

    They would else chain all variables within a row, so that each had to be run on its own.
    """
    misses = mechanism.near_misses
    lines = misses.lines._replace(lags=misses.lines.lags.clip(1))
    return mechanism._replace(near_misses=misses._replace(lines=lines))


def _memory(mechanism: Mechanism, readings: Readings) -> float:
    """Rows in which it forgets a change: its longest reach, as often as that feeds back."""
    basis, memory = mechanism.basis, mechanism.memory
    is_own = basis.sources == mechanism.variable
    prolongs = memory.weights > 0
    carried = mechanism.slopes[is_own].sum() + memory.weights[prolongs].sum()
    carried = min(0.999, max(carried, readings.sensors[mechanism.variable].persistence))
    reach = np.append(basis.lags[is_own], (memory.lags * memory.spans)[prolongs]).max(initial=1)
    return float(np.maximum(basis.spans, basis.lags).max(initial=reach / (1 - carried)))


def _runs(
    rows: np.ndarray, start: np.ndarray, most: int, longest: int
) -> tuple[np.ndarray, np.ndarray]:
    """(steps, runs) unbroken runs among the `rows`, about `most` in all; and which rows count."""
    segments = np.split(rows, 1 + np.flatnonzero((np.diff(rows) > 1) | (np.diff(start[rows]) > 0)))
    length = min(longest, most, max(map(len, segments)))
    settling = int(_SETTLING * length)
    runs = [
        (own[first], own[-1], settling * (first > 0))
        for own in segments
        for first in range(0, max(1, len(own) - settling), length - settling)
    ]
    if len(rows) > most:
        runs = [
            runs[at] for at in np.unique(np.linspace(0, len(runs) - 1, most // length).astype(int))
        ]
    (firsts, lasts, skipped), steps = np.array(runs).T, np.arange(length)[:, None]
    return np.minimum(firsts + steps, lasts), (steps >= skipped) & (firsts + steps <= lasts)
