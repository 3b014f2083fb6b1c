"""One regime's laws, run forward together."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx
import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.methods.fantom.model.packing import pack, unpack
from fantom_cli.methods.fantom.whatif.law import Law

_BURN_IN = 100  # rows, beyond twice the longest lag
_CHAINS, _CHAINS_FOR_ERRORS = 500, 200
_FUTURES = 12  # of each chain: settling one costs far more than running it on
_MOST_VALUES = 10_000_000  # in one run, past which there are fewer futures
_NUDGE = 0.01  # of an error's draw: networks are straight in their weights only over short steps
_T_95 = 2.02  # Student's, for an error that is known from 40 draws
_RUNAWAY = 1e6  # widths of a variable's range


def law_arrays(
    names: tuple[str, ...], laws: list[Law], regimes: np.ndarray
) -> dict[str, np.ndarray]:
    """`regimes` says what each regime of the laws is called in the results."""
    records = [law._asdict() for law in laws]
    return pack("law", records) | {"laws_names": np.array(names), "laws_regime_numbers": regimes}


@dataclass(frozen=True)
class System:
    names: list[str]
    laws: dict[int, Law]  # by variable

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], regime: int) -> "System | None":
        """None where the model has no laws for this regime."""
        places = np.flatnonzero(arrays["laws_regime_numbers"] == regime)
        laws = [Law(**record) for record in unpack("law", arrays) if record["regime"] in places]
        return cls(arrays["laws_names"].tolist(), {w.variable: w for w in laws}) if laws else None

    @cached_property
    def reach(self) -> int:
        return max(int(law.lags.max(initial=1)) for law in self.laws.values())

    @cached_property
    def order(self) -> list[int]:
        """Of the variables within a row."""
        present = nx.DiGraph()
        present.add_nodes_from(self.laws)
        for variable, law in self.laws.items():
            causes = law.causes[(law.lags == 0) & ~law.of_noise].tolist()
            present.add_edges_from((cause, variable) for cause in causes if cause in self.laws)
        return list(nx.lexicographical_topological_sort(present))

    def drives_others(self, variable: int) -> bool:
        others = (law for own, law in self.laws.items() if own != variable)
        return any(variable in law.causes[~law.of_noise] for law in others)

    def upstream_of(self, *variables: int) -> "System":
        """Without the laws that cannot matter to these."""
        kept, waiting = set(), set(variables)
        while waiting:
            kept |= waiting
            causes = (self.laws[own].causes.tolist() for own in waiting if own in self.laws)
            waiting = {cause for own in causes for cause in own} - kept
        return replace(self, laws={v: law for v, law in self.laws.items() if v in kept})

    def simulate(self, n_rows: int, held: Mapping[int, float], seed: int) -> np.ndarray:
        """(rows, variables) once the held values have settled in. NaN for one without a law."""
        rng, time = np.random.default_rng(seed), np.zeros(1)
        state = self._settled(time, held, rng)
        shocks = rng.standard_normal((n_rows, len(self.names), 1))
        values = self._run(state, shocks, time, held)[self.reach :, 0, :, 0]
        values[:, [v for v in range(len(self.names)) if v not in self.laws]] = np.nan
        return values

    def response(
        self, cause: int, effect: int, size: float, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """(steps + 1,) the effect's mean change, and half the width of its 95% interval.

        Each chain runs twice on the same noise, with and without the push.
        """
        rng = np.random.default_rng(0)
        time = rng.integers(0, 10**6, _CHAINS).astype(float)  # so that cycles are at every phase
        state = self._settled(time, {}, rng)
        futures = max(1, min(_FUTURES, _MOST_VALUES // (state.size + 2 * state[0].size * steps)))
        state, time = np.tile(state, futures), np.tile(time, futures)
        shocks = rng.standard_normal((steps + 1, len(self.names), len(time)))

        def changes(system: System, chains: int) -> np.ndarray:
            twice = [np.tile(part[..., :chains], 2) for part in (state, shocks, time)]
            push = (cause, np.repeat([size, 0.0], chains))
            run = system._run(twice[0], twice[1], twice[2], {}, push)[self.reach :, 0, effect]
            return run[:, :chains] - run[:, chains:]

        found, shifts = changes(self, len(time)), []
        for draw in range(len(self.laws[effect].errors)):
            nudged = replace(self, laws={v: w.nudged(draw, _NUDGE) for v, w in self.laws.items()})
            shift = changes(nudged, _CHAINS_FOR_ERRORS) - found[:, :_CHAINS_FOR_ERRORS]
            shifts.append(shift.mean(1) / _NUDGE)
        chance = found.reshape(steps + 1, futures, _CHAINS).mean(1).var(1) / _CHAINS
        variance = np.mean(np.square(shifts), axis=0) + chance
        return found.mean(1), _T_95 * np.sqrt(variance)

    def _settled(
        self, time: np.ndarray, held: Mapping[int, float], rng: np.random.Generator
    ) -> np.ndarray:
        """A state for each chain, at the row before `time`."""
        state = np.zeros((self.reach, 2, len(self.names), len(time)))
        for law in self.laws.values():
            state[:, 0, law.causes[~law.of_noise]] = law.centres[~law.of_noise, None]
        block = max(self.reach, 20)
        for start in range(-block * -(-(_BURN_IN + 2 * self.reach) // block), 0, block):
            shocks = rng.standard_normal((block, *state.shape[2:]))
            state = self._run(state, shocks, time + start, held)[-self.reach :]
        return state

    def _run(
        self,
        state: np.ndarray,
        shocks: np.ndarray,
        time: np.ndarray,
        held: Mapping[int, float],
        push: tuple[int, np.ndarray] | None = None,
    ) -> np.ndarray:
        """(reach + rows, 2, variables, chains) values and shocks, of which `state` is the start.

        `shocks` is (rows, variables, chains). No intervention moves them, so the noise that
        two variables share does not carry one.
        """
        past = np.concatenate([state, np.repeat(state[-1:], len(shocks), axis=0)])
        past[self.reach :, 1] = shocks
        for row in range(self.reach, len(past)):
            now = time + row - self.reach
            for variable in self.order:
                law = self.laws[variable]
                if variable in held:
                    past[row, 0, variable] = held[variable]
                    continue
                terms = past[row - law.lags, law.of_noise.astype(int), law.causes]
                value = law.draw(terms, now, past[row, 1, variable])
                if push and variable == push[0] and row == self.reach:
                    value += push[1]
                if not np.abs(value - law.centre).max() <= _RUNAWAY * (
                    law.high - law.low + law.unit
                ):
                    raise InputError(
                        f"The fitted mechanisms run away in {self.names[variable]!r}, so there is "
                        "no answer. A running total or a steep trend should be differenced first."
                    )
                past[row, 0, variable] = value
        return past
