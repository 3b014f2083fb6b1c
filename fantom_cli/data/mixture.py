"""Simulated waves from a mixture of linear DAGs, as in section 6.3 of the CIM paper."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fantom_cli.core.dataset import Dataset, Source, TrueEdge, Truth
from fantom_cli.core.errors import InputError, require_between
from fantom_cli.core.panel import Panel

_OVERSAMPLING = 6
_MAX_VALUES = 20_000_000


@dataclass(frozen=True)
class MixtureSettings:
    n_subjects: int = 2000  # after the selection
    n_variables: int = 8  # in each wave
    n_waves: int = 3
    neighbours: float = 2.0  # expected for each variable, besides itself in the adjacent waves
    min_switches: int = 5  # hidden switches, each of which turns a block of edges on or off
    max_switches: int = 15  # their number is drawn between the two
    max_hidden: int = 2  # hidden variables; drawn from 0 to this
    max_selection: int = 2  # variables whose low values drop a subject; drawn from 0 to this
    cycles: int = 0  # pairs within a wave whose edge turns round when its switch is off
    sampler: Literal["paper", "author"] = "paper"  # author: only the last switch that is off acts

    def __post_init__(self) -> None:
        require_between(self, 20, 1_000_000, "n_subjects")
        require_between(self, 2, 100, "n_variables")
        require_between(self, 2, 10, "n_waves")
        require_between(self, 0, 10, "neighbours")
        require_between(self, 1, 100, "min_switches")
        require_between(self, self.min_switches, 100, "max_switches")
        require_between(self, 0, self.n_variables - 1, "max_hidden")
        require_between(self, 0, 4, "max_selection")
        require_between(self, 0, self.n_waves * (self.n_variables // 2), "cycles")
        if self.n_subjects * self.n_variables * self.n_waves > _MAX_VALUES:
            raise InputError(f"n_subjects * n_variables * n_waves must be at most {_MAX_VALUES:,}.")


@dataclass(frozen=True)
class Model:
    """Variables are in causal order, wave after wave. Matrices are (cause, effect)."""

    weights: np.ndarray  # below the diagonal: a reversed edge, present when its switch is off
    switches: np.ndarray  # the switch of each edge
    on_probability: np.ndarray  # (switches,)
    hidden: np.ndarray
    selection: np.ndarray
    quantiles: np.ndarray  # subjects at or below these, on a selection variable, are dropped


def generate(settings: MixtureSettings, seed: int) -> Dataset:
    rng = np.random.default_rng(seed)
    model = draw_model(settings, rng)
    values = _draw_selected(model, settings, rng)
    waves = [index // settings.n_variables + 1 for index in range(len(model.weights))]
    names = [f"X{index % settings.n_variables + 1}@{wave}" for index, wave in enumerate(waves)]
    shown = rng.permutation(np.setdiff1d(np.arange(len(names)), model.hidden))
    panel = Panel(values[:, shown], tuple(names[i] for i in shown), tuple(waves[i] for i in shown))
    edges = tuple(
        TrueEdge(None, names[cause], names[effect], waves[effect] - waves[cause])
        for cause, effect in np.argwhere(model.weights)
    )
    notes = tuple(
        f"{role}: {', '.join(names[i] for i in sorted(members))}."
        for role, members in (("Hidden", model.hidden), ("Subjects selected on", model.selection))
        if len(members)
    )
    description = (
        f"A simulated mixture of DAGs with {len(model.on_probability)} hidden switches: "
        f"{settings.n_subjects:,} subjects, {len(shown)} variables over {settings.n_waves} waves"
    )
    return Dataset(panel, Truth(edges), description, notes)


def draw_model(settings: MixtureSettings, rng: np.random.Generator) -> Model:
    width, size = settings.n_variables, settings.n_variables * settings.n_waves
    edges = np.triu(rng.random((size, size)) < settings.neighbours / (size - 1), 1)
    edges |= np.eye(size, k=width, dtype=bool)
    # Neighbours in the causal order have no path between them, so turning them leaves a DAG.
    starts = [index for index in range(size) if index % width % 2 == 0 and (index + 1) % width]
    turning = rng.choice(starts, settings.cycles, replace=False)
    edges[turning, turning + 1] = True

    n_switches = rng.integers(settings.min_switches, settings.max_switches + 1)
    switches = np.zeros(edges.shape, dtype=int)
    switches[edges] = rng.permutation(edges.sum()) % n_switches
    edges[turning + 1, turning] = True
    switches[turning + 1, turning] = switches[turning, turning + 1]
    weights = edges * rng.uniform(0.25, 1, edges.shape) * rng.choice([-1, 1], edges.shape)

    def choose(candidates: np.ndarray, most: int) -> np.ndarray:
        return rng.permutation(candidates)[: rng.integers(most + 1)]

    hidden = choose(np.flatnonzero(edges.sum(axis=1) >= 2), settings.max_hidden)
    colliders = np.setdiff1d(np.flatnonzero(edges.sum(axis=0) >= 2), hidden)
    selection = choose(colliders, settings.max_selection)
    on_probability = rng.uniform(0.3, 0.7, n_switches)
    quantiles = rng.uniform(0.1, 0.5, len(selection))
    return Model(weights, switches, on_probability, hidden, selection, quantiles)


def draw_switches(model: Model, n: int, sampler: str, rng: np.random.Generator) -> np.ndarray:
    """(n, switches) booleans: which blocks of edges each subject has."""
    off = rng.random((n, len(model.on_probability))) >= model.on_probability
    if sampler == "author":
        off &= np.cumsum(off[:, ::-1], axis=1)[:, ::-1] == 1
    return ~off


def propagate(model: Model, on: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(n, variables): each subject's values, under the DAG that its switches select."""
    values = noise.copy()
    turning = np.diagonal(model.weights, -1) != 0

    def add(cause: int, effect: int) -> None:
        present = on[:, model.switches[cause, effect]] == (cause < effect)
        values[:, effect] += present * model.weights[cause, effect] * values[:, cause]

    for effect in range(len(model.weights)):
        for cause in np.flatnonzero(model.weights[:effect, effect]).tolist():
            add(cause, effect)
        if effect and turning[effect - 1]:
            add(effect, effect - 1)
    return values


def _draw_selected(model: Model, settings: MixtureSettings, rng: np.random.Generator) -> np.ndarray:
    n = _OVERSAMPLING * settings.n_subjects
    kept: list[np.ndarray] = []
    while sum(map(len, kept)) < settings.n_subjects:
        on = draw_switches(model, n, settings.sampler, rng)
        values = propagate(model, on, rng.standard_normal((n, len(model.weights))))
        selected = np.ones(n, dtype=bool)
        for variable, quantile in zip(model.selection, model.quantiles, strict=True):
            selected &= values[:, variable] > np.quantile(values[:, variable], quantile)
        kept.append(values[selected])
    return np.concatenate(kept)[: settings.n_subjects]


SOURCE = Source(MixtureSettings, generate, simulated=True)
