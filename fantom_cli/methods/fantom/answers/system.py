"""One regime's mechanisms, run forward together on fresh noise."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx
import numpy as np
from scipy.special import ndtr, stdtrit

from fantom_cli.core.errors import InputError
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.stats.fourier import waves

BURN_IN = 100  # rows, beyond twice the longest lag
STEP = 0.01  # of an error's draw: networks are straight in their weights only over short steps
RUNAWAY = 1e6  # deviations
_CHAINS, _CHAINS_FOR_ERRORS = 500, 200
_FUTURES = 12  # of each chain: settling one costs far more than running it on
_MOST_VALUES = 10_000_000  # in one run, past which there are fewer futures
_LEVELS = 25  # at which a cause is held for its response


def row_order(mechanisms: Iterable[Mechanism]) -> list[int]:
    """Of the variables within a row, causes first.

    The lag-0 edges of two regimes together may hold a cycle, whose members keep their own order.
    """
    present = nx.DiGraph()
    for own in mechanisms:
        present.add_node(own.variable)
        present.add_edges_from(
            (cause, own.variable) for cause in own.causes[own.lags == 0].tolist()
        )
    groups = nx.condensation(present)
    return [v for at in nx.topological_sort(groups) for v in sorted(groups.nodes[at]["members"])]


def related(mechanisms: Iterable[Mechanism], variables: Iterable[int], upstream: bool) -> set[int]:
    """The variables with their ancestors, or else with their descendants, at any lag."""
    graph = nx.DiGraph((c, own.variable) for own in mechanisms for c in own.causes.tolist())
    graph.add_nodes_from(variables := set(variables))
    others = nx.ancestors if upstream else nx.descendants
    return variables.union(*(others(graph, variable) for variable in variables))


def half_width(runs: np.ndarray, chance: np.ndarray | float) -> np.ndarray:
    """Of a 95% interval, from `runs` (1 + draws, ...) of perturbed mechanisms.

    `chance` is the variance that the simulation itself leaves.
    """
    variance = np.mean(np.square((runs[1:] - runs[0]) / STEP), axis=0) + chance
    return stdtrit(len(runs) - 1, 0.975) * np.sqrt(variance)


@dataclass(frozen=True)
class System:
    """Arrays of values are (..., rows, variables, chains)."""

    model: SwitchingModel
    mechanisms: dict[int, Mechanism]  # by variable

    @cached_property
    def reach(self) -> int:
        return max(int(own.lags.max(initial=1)) for own in self.mechanisms.values())

    @cached_property
    def order(self) -> list[int]:
        return [v for v in row_order(self.mechanisms.values()) if v in self.mechanisms]

    def upstream_of(self, *variables: int) -> "System":
        """Without the mechanisms that cannot matter to these."""
        kept = related(self.mechanisms.values(), variables, upstream=True)
        return replace(self, mechanisms={v: own for v, own in self.mechanisms.items() if v in kept})

    def simulate(self, n_rows: int, held: Mapping[int, float], seed: int) -> np.ndarray:
        """(rows, variables) once the held values have settled in. NaN without a mechanism."""
        rng, time = np.random.default_rng(seed), np.zeros(1)
        scores = self._scores(BURN_IN + 2 * self.reach + n_rows, 1, rng)
        values = self._run(self._at_rest(1), scores, time, held, as_read=True)[-n_rows:, :, 0]
        for variable, (*_, artefact) in enumerate(self.model.sensors):
            sines = waves(artefact.frequencies, np.arange(n_rows))[::2]
            values[:, variable] += artefact.amplitudes @ sines * (variable not in held)
        values[:, [v for v in range(values.shape[1]) if v not in self.mechanisms]] = np.nan
        return values

    def impulse_response(
        self, cause: int, effect: int, size: float, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """(steps + 1,) the effect's mean change, and half the width of its 95% interval.

        Each chain runs twice on the same noise, with and without the push (Koop, Pesaran and
        Potter, 1996).
        """
        rng = np.random.default_rng(0)
        time = rng.integers(0, _MOST_VALUES, _CHAINS)  # so that cycles are at every phase
        state = self._settled(time, rng)
        futures = max(1, min(_FUTURES, _MOST_VALUES // (state[0].size * (self.reach + steps))))
        state, time = np.tile(state, futures), np.tile(time, futures)
        scores = self._scores(steps + 1, len(time), rng)

        def changes(system: System, chains: int) -> np.ndarray:
            twice = [np.tile(part[..., :chains], 2) for part in (state, scores, time)]
            push = (cause, np.repeat([size, 0.0], chains))
            run = system._run(twice[0], twice[1], twice[2], {}, push)[self.reach :, effect]
            return run[:, :chains] - run[:, chains:]

        found = changes(self, len(time))
        runs = [changes(own, _CHAINS_FOR_ERRORS).mean(1) for own in self._perturbed()]
        chance = found.reshape(steps + 1, futures, _CHAINS).mean(1).var(1) / _CHAINS
        return found.mean(1), half_width(np.array(runs), chance)

    def response(self, cause: int, effect: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(values,) of the cause, the effect's mean long after it was held there, and the error."""
        low, _, high = self.mechanisms[cause].span
        values = self.model.sensors[cause].levels
        values = values[(low <= values) & (values <= high)]
        values = values if len(values) else np.linspace(low, high, _LEVELS)

        def means(system: System, chains: int) -> np.ndarray:
            """(values, chains), with the same noise at every value."""
            rng, rows = np.random.default_rng(0), BURN_IN + self.reach
            scores = np.tile(self._scores(2 * rows, chains, rng), len(values))
            time = np.tile(rng.integers(0, _MOST_VALUES, chains), len(values))
            run = system._run(
                self._at_rest(len(time)), scores, time, {cause: values.repeat(chains)}
            )
            return run[-rows:, effect].mean(0).reshape(len(values), chains)

        found = means(self, 2 * _LEVELS)
        runs = np.array([means(own, 1)[:, 0] for own in self._perturbed()])
        return values, found.mean(1), half_width(runs, found.var(1) / found.shape[1])

    def _perturbed(self) -> list["System"]:
        draws = {v: own.perturbed(STEP) for v, own in self.mechanisms.items()}
        count = min(len(own.location.linear) for own in draws.values())
        return [
            replace(self, mechanisms={v: own.draw(at) for v, own in draws.items()})
            for at in range(count)
        ]

    def _scores(self, n_rows: int, chains: int, rng: np.random.Generator) -> np.ndarray:
        """Normal ones, correlated where noise is shared. No intervention moves them."""
        loadings = np.zeros((len(self.model.names),) * 2)
        for variable, own in self.mechanisms.items():
            loadings[variable, own.partners] = own.loadings
        alone = np.sqrt((1 - np.square(loadings).sum(1)).clip(STEP))
        mixing = np.linalg.inv(np.eye(len(alone)) - loadings) * alone
        mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
        return mixing @ rng.standard_normal((n_rows, len(alone), chains))

    def _at_rest(self, chains: int) -> np.ndarray:
        means = [sensor.mean for sensor in self.model.sensors]
        for variable, own in self.mechanisms.items():
            means[variable] = own.span[1]
        return np.tile(np.array(means)[:, None], (self.reach, 1, chains))

    def _settled(self, time: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A state for each chain, at the row before `time`."""
        state = self._at_rest(len(time))
        for start in range(-self.reach * (BURN_IN // self.reach + 2), 0, self.reach):
            scores = self._scores(self.reach, len(time), rng)
            state = self._run(state, scores, time + start, {})[-self.reach :]
        return state

    def _run(
        self,
        state: np.ndarray,
        scores: np.ndarray,
        time: np.ndarray,
        held: Mapping[int, float | np.ndarray],
        push: tuple[int, np.ndarray] | None = None,
        as_read: bool = False,
    ) -> np.ndarray:
        """`state` and the rows that follow it. `as_read` allows only what the sensors can read."""
        values = np.concatenate([state, np.repeat(state[-1:], len(scores), axis=0)])
        for step, row in enumerate(range(self.reach, len(values))):
            for variable in self.order:
                own, sensor = self.mechanisms[variable], self.model.sensors[variable]
                if variable in held:
                    values[row, variable] = held[variable]
                    continue
                terms, score = values[row - own.lags, own.causes], scores[step, variable]
                if as_read and len(sensor.levels) == 2:  # its expected value is a probability
                    mean = own.sample(terms, time + step, None)
                    value = mean + np.ptp(sensor.levels) * (ndtr(score) - 1 / 2)
                else:
                    value = own.sample(terms, time + step, score)
                if push and variable == push[0] and not step:
                    value += push[1]
                if not np.abs(value - sensor.mean).max() <= RUNAWAY * sensor.deviation:
                    name = self.model.names[variable]
                    raise InputError(f"The fitted mechanisms run away in {name!r}: no answer.")
                values[row, variable] = sensor.possible(value) if as_read else value
        return values
