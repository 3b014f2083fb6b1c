"""One regime's mechanisms on fresh noise: a push over time, a settled curve, and new rows."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, TypeVar

import networkx as nx
import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.readings import Readings, Sensor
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
Figure = TypeVar("Figure", float, np.ndarray)


class Answer(NamedTuple):
    """Each is (values,): the mean, and the ends of its 95% interval."""

    effect: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, chains: np.ndarray, drawn: np.ndarray) -> "Answer":
        """From independent `chains` (values, chains) and the draws' changes (values, draws)."""
        mean, chance = chains.mean(1), 2 * chains.std(1) / np.sqrt(chains.shape[1])
        low, middle, high = np.quantile(drawn, [0.025, 0.5, 0.975], axis=1)
        below, above = np.hypot([middle - low, high - middle], chance)
        return cls(mean, *interval(mean, mean + middle, below, above))


def interval(value: Figure, wider: Figure, below: Figure, above: Figure) -> tuple[Figure, Figure]:
    """Round the `value` of the fitted graph, and the `wider` one with its near misses put in.

    Those were picked for their size, so an interval round the second alone would cover too seldom.
    """
    return np.minimum(value, wider) - below, np.maximum(value, wider) + above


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


def with_inputs_in_range(model: SwitchingModel, readings: Readings | None = None) -> list[Sensor]:
    """Its sensors. An input follows no law and has no backtest, so it could run anywhere.

    It is kept within its fitted range, and that of any further `readings`.
    """
    sensors = list(model.sensors)
    for variable in model.inputs:
        if spans := [own.span for own in model.mechanisms if own.variable == variable]:
            known = np.append(spans, readings.values[variable] if readings else [])
            sensors[variable] = sensors[variable]._replace(lowest=known.min(), highest=known.max())
    return sensors


class WhatIf:
    def __init__(self, model: SwitchingModel, mechanisms: Mapping[int, Mechanism]) -> None:
        self.model, self.mechanisms, self.sensors = model, mechanisms, with_inputs_in_range(model)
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
        system = System(layout := Layout(free, self.sensors), free)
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
            sensor = self.sensors[own.variable]
            self._require_bounded(column - sensor.mean, own.variable)
            sines = waves(sensor.artefact.frequencies, np.arange(n_rows))[::2]
            values[:, own.variable] = sensor.possible(column + sensor.artefact.amplitudes @ sines)
        return values

    def impulse_response(self, cause: int, effect: int, size: float, steps: int) -> Answer:
        """Over `steps + 1` rows. Each chain runs twice on the same noise, with and without the push
        (Koop, Pesaran and Potter, 1996).
        """
        plain, wider, weights = self._bearing_on(cause, effect, held=False)
        layout, rng = Layout(wider, self.sensors), np.random.default_rng(0)
        state, time = self._burnt_in(System(layout, plain), _CHAINS, rng)
        affordable = _WORK / (steps + 1) / 2 / sum(map(len, weights.values()))
        pushes, factor = self._pushes(cause, size)

        def changes(system: System, chains: np.ndarray, scores: np.ndarray) -> np.ndarray:
            """(steps + 1, chains) that start as the settled chains at these places."""
            twice, both = np.tile(chains, 2), pushes.repeat(len(chains), 1)
            run = self._pushed(system, state[..., twice], np.tile(scores, 2), time[twice], both)
            return factor * np.subtract(*np.split(run[effect], 2, axis=1))

        futures = int(np.clip(affordable / _CHAINS, 1, _FUTURES[0]))
        scores = normal_scores(plain, (steps + 1, len(self.means), futures * _CHAINS), rng)
        system = System(layout, self._driven(plain))
        found = changes(system, np.tile(np.arange(_CHAINS), futures), scores)
        self._require_bounded(found, effect)
        count = int(np.clip(affordable / DRAWS, 1, _FUTURES[1]))
        drawn = self._drawn(layout, self._driven(wider), weights, 2 * count)
        chains = np.arange(count).repeat(1 + DRAWS)
        runs = changes(drawn, chains, scores[..., chains]).reshape(steps + 1, count, -1).mean(1)
        return Answer.of(found.reshape(steps + 1, futures, -1).mean(1), runs[:, 1:] - runs[:, :1])

    def responses(self, causes: Sequence[int], effects: Sequence[int], steps: int) -> np.ndarray:
        """(steps + 1, effects, causes) as `impulse_response`, for each unit of a small push."""
        kept = related(self.mechanisms.values(), [*causes, *effects], upstream=True)
        plain = [own for variable, own in self.mechanisms.items() if variable in kept]
        layout, rng = Layout(plain, self.sensors), np.random.default_rng(0)
        work = sum(len(own.weights) for own in plain) * (_BURN_IN + steps * len(causes))
        chains = 2 * int(np.clip(_WORK / 20 / work, 2, _CHAINS // 4))
        state, time = self._burnt_in(System(layout, plain), chains, rng)
        sizes = np.array([_NUDGE * self.sensors[cause].deviation for cause in causes])
        pairs, factors = zip(*map(self._pushes, causes, sizes), strict=True)
        # Most causes share the run without a push.
        pushes, runs = np.unique(np.hstack(pairs), axis=1, return_inverse=True)
        scores = normal_scores(plain, (steps + 1, len(self.means), chains), rng)
        every, system = np.tile(range(chains), len(pushes.T)), System(layout, self._driven(plain))
        run = self._pushed(
            system, state[..., every], scores[..., every], time[every], pushes.repeat(chains, 1)
        )
        means = np.stack([run[v].reshape(steps + 1, -1, chains).mean(2) for v in effects], 1)
        first, second = runs.reshape(-1, 2).T
        return (means[..., first] - means[..., second]) * factors / sizes

    def response(self, cause: int, effect: int) -> tuple[np.ndarray, Answer, bool]:
        """Values of the cause, the effect's mean while it is held there, and if that settled."""
        low, _, high = self.mechanisms[cause].span
        values = self.sensors[cause].levels
        values = values[(low <= values) & (values <= high)]
        values = values if len(values) else np.linspace(low, high, _LEVELS)
        if cause == effect:
            return values, Answer(values, values, values), True
        plain, wider, weights = self._bearing_on(cause, effect, held=True)
        # A slow memory has a mean of 0, but would pile up the same noise for thousands of rows.
        plain, wider = (
            [m._replace(memory=m.memory.quick()) for m in own] for own in (plain, wider)
        )
        layout, rng = Layout(wider, self.sensors), np.random.default_rng(0)
        at, sensor = [own.variable for own in plain].index(effect), self.sensors[effect]
        scores = normal_scores(plain, (_SETTLING_ROWS, len(self.means), _CHAINS_A_LEVEL), rng)
        rows = self._times(_CHAINS_A_LEVEL, rng) + np.arange(_SETTLING_ROWS)[:, None]

        def settled(system: System, levels: np.ndarray, chains: np.ndarray, most: int) -> list:
            """Means (levels, chains) over the same noise, again and again until they agree."""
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

    def _pushes(self, cause: int, size: float) -> tuple[np.ndarray, float]:
        """(variables, 2) those of two runs, and the factor on the runs' difference.

        A switch has no value beyond its two, so its runs set it to the one and to the other.
        """
        is_cause = np.arange(len(self.means)) == cause
        if (sensor := self.sensors[cause]).is_switch:
            gap = float(np.ptp(sensor.levels))
            return np.outer(is_cause, [gap, -gap]), size / gap
        return np.outer(is_cause, [size, 0.0]), 1.0

    def _driven(self, mechanisms: Sequence[Mechanism]) -> list[Mechanism]:
        return [own for own in mechanisms if own.variable not in self.model.inputs]

    def _pushed(
        self,
        driven: System,
        state: np.ndarray,
        scores: np.ndarray,
        first: np.ndarray,
        pushes: np.ndarray,
    ) -> dict[int, np.ndarray]:
        """Each variable's values (steps, chains) after `pushes` (variables, chains) at `first`.

        The inputs run first: they are set from outside, so a push to one lasts for one row.
        """
        rows, layout = first + np.arange(len(scores))[:, None], driven.layout
        inputs = [v for v in self.model.inputs.tolist() if v in layout.variables]
        system = System(layout, [self.mechanisms[variable] for variable in inputs])
        paths = self._run(system, state, scores, rows, {})[0].swapaxes(0, 1)
        for variable, path in zip(inputs, paths, strict=True):
            path[0] += pushes[variable]
            if self.sensors[variable].is_switch:
                path[0] = self.sensors[variable].possible(path[0])
        given, others = dict(zip(inputs, paths, strict=True)), driven.variables
        paths = self._run(driven, state, scores, rows, given, pushes[others])[0].swapaxes(0, 1)
        return given | dict(zip(others, paths, strict=True))

    def _bearing_on(
        self, cause: int, effect: int, held: bool
    ) -> tuple[list[Mechanism], list[Mechanism], dict[int, np.ndarray]]:
        """The mechanisms that can matter; the same with their near misses, and its own weights."""
        free = [own for v, own in self.mechanisms.items() if not (held and v == cause)]
        moved = related(free, [cause], upstream=False)
        reaching = related(free, [effect], upstream=True)
        nearly = {
            c for own in free if own.variable in reaching for c in own.near_misses.lines.sources
        }
        kept = related(free, {cause, effect} | (moved & nearly), upstream=True)
        plain = [own for own in free if own.variable in kept]
        plain.sort(key=lambda own: own.variable == cause)  # so near misses from it come first
        wider, weights = with_near_misses(plain, moved & kept)
        return plain, wider, {own.variable: w for own, w in zip(plain, weights, strict=True)}

    def _drawn(
        self, layout: Layout, wider: list[Mechanism], weights: dict[int, np.ndarray], copies: int
    ) -> System:
        """In each of the `copies`, a chain with the fitted weights and then one for each draw."""
        drawn = {
            own.variable: np.tile(np.c_[weights[own.variable], own.draws(DRAWS)], copies)
            for own in self._driven(wider)
        }
        return System(layout, wider, [drawn.get(m.variable, m.weights[:, None]) for m in wider])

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
        n_rows = int((last - first) / step) + 1 if step else 10**6
        return rng.integers(0, n_rows, count // 2).repeat(2)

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
        if not np.abs(moves).max() < RUNAWAY / 1000 * self.sensors[variable].deviation:
            name = self.model.names[variable]
            raise InputError(f"The fitted mechanisms run away in {name!r}: no answer.")
