"""How far each changed mechanism moved each variable's mean."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fantom_cli.methods.fantom.explain.counterfactual import Swap, rerun
from fantom_cli.methods.fantom.explain.intervals import interval, with_near_misses
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.readings import Readings
from fantom_cli.methods.fantom.model.system import Layout, related

_MOST_PLAYERS = 4  # origins that get a separate share: each doubles the work
# Features times chains times rows, for the means and again for their intervals. With 8e6, the
# totals of 40 variables err by half as much again.
_WORK = 2e7
_FEWEST_ROWS, _RUN_ROWS = 60, (60, 3000)
_SETTLING = 0.2  # the share of a run that does not count, if it starts within a segment
_DRAWS = 24  # of the weights: the width of an interval is then known to a seventh
_SLOWEST = 4  # mechanisms whose memories add up along a path


class Impacts(NamedTuple):
    """Arrays are (players + 1, variables). The last row is the total."""

    players: list[list[int]]  # the origins that each share stands for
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
    """Shapley's (1953) shares of what undoing the changes of the `origins` does to these rows.

    `new` is empty for a regime that was too brief to fit, in which only levels were judged.
    """
    players = [[origin] for origin in origins]
    if len(players) > _MOST_PLAYERS:
        players[_MOST_PLAYERS - 1 :] = [list(origins[_MOST_PLAYERS - 1 :])]
    members, weights = shapley_weights(len(players))
    game = _Game(readings, rows, old, new, players, device)
    sums, sizes = game.values(members, draws=0)
    parts = np.tensordot(np.c_[weights, members.all(1)].T, sums[:, 0], 1)
    means = parts.sum(2) / sizes.sum()
    sampling = np.square(parts - means[..., None] * sizes).sum(2) / sizes.sum() ** 2
    sampling *= 1 - sizes.sum() / len(rows)  # the variance from running only some of the rows

    # The doubt about a share is taken as that about undoing its player alone.
    coalitions = [members[0], *np.eye(len(players), dtype=bool)]
    if len(players) > 1:
        coalitions.append(members[-1])
    sums, sizes = game.values(np.array(coalitions), _DRAWS)
    drawn = sums.sum(3)[[*range(1, len(players) + 1), -1]] / sizes.sum()
    variance = np.square(drawn[:, 2:] - drawn[:, 1:2]).mean(1) + sampling
    wider, width = means + drawn[:, 1] - drawn[:, 0], stdtrit(_DRAWS, 0.975) * np.sqrt(variance)
    figures = np.array([means, *interval(means, wider, width, width)])
    for at, player in enumerate([*players, origins]):  # or rounding would pass for an impact
        unreached = set(range(len(means.T))) - related(game.mechanisms, player, upstream=False)
        figures[:, at, list(unreached)] = 0
    return Impacts(players, *figures)


class _Game:
    """A coalition's value is how far the means move when its old mechanisms act in the `rows`."""

    def __init__(
        self,
        readings: Readings,
        rows: np.ndarray,
        old: Mapping[int, Mechanism],
        new: Mapping[int, Mechanism],
        players: list[list[int]],
        device: str,
    ) -> None:
        self.readings, self.rows, self.new, self.device = readings, rows, new, device
        self.player_of = {v: at for at, player in enumerate(players) for v in player}
        actual, restored = {**old, **new}, [old[v] for v in chain(*players)]
        reached = related([*actual.values(), *restored], self.player_of, upstream=False)
        self.moving = sorted(reached & set(actual))
        self.mechanisms = [actual[v] for v in self.moving] + restored
        # Runs go side by side, so short ones are quick. Each must outlast the slow memories.
        memories = sorted(_memory(m, readings) for m in self.mechanisms)[-_SLOWEST:]
        self.run_rows = int(np.clip(3 * math.hypot(*memories) / _SETTLING, *_RUN_ROWS))

    def values(self, coalitions: np.ndarray, draws: int) -> tuple[np.ndarray, np.ndarray]:
        """(coalitions, copies, variables, runs) sums over each run, and (runs,) its counted rows.

        The first copy has the fitted weights. With `draws`, one with the near misses follows, and
        then its draws. The first of the `coalitions` (coalitions, players) must be empty.
        """
        readings, copies = self.readings, 2 + draws if draws else 1
        worlds, features = len(coalitions) * copies, sum(len(m.weights) for m in self.mechanisms)
        most = max(_FEWEST_ROWS, int(_WORK / features / worlds))
        runs, counted = _runs(self.rows, readings.start, most, self.run_rows)
        swaps = self._swaps(coalitions.repeat(copies, axis=0), draws)
        layout = Layout([swap.mechanism for swap in swaps], readings.sensors)
        state = layout.before(readings, runs[0]).repeat(worlds, 2)
        paths, _ = rerun(layout, swaps, readings, runs, state, {}, self.device, rough=True)
        sums = np.zeros((worlds, len(readings.sensors), len(runs.T)))
        for variable, values in paths.items():
            moves = readings.values[variable, runs, None] - values
            sums[:, variable] = np.einsum("srw,sr->wr", moves, counted)
        by_coalition = sums.reshape(len(coalitions), copies, *sums.shape[1:])
        return by_coalition - by_coalition[0], counted.sum(0)

    def _swaps(self, undone: np.ndarray, draws: int) -> list[Swap]:
        """The actual mechanisms and then the old ones, for who is `undone` (worlds, players)."""
        weighted: list[tuple[Mechanism, np.ndarray | None]] = [(m, None) for m in self.mechanisms]
        if draws:
            widened = with_near_misses(list(map(_with_lagged_misses, self.mechanisms)), self.moving)
            for at, (wider, fitted) in enumerate(widened):
                copies = np.c_[fitted, wider.weights, wider.draws(2 * draws)[:, ::2]]
                tiled = np.tile(copies, len(undone) // len(copies.T))
                weighted[at] = wider._replace(weights=fitted), tiled
        actual = {}
        for mechanism, weights in weighted[: len(self.moving)]:
            player = self.player_of.get(mechanism.variable)
            acts = np.ones(len(undone), dtype=bool) if player is None else ~undone[:, player]
            actual[mechanism.variable] = Swap(mechanism, mechanism, acts, weights, weights)
        swaps = list(actual.values())
        for mechanism, weights in weighted[len(self.moving) :]:
            real = actual[mechanism.variable]
            noise_of = real.mechanism if mechanism.variable in self.new else None
            swaps.append(Swap(mechanism, noise_of, ~real.acts, weights, real.weights))
        return swaps


def _with_lagged_misses(mechanism: Mechanism) -> Mechanism:
    """With its near misses at lag 0 moved to lag 1, which makes no difference to a mean.

    At lag 0 they would chain all variables, so that each had to be run in its turn.
    """
    misses = mechanism.near_misses
    lines = misses.lines._replace(lags=misses.lines.lags.clip(1))
    return mechanism._replace(near_misses=misses._replace(lines=lines))


def _memory(mechanism: Mechanism, readings: Readings) -> float:
    """The rows in which it forgets a change: its longest lag, times how often that feeds back."""
    basis, memory = mechanism.basis, mechanism.memory
    is_own_past, prolongs = basis.sources == mechanism.variable, memory.weights > 0
    feedback = mechanism.slopes[is_own_past].sum() + memory.weights[prolongs].sum()
    feedback = min(0.999, max(feedback, readings.sensors[mechanism.variable].persistence))
    lag = np.append(basis.lags[is_own_past], (memory.lags * memory.spans)[prolongs]).max(initial=1)
    return float(np.maximum(basis.spans, basis.lags).max(initial=lag / (1 - feedback)))


def _runs(
    rows: np.ndarray, start: np.ndarray, most: int, longest: int
) -> tuple[np.ndarray, np.ndarray]:
    """(steps, runs) unbroken runs among the `rows`, about `most` in all; and which rows count."""
    segments = np.split(rows, 1 + np.flatnonzero((np.diff(rows) > 1) | (np.diff(start[rows]) > 0)))
    length = min(longest, most, max(map(len, segments)))
    settling = int(_SETTLING * length)
    runs = np.array(
        [
            (segment[first], segment[-1], settling if first else 0)
            for segment in segments
            for first in range(0, max(1, len(segment) - settling), length - settling)
        ]
    )
    if len(rows) > most:
        runs = runs[np.unique(np.linspace(0, len(runs) - 1, most // length).astype(int))]
    (firsts, lasts, skipped), steps = runs.T, np.arange(length)[:, None]
    return np.minimum(firsts + steps, lasts), (steps >= skipped) & (firsts + steps <= lasts)
