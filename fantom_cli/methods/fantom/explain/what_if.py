"""One regime's mechanisms on fresh noise: a push over time, a settled curve, and new rows."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.model.system import (
    RUNAWAY,
    Drive,
    Layout,
    System,
    normal_scores,
    related,
    within_a_row,
)
from fantom_cli.methods.fantom.stats.fourier import waves

DRAWS = 200  # of the weights: the end of an interval is then known to a tenth of its half-width
_BURN_IN = 200  # rows, beyond the longest lag
_CHAINS = 400
_FUTURES = (16, 50)  # at most: of each settled chain, and of each draw
_WORK = 2e8  # features times chains times rows, about a second, past which there are fewer futures
_LEVELS, _DRAWN_LEVELS, _CHAINS_A_LEVEL = 25, 7, 24  # at which a cause is held for its response
_SETTLING_ROWS, _MOST_SETTLINGS = 120, 25
_SETTLED = 0.002  # deviations by which a curve still moves over so many rows
_ROWS_AT_ONCE = 20_000
_NUDGE = 0.1  # deviations


class Answer(NamedTuple):
    """Each is (values,): the mean, and the ends of its 95% interval."""

    effect: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, chains: np.ndarray, drawn: np.ndarray) -> "Answer":
        """From independent `chains` (values, chains), and the changes that draws make (values, draws)."""
        mean, chance = chains.mean(1), 2 * chains.std(1) / np.sqrt(chains.shape[1])
        low, high = np.quantile(drawn, [0.025, 0.975], axis=1)
        return cls(
            mean, mean - np.hypot(low.clip(max=0), chance), mean + np.hypot(high.clip(0), chance)
        )


def with_near_misses(
    mechanisms: Sequence[Mechanism], moved: Collection[int]
) -> tuple[list[Mechanism], list[np.ndarray]]:
    """Each with its near misses from the `moved` variables; and its own weights, padded to match.

    One within a row is left out where it would close a cycle.
    """
    graph, wider = within_a_row(mechanisms), []
    graph.add_nodes_from(moved)
    for own in mechanisms:
        terms = own.near_misses.lines.terms
        wanted = np.array([cause in moved for cause, _, _ in terms], dtype=bool)
        for at, (cause, lag, _) in enumerate(terms):
            if wanted[at] and not lag:
                wanted[at] = not nx.has_path(graph, own.variable, cause)
                graph.add_edges_from([(cause, own.variable)] * int(wanted[at]))
        wider.append(own.widened(wanted))
    return [own for own, _ in wider], [weights for _, weights in wider]


class WhatIf:
    def __init__(self, model: SwitchingModel, mechanisms: Mapping[int, Mechanism]) -> None:
        self.model, self.mechanisms = model, mechanisms
        self.means = np.array([sensor.mean for sensor in model.sensors])
        self.means[list(mechanisms)] = [own.span[1] for own in mechanisms.values()]

    def between(self, cause: int, effect: int) -> set[int]:
        """The variables that carry a push from the one to the other, the effect among them."""
        moved, reaching = (
            related(self.mechanisms.values(), [end], upstream=end != cause)
            for end in (cause, effect)
        )
        return moved & reaching - {cause} if cause != effect else {effect}

    def simulate(self, n_rows: int, held: Mapping[int, float], seed: int) -> np.ndarray:
        """(rows, variables) once the held values have settled in. NaN without a mechanism.

        The calendar goes on from the last fitted row.
        """
        free = [own for variable, own in self.mechanisms.items() if variable not in held]
        values, rng = np.full((n_rows, len(self.means)), np.nan), np.random.default_rng(seed)
        values[:, list(held)] = list(held.values())
        if not free:
            return values
        system = System(layout := Layout(free, self.model.sensors), free)
        state = layout.at_rest(self._resting(held), 1)
        burn_in = (
            _MOST_SETTLINGS * _SETTLING_ROWS if self._is_slow(free) else _BURN_IN + layout.reach
        )
        calendar, parts = self.model.calendar, []
        after = (calendar.last - calendar.first) / (calendar.step or 1) + 1
        for first in range(-burn_in, n_rows, _ROWS_AT_ONCE):
            rows = after + np.arange(first, min(n_rows, first + _ROWS_AT_ONCE))[:, None]
            scores = normal_scores(free, (len(rows), len(self.means), 1), rng)
            found, state = self._run(system, state, scores, rows, held)
            parts.append(found[..., 0])
        for own, column in zip(free, np.vstack(parts)[burn_in:].T, strict=True):
            sensor = self.model.sensors[own.variable]
            sines = waves(sensor.artefact.frequencies, np.arange(n_rows))[::2]
            values[:, own.variable] = sensor.possible(column + sensor.artefact.amplitudes @ sines)
        return values

    def impulse_response(self, cause: int, effect: int, size: float, steps: int) -> Answer:
        """Over `steps + 1` rows. Each chain runs twice on the same noise, with and without the push
        (Koop, Pesaran and Potter, 1996).
        """
        plain, wider, weights = self._bearing_on(cause, effect, held=False)
        layout, rng = Layout(wider, self.model.sensors), np.random.default_rng(0)
        places, system = [own.variable for own in plain], System(layout, plain)
        state, time = self._burnt_in(system, _CHAINS, rng)
        affordable = _WORK / (steps + 1) / 2 / sum(len(own) for own in weights)

        def changes(system: System, chains: np.ndarray, scores: np.ndarray) -> np.ndarray:
            """(steps + 1, chains) that start as the settled chains at these places."""
            push = np.outer(np.equal(places, cause), np.repeat([size, 0.0], len(chains)))
            twice, rows = np.tile(chains, 2), np.arange(steps + 1)[:, None]
            run = self._run(
                system, state[..., twice], np.tile(scores, 2), time[twice] + rows, {}, push
            )
            return np.subtract(*np.split(run[0][:, places.index(effect)], 2, axis=1))

        futures = int(np.clip(affordable / _CHAINS, 1, _FUTURES[0]))
        scores = normal_scores(plain, (steps + 1, len(self.means), futures * _CHAINS), rng)
        found = changes(system, np.tile(np.arange(_CHAINS), futures), scores)
        self._require_bounded(found, effect)
        count = int(np.clip(affordable / DRAWS, 1, _FUTURES[1]))
        drawn = self._drawn(layout, wider, weights, 2 * count)
        chains = np.arange(count).repeat(1 + DRAWS)
        runs = changes(drawn, chains, scores[..., chains]).reshape(steps + 1, count, -1).mean(1)
        return Answer.of(found.reshape(steps + 1, futures, -1).mean(1), runs[:, 1:] - runs[:, :1])

    def responses(self, causes: Sequence[int], effects: Sequence[int], steps: int) -> np.ndarray:
        """(steps + 1, effects, causes) as `impulse_response`, for each unit of a small push."""
        kept = related(self.mechanisms.values(), [*causes, *effects], upstream=True)
        plain = [own for variable, own in self.mechanisms.items() if variable in kept]
        places, sensors = [own.variable for own in plain], self.model.sensors
        system, rng = System(Layout(plain, sensors), plain), np.random.default_rng(0)
        work = sum(len(own.weights) for own in plain) * (_BURN_IN + steps * len(causes))
        chains = 2 * int(np.clip(_WORK / 20 / work, 2, _CHAINS // 4))
        state, time = self._burnt_in(system, chains, rng)
        sizes = [
            np.ptp(sensors[c].levels) if sensors[c].is_switch else _NUDGE * sensors[c].deviation
            for c in causes
        ]
        push = np.c_[np.equal.outer(places, causes) * sizes, np.zeros(len(places))].repeat(
            chains, 1
        )
        scores = normal_scores(plain, (steps + 1, len(self.means), chains), rng)
        every, rows = np.tile(np.arange(chains), len(causes) + 1), np.arange(steps + 1)[:, None]
        run = self._run(
            system, state[..., every], scores[..., every], time[every] + rows, {}, push
        )[0]
        means = (
            run[:, list(map(places.index, effects))]
            .reshape(steps + 1, len(effects), -1, chains)
            .mean(3)
        )
        return (means[..., :-1] - means[..., -1:]) / sizes

    def response(self, cause: int, effect: int) -> tuple[np.ndarray, Answer, bool]:
        """Values of the cause, the effect's mean long after it was held there, and if it settled."""
        low, _, high = self.mechanisms[cause].span
        values = self.model.sensors[cause].levels
        values = values[(low <= values) & (values <= high)]
        values = values if len(values) else np.linspace(low, high, _LEVELS)
        if cause == effect:
            return values, Answer(values, values, values), True
        plain, wider, weights = self._bearing_on(cause, effect, held=True)
        layout, rng = Layout(wider, self.model.sensors), np.random.default_rng(0)
        at, sensor = [own.variable for own in plain].index(effect), self.model.sensors[effect]
        scores = normal_scores(plain, (_SETTLING_ROWS, len(self.means), _CHAINS_A_LEVEL), rng)
        rows = self._times(_CHAINS_A_LEVEL, rng) + np.arange(_SETTLING_ROWS)[:, None]

        def settled(system: System, levels: np.ndarray, chains: np.ndarray, most: int) -> list:
            """Means (levels, chains) over the same rows of noise, again and again until they agree."""
            held, every = levels.repeat(len(chains)), np.tile(chains, len(levels))
            state = layout.at_rest(self.means, len(held))
            state[:, [source == cause for source, _ in layout.signals]] = held
            means: list[np.ndarray] = []
            while len(means) < most:
                run, state = self._run(
                    system, state, scores[..., every], rows[:, every], {cause: held}
                )
                means.append(run[:, at].mean(0).reshape(len(levels), -1))
                if (
                    len(means) > 1
                    and np.ptp((means[-1] - means[-2]).mean(1)) < _SETTLED * sensor.deviation
                ):
                    break
            return means

        means = settled(System(layout, plain), values, np.arange(_CHAINS_A_LEVEL), _MOST_SETTLINGS)
        self._require_bounded(means[-1] - sensor.mean, effect)
        some = values if len(values) <= _DRAWN_LEVELS else np.linspace(low, high, _DRAWN_LEVELS)
        drawn = self._drawn(layout, wider, weights, len(some))
        runs = settled(drawn, some, np.zeros(1 + DRAWS, dtype=int), len(means))[-1]
        moves = np.array([np.interp(values, some, own) for own in (runs[:, 1:] - runs[:, :1]).T]).T
        mirrored = means[-1].reshape(len(values), -1, 2).mean(2)
        answer = Answer(*np.clip(Answer.of(mirrored, moves), sensor.lowest, sensor.highest))
        return values, answer, len(means) < _MOST_SETTLINGS

    def _bearing_on(
        self, cause: int, effect: int, held: bool
    ) -> tuple[list[Mechanism], list[Mechanism], list[np.ndarray]]:
        """The mechanisms that can matter; the same with their near misses, and its own weights."""
        free = [own for v, own in self.mechanisms.items() if not (held and v == cause)]
        moved = related(free, [cause], upstream=False)
        reaching = related(free, [effect], upstream=True)
        nearly = {
            c for own in free if own.variable in reaching for c in own.near_misses.lines.sources
        }
        kept = related(free, {cause, effect} | (moved & nearly), upstream=True)
        plain = [own for own in free if own.variable in kept]
        return plain, *with_near_misses(plain, moved & kept)

    def _drawn(
        self, layout: Layout, wider: list[Mechanism], weights: list[np.ndarray], copies: int
    ) -> System:
        """In each of the `copies`, a chain with the fitted weights and then one for each draw."""
        both = (np.c_[own, each.draws(DRAWS)] for each, own in zip(wider, weights, strict=True))
        return System(layout, wider, [np.tile(own, copies) for own in both])

    def _burnt_in(
        self, system: System, chains: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A state for each chain, and the row (chains,) that follows it."""
        layout, time = system.layout, self._times(chains, rng)
        rows = time + np.arange(-_BURN_IN - layout.reach, 0)[:, None]
        scores = normal_scores(system.mechanisms, (len(rows), len(self.means), chains), rng)
        return self._run(system, layout.at_rest(self.means, chains), scores, rows, {})[1], time

    def _times(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Rows at every phase of the cycles and the calendar. Chains that mirror share one."""
        first, last, step = self.model.calendar
        return rng.integers(0, (last - first) / step + 1 if step else 10**6, count // 2).repeat(2)

    def _resting(self, held: Mapping[int, float]) -> np.ndarray:
        return np.array([held.get(variable, mean) for variable, mean in enumerate(self.means)])

    def _is_slow(self, mechanisms: Sequence[Mechanism]) -> bool:
        """Whether a start from rest would still show after the usual burn-in."""
        pulls = (1 - own.slopes[own.basis.sources == own.variable].sum() for own in mechanisms)
        return any(pull * _BURN_IN < 10 for pull in pulls)

    def _run(
        self,
        system: System,
        state: np.ndarray,
        scores: np.ndarray,
        rows: np.ndarray,
        held: Mapping[int, float | np.ndarray],
        push: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """At these `rows` (steps, chains), counted from the first fitted one."""
        given = {v: np.broadcast_to(own, rows.shape) for v, own in held.items()}
        seconds = self.model.calendar.first + self.model.calendar.step * rows
        drive = Drive(system.noise(scores), given, seconds, system.cycles(rows), push=push)
        return system.run(state, drive)

    def _require_bounded(self, moves: np.ndarray, variable: int) -> None:
        if not np.abs(moves).max() < RUNAWAY / 1000 * self.model.sensors[variable].deviation:
            name = self.model.names[variable]
            raise InputError(f"The fitted mechanisms run away in {name!r}: no answer.")
