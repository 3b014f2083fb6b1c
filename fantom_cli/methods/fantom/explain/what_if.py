"""One regime's mechanisms on fresh noise: a push over time, a settled curve, and new rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.methods.fantom.explain.intervals import interval, with_near_misses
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
)
from fantom_cli.methods.fantom.stats.fourier import waves

_DRAWS = 200  # of the weights: the end of an interval is then known to a tenth of its half-width
_BURN_IN = 200  # rows, beyond the longest lag
_CHAINS = 400
_MOST_FUTURES, _MOST_DRAWN_FUTURES = 16, 50  # of each settled chain, and of each draw
_WORK = 2e8  # features times chains times rows, about a second, past which there are fewer futures
_LEVELS, _DRAWN_LEVELS, _CHAINS_A_LEVEL = 25, 7, 24  # at which a cause is held for its response
_SETTLING_ROWS, _MOST_SETTLINGS = 120, 25
_SETTLED = 0.002  # deviations by which a settled curve may still move over so many rows
_ROWS_AT_ONCE = 20_000
_SMALL_PUSH = 0.1  # deviations

Widened = Sequence[tuple[Mechanism, np.ndarray]]  # as `with_near_misses` returns them


class Answer(NamedTuple):
    """Each is (values,): the mean, and the ends of its 95% interval."""

    effect: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, chains: np.ndarray, drawn: np.ndarray) -> "Answer":
        """From independent `chains` (values, chains), and the `drawn` (values, draws) changes."""
        mean, chance = chains.mean(1), 2 * chains.std(1) / np.sqrt(chains.shape[1])
        low, middle, high = np.quantile(drawn, [0.025, 0.5, 0.975], axis=1)
        below, above = np.hypot([middle - low, high - middle], chance)
        return cls(mean, *interval(mean, mean + middle, below, above))


def with_inputs_in_range(model: SwitchingModel, readings: Readings | None = None) -> list[Sensor]:
    """The sensors, with each input bounded by its fitted range and that of further `readings`.

    An input follows no law and has no backtest, so it could otherwise run anywhere.
    """
    sensors = list(model.sensors)
    for variable in model.inputs:
        if spans := [m.span for m in model.mechanisms if m.variable == variable]:
            known = np.append(spans, readings.values[variable] if readings else [])
            sensors[variable] = sensors[variable]._replace(lowest=known.min(), highest=known.max())
    return sensors


class WhatIf:
    """Questions to one regime's `mechanisms`, which are given by variable."""

    def __init__(self, model: SwitchingModel, mechanisms: Mapping[int, Mechanism]) -> None:
        self.model, self.mechanisms, self.sensors = model, mechanisms, with_inputs_in_range(model)
        self.means = np.array([sensor.mean for sensor in model.sensors])
        self.means[list(mechanisms)] = [mechanism.span[1] for mechanism in mechanisms.values()]

    def between(self, cause: int, effect: int) -> set[int]:
        """The variables that carry a push from the one to the other, the effect among them."""
        if cause == effect:
            return {effect}
        moved = related(self.mechanisms.values(), [cause], upstream=False)
        return (moved & related(self.mechanisms.values(), [effect], upstream=True)) - {cause}

    def simulate(self, n_rows: int, held: Mapping[int, float], seed: int) -> np.ndarray:
        """(rows, variables) once the held values have settled in. NaN without a mechanism.

        The calendar goes on from the last fitted row.
        """
        free = [m for variable, m in self.mechanisms.items() if variable not in held]
        values, rng = np.full((n_rows, len(self.means)), np.nan), np.random.default_rng(seed)
        values[:, list(held)] = list(held.values())
        if not free:
            return values
        system, resting = System(Layout(free, self.sensors), free), self.means.copy()
        resting[list(held)] = list(held.values())
        state, burn_in = system.layout.at_rest(resting, 1), _BURN_IN + system.layout.reach
        if any(map(_is_slow, free)):
            burn_in = _MOST_SETTLINGS * _SETTLING_ROWS
        calendar, parts = self.model.calendar, []
        after = (calendar.last - calendar.first) / (calendar.step or 1) + 1
        for first in range(-burn_in, n_rows, _ROWS_AT_ONCE):
            rows = after + np.arange(first, min(n_rows, first + _ROWS_AT_ONCE))[:, None]
            scores = normal_scores(free, (len(rows), len(self.means), 1), rng)
            part, state = self._run(system, state, scores, rows, held)
            parts.append(part[..., 0])
        for variable, column in zip(system.variables, np.vstack(parts)[burn_in:].T, strict=True):
            sensor = self.sensors[variable]
            self._require_bounded(column - sensor.mean, variable)
            sines = waves(sensor.artefact.frequencies, np.arange(n_rows))[::2]
            values[:, variable] = sensor.possible(column + sensor.artefact.amplitudes @ sines)
        return values

    def impulse_response(self, cause: int, effect: int, size: float, steps: int) -> Answer:
        """The generalised impulse response over `steps + 1` rows (Koop, Pesaran and Potter, 1996).

        Each chain runs twice on the same noise, with and without the push.
        """
        plain, widened = _bearing_on(list(self.mechanisms.values()), cause, effect)
        layout, rng = Layout([m for m, _ in widened], self.sensors), np.random.default_rng(0)
        state, time = self._burnt_in(System(layout, plain), _CHAINS, rng)
        affordable = _WORK / (steps + 1) / 2 / sum(len(weights) for _, weights in widened)
        futures = int(np.clip(affordable / _CHAINS, 1, _MOST_FUTURES))
        scores = normal_scores(plain, (steps + 1, len(self.means), futures * _CHAINS), rng)
        pushes, factor = self._pushes(cause, size)

        def responded(system: System, chains: np.ndarray, scores: np.ndarray) -> np.ndarray:
            """(steps + 1, chains) of runs that start where those settled chains ended."""
            twice, both = np.tile(chains, 2), pushes.repeat(len(chains), 1)
            run = self._pushed(system, state[..., twice], np.tile(scores, 2), time[twice], both)
            return factor * np.subtract(*np.split(run[effect], 2, axis=1))

        system = System(layout, self._driven(plain))
        fitted = responded(system, np.tile(np.arange(_CHAINS), futures), scores)
        self._require_bounded(fitted, effect)
        copies = int(np.clip(affordable / _DRAWS, 1, _MOST_DRAWN_FUTURES))
        driven = [(m, weights) for m, weights in widened if m.variable not in self.model.inputs]
        system = self._with_draws(layout, driven, 2 * copies)
        chains = np.arange(copies).repeat(1 + _DRAWS)
        runs = responded(system, chains, scores[..., chains]).reshape(steps + 1, copies, -1).mean(1)
        return Answer.of(fitted.reshape(steps + 1, futures, -1).mean(1), runs[:, 1:] - runs[:, :1])

    def responses(self, causes: Sequence[int], effects: Sequence[int], steps: int) -> np.ndarray:
        """(steps + 1, effects, causes) as `impulse_response`, for each unit of a small push."""
        kept = related(self.mechanisms.values(), [*causes, *effects], upstream=True)
        plain = [m for variable, m in self.mechanisms.items() if variable in kept]
        layout, rng = Layout(plain, self.sensors), np.random.default_rng(0)
        work = sum(len(m.weights) for m in plain) * (_BURN_IN + steps * len(causes))
        chains = 2 * int(np.clip(_WORK / 20 / work, 2, _CHAINS // 4))
        state, time = self._burnt_in(System(layout, plain), chains, rng)
        sizes = np.array([_SMALL_PUSH * self.sensors[cause].deviation for cause in causes])
        pairs, factors = zip(*map(self._pushes, causes, sizes), strict=True)
        # Most causes share the run without a push.
        pushes, runs = np.unique(np.hstack(pairs), axis=1, return_inverse=True)
        scores = normal_scores(plain, (steps + 1, len(self.means), chains), rng)
        every, system = np.tile(range(chains), len(pushes.T)), System(layout, self._driven(plain))
        pushes = pushes.repeat(chains, 1)
        run = self._pushed(system, state[..., every], scores[..., every], time[every], pushes)
        means = np.stack([run[v].reshape(steps + 1, -1, chains).mean(2) for v in effects], 1)
        first, second = runs.reshape(-1, 2).T
        return (means[..., first] - means[..., second]) * factors / sizes

    def response(self, cause: int, effect: int) -> tuple[np.ndarray, Answer, bool]:
        """Values of the cause, the effect's mean while each is held, and whether that settled."""
        low, _, high = self.mechanisms[cause].span
        levels = self.sensors[cause].levels
        levels = levels[(low <= levels) & (levels <= high)]
        values = levels if len(levels) else np.linspace(low, high, _LEVELS)
        if cause == effect:
            return values, Answer(values, values, values), True
        # A slow memory has a mean of 0, but would pile up the same noise for thousands of rows.
        quick = (m._replace(memory=m.memory.quick()) for m in self.mechanisms.values())
        plain, widened = _bearing_on([m for m in quick if m.variable != cause], cause, effect)
        layout, rng = Layout([m for m, _ in widened], self.sensors), np.random.default_rng(0)
        scores = normal_scores(plain, (_SETTLING_ROWS, len(self.means), _CHAINS_A_LEVEL), rng)
        rows = self._times(_CHAINS_A_LEVEL, rng) + np.arange(_SETTLING_ROWS)[:, None]
        sensor = self.sensors[effect]
        tolerance = _SETTLED * sensor.deviation

        def settling(system: System, levels: np.ndarray, chains: np.ndarray, most: int) -> list:
            """The effect's means (levels, chains) in passes over one noise, until two agree."""
            held, every = levels.repeat(len(chains)), np.tile(chains, len(levels))
            state = layout.at_rest(self.means, len(held))
            state[:, [source == cause for source, _ in layout.signals]] = held
            noise, times, means = scores[..., every], rows[:, every], []
            for _ in range(most):
                run, state = self._run(system, state, noise, times, {cause: held})
                means.append(
                    run[:, system.variables.index(effect)].mean(0).reshape(len(levels), -1)
                )
                if len(means) > 1 and np.ptp((means[-1] - means[-2]).mean(1)) < tolerance:
                    break
            return means

        means = settling(System(layout, plain), values, np.arange(_CHAINS_A_LEVEL), _MOST_SETTLINGS)
        self._require_bounded(means[-1] - sensor.mean, effect)
        few = values if len(values) <= _DRAWN_LEVELS else np.linspace(low, high, _DRAWN_LEVELS)
        system = self._with_draws(layout, widened, len(few))
        runs = settling(system, few, np.zeros(1 + _DRAWS, dtype=int), len(means))[-1]
        drawn = np.column_stack([np.interp(values, few, run - runs[:, 0]) for run in runs.T[1:]])
        pairs = means[-1].reshape(len(values), -1, 2).mean(2)  # of chains that mirror each other
        answer = Answer(*np.clip(Answer.of(pairs, drawn), sensor.lowest, sensor.highest))
        return values, answer, len(means) < _MOST_SETTLINGS

    def _pushes(self, cause: int, size: float) -> tuple[np.ndarray, float]:
        """(variables, 2) the pushes of two runs, and the factor on the runs' difference.

        A variable with two values has none beyond them, so the runs set it to each.
        """
        is_cause = np.arange(len(self.means)) == cause
        if (sensor := self.sensors[cause]).is_switch:
            gap = float(np.ptp(sensor.levels))
            return np.outer(is_cause, [gap, -gap]), size / gap
        return np.outer(is_cause, [size, 0.0]), 1.0

    def _driven(self, mechanisms: Iterable[Mechanism]) -> list[Mechanism]:
        return [m for m in mechanisms if m.variable not in self.model.inputs]

    def _pushed(
        self,
        driven: System,
        state: np.ndarray,
        scores: np.ndarray,
        first: np.ndarray,
        pushes: np.ndarray,
    ) -> dict[int, np.ndarray]:
        """Each variable's values (steps, chains) after `pushes` (variables, chains) at row `first`.

        The inputs run first: they are set from outside, so a push to one lasts for one row.
        """
        rows, layout = first + np.arange(len(scores))[:, None], driven.layout
        inputs = [v for v in self.model.inputs.tolist() if v in layout.variables]
        system = System(layout, [self.mechanisms[variable] for variable in inputs])
        paths, _ = self._run(system, state, scores, rows, {})
        given = dict(zip(inputs, paths.swapaxes(0, 1), strict=True))
        for variable, path in given.items():
            path[0] += pushes[variable]
            if self.sensors[variable].is_switch:
                path[0] = self.sensors[variable].possible(path[0])
        paths, _ = self._run(driven, state, scores, rows, given, pushes[driven.variables])
        return given | dict(zip(driven.variables, paths.swapaxes(0, 1), strict=True))

    def _with_draws(self, layout: Layout, widened: Widened, copies: int) -> System:
        """In each of the `copies`, a chain with the fitted weights and then one for each draw."""
        weights = [
            m.weights[:, None]
            if m.variable in self.model.inputs
            else np.tile(np.c_[fitted, m.draws(_DRAWS)], copies)
            for m, fitted in widened
        ]
        return System(layout, [m for m, _ in widened], weights)

    def _burnt_in(
        self, system: System, chains: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A stationary state for each chain, and the row (chains,) that follows it."""
        layout, time = system.layout, self._times(chains, rng)
        rows = time + np.arange(-_BURN_IN - layout.reach, 0)[:, None]
        scores = normal_scores(system.mechanisms, (len(rows), len(self.means), chains), rng)
        return self._run(system, layout.at_rest(self.means, chains), scores, rows, {})[1], time

    def _times(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Rows at every phase of the cycles and the calendar. Chains that mirror share one."""
        first, last, step = self.model.calendar
        n_rows = int((last - first) / step) + 1 if step else 10**6
        return rng.integers(0, n_rows, count // 2).repeat(2)

    def _run(
        self,
        system: System,
        state: np.ndarray,
        scores: np.ndarray,
        rows: np.ndarray,
        held: Mapping[int, float | np.ndarray],
        push: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """`System.run` at these `rows` (steps, chains), counted from the first fitted one."""
        given = {v: np.broadcast_to(values, rows.shape) for v, values in held.items()}
        seconds = self.model.calendar.first + self.model.calendar.step * rows
        drive = Drive(system.noise(scores), given, seconds, system.cycles(rows), push=push)
        return system.run(state, drive)

    def _require_bounded(self, moves: np.ndarray, variable: int) -> None:
        if not np.abs(moves).max() < RUNAWAY / 1000 * self.sensors[variable].deviation:
            name = self.model.names[variable]
            raise InputError(f"The fitted mechanisms run away in {name!r}: no answer.")


def _bearing_on(free: list[Mechanism], cause: int, effect: int) -> tuple[list[Mechanism], Widened]:
    """Those of the mechanisms that can matter to the effect; and the same with near misses."""
    moved = related(free, [cause], upstream=False)
    reaching = related(free, [effect], upstream=True)
    missed = {v for m in free if m.variable in reaching for v in m.near_misses.lines.sources}
    kept = related(free, {cause, effect} | (moved & missed), upstream=True)
    plain = [m for m in free if m.variable in kept]
    plain.sort(key=lambda m: m.variable == cause)  # so that near misses from the cause go in first
    return plain, with_near_misses(plain, moved & kept)


def _is_slow(mechanism: Mechanism) -> bool:
    """Whether a start from rest would still show after the usual burn-in."""
    pull = 1 - mechanism.slopes[mechanism.basis.sources == mechanism.variable].sum()
    return bool(pull * _BURN_IN < 10)
