"""`dataset=synthetic`: a random graph and random equations per regime, with the truth."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fantom_cli.core.dataset import Dataset, Source, TrueEdge, Truth
from fantom_cli.core.errors import InputError, require_between
from fantom_cli.core.series import Series
from fantom_cli.data.reading import limits
from fantom_cli.data.simulation import random_graphs
from fantom_cli.data.simulation.equations import (
    Activation,
    Equation,
    Family,
    Mechanism,
    Noise,
    Simulator,
    spectral_radius,
)
from fantom_cli.data.simulation.flaws import Flaws
from fantom_cli.data.simulation.random_graphs import GraphModel

PAPER_LENGTHS = (1000, 1500, 2000, 2500, 3000)
BURN_IN_ROWS = 100
STABLE_RADIUS = 0.9


@dataclass(frozen=True)
class SyntheticSettings(Flaws):
    n_nodes: int = 10  # variables
    max_lag: int = 1
    n_regimes: int | None = None  # None: as the order or the lengths imply, else 2
    regime_order: tuple[int, ...] | None = None  # the regime of each segment, such as [0, 1, 0]
    regime_lengths: tuple[int, ...] | int | None = None  # rows of each segment, or of all
    length_range: tuple[int, int] | None = None  # draw each segment's rows from this range
    changed_variables: int | None = None  # later regimes differ from the first in this many
    mechanism: Mechanism = "paper"  # paper, signed or linear
    noise: Noise | None = None  # None: gaussian for linear, else heteroscedastic
    activation: Activation = "tanh"  # or exp
    inst_graph: GraphModel = "ba"  # Barabási-Albert (ba) or Erdős-Rényi (er), at lag 0
    lag_graph: GraphModel = "er"  # the same, at the lags
    inst_degree: int = 2  # edges a node
    lag_degree: int = 2  # edges a node, over all lags
    standardise: bool = False  # to mean 0 and standard deviation 1

    def __post_init__(self) -> None:
        require_between(self, 2, limits.MAX_VARIABLES, "n_nodes")
        require_between(self, 1, limits.MAX_LAG, "max_lag")
        require_between(self, 1, limits.MAX_LABELS, "n_regimes")
        require_between(self, 1, self.n_nodes, "changed_variables")
        require_between(self, 0, 20, "inst_degree", "lag_degree")
        if self.mechanism == "linear" and self.activation != "tanh":
            raise InputError("mechanism=linear has no activation to set.")
        if self.mechanism == "linear" and self.n_nodes * self.max_lag > 2000:
            raise InputError("mechanism=linear takes n_nodes times max_lag up to 2,000.")
        self._check_segments()
        self.check_flaws()
        if self.cycle_rows != Flaws.cycle_rows and not self.cycle:
            raise InputError("cycle_rows has no effect without a cycle: give cycle a size too.")

    def _check_segments(self) -> None:
        regimes = set(self.order)
        if not regimes or regimes != set(range(self.n_regimes or len(regimes))):
            raise InputError(
                "regime_order must use every regime from 0 to n_regimes - 1, "
                f"but is {list(self.order)}."
            )
        if self.length_range and self.regime_lengths is not None:
            raise InputError("Set regime_lengths or length_range, not both.")
        if self.length_range and not 1 <= self.length_range[0] <= self.length_range[1]:
            raise InputError("length_range must be [shortest, longest], both above 0.")
        if self.regime_lengths is None:
            return
        lengths = np.atleast_1d(self.regime_lengths)
        if len(lengths) not in (1, len(self.order)) or lengths.min() < 1:
            raise InputError(
                f"regime_lengths must be one length above 0, or one for each of the "
                f"{len(self.order)} segments, but is {lengths.tolist()}."
            )

    @property
    def order(self) -> tuple[int, ...]:
        """The regime of each segment."""
        if self.regime_order is not None:
            return tuple(self.regime_order)
        implied = np.size(self.regime_lengths or ()) if np.iterable(self.regime_lengths) else 2
        return tuple(range(self.n_regimes or implied))

    @property
    def family(self) -> Family:
        noise = self.noise or ("gaussian" if self.mechanism == "linear" else "heteroscedastic")
        return Family(self.mechanism, noise, self.activation, self.n_nodes)


@dataclass(frozen=True)
class Regime:
    """Nodes are numbered in topological order."""

    graph: np.ndarray  # (max_lag + 1, cause, effect)
    equations: list[Equation]
    columns: np.ndarray  # (nodes,) each node's column in the series


def generate(settings: SyntheticSettings, seed: int) -> Dataset:
    rng = np.random.default_rng(seed)
    lengths = _segment_lengths(settings, rng)
    limits.require_size(sum(lengths), settings.n_nodes)
    regimes = draw_regimes(settings, rng)
    names = tuple(f"x{column}" for column in range(settings.n_nodes))
    series = Series(_simulate(settings, regimes, lengths, rng, seed), names)
    edges = tuple(
        TrueEdge(number, names[regime.columns[cause]], names[regime.columns[effect]], int(lag))
        for number, regime in enumerate(regimes)
        for lag, cause, effect in np.argwhere(regime.graph)
    )
    count = "1 regime" if len(regimes) == 1 else f"{len(regimes)} regimes"
    description = (
        f"A simulated series of {settings.n_nodes} variables and {count}, with "
        f"{settings.mechanism} mechanisms and {settings.family.noise.replace('_', '-')} noise"
    )
    if settings.flaws:
        description += f", flawed by {', '.join(settings.flaws).replace('_', ' ')}"
    truth = Truth(edges, np.repeat(settings.order, lengths))
    return Dataset(series.standardised() if settings.standardise else series, truth, description)


def _segment_lengths(settings: SyntheticSettings, rng: np.random.Generator) -> list[int]:
    count = len(settings.order)
    if settings.regime_lengths is not None:
        return np.broadcast_to(settings.regime_lengths, count).tolist()
    if settings.length_range:
        shortest, longest = settings.length_range
        limits.require_size(longest, settings.n_nodes)
        return rng.integers(shortest, longest + 1, count).tolist()
    return rng.choice(PAPER_LENGTHS, count).tolist()


def _draw_graph(settings: SyntheticSettings, rng: np.random.Generator) -> np.ndarray:
    n, distinct = settings.n_nodes, settings.mechanism != "paper"
    now = random_graphs.instantaneous_graph(
        settings.inst_graph, n, settings.inst_degree, distinct, rng
    )
    lagged = random_graphs.lagged_graph(
        settings.lag_graph, n, settings.max_lag, settings.lag_degree, rng
    )
    return np.concatenate([now[None], lagged])


def draw_regimes(settings: SyntheticSettings, rng: np.random.Generator) -> list[Regime]:
    regimes = [_draw_regime(settings, None, np.arange(settings.n_nodes), rng)]
    queue = rng.permutation(settings.n_nodes)  # so that each regime changes other variables
    for _ in range(max(settings.order)):
        base = regimes[0] if settings.changed_variables else None
        regimes.append(_draw_regime(settings, base, queue[: settings.changed_variables], rng))
        queue = np.roll(queue, -(settings.changed_variables or 0))
    return regimes


def _draw_regime(
    settings: SyntheticSettings, base: Regime | None, nodes: np.ndarray, rng: np.random.Generator
) -> Regime:
    """`base` with new parents and equations for `nodes`. Without a base, everything is drawn."""
    family, lag_gain = settings.family, 1.0
    while lag_gain > 1e-3:
        graph = donor = _draw_graph(settings, rng)
        equations = dict(enumerate(base.equations)) if base else {}
        if base:
            graph = base.graph
            for node in nodes:
                graph = random_graphs.with_new_parents(graph, donor, node, rng)
        for node in nodes:
            equations[node] = family.draw(np.flatnonzero(graph[:, :, node]), rng, lag_gain)
        listed = [equations[node] for node in range(settings.n_nodes)]
        radius = spectral_radius(listed, settings.max_lag) if family.mechanism == "linear" else 0
        if radius < STABLE_RADIUS:
            columns = base.columns if base else rng.permutation(settings.n_nodes)
            return Regime(graph, listed, columns)
        # Small systems are cheap to draw again, which keeps their weights strong.
        lag_gain *= 0.9 ** min(settings.n_nodes * settings.max_lag / 200, 2)
    raise InputError("No stable linear system was found: lower inst_degree or lag_degree.")


def _simulate(
    settings: SyntheticSettings,
    regimes: list[Regime],
    lengths: list[int],
    rng: np.random.Generator,
    seed: int,
) -> np.ndarray:
    """(rows, variables). Each segment continues from the last rows of the one before."""
    lags = settings.max_lag
    # Flaws have a separate random stream, so that they leave a seed's clean series as it is.
    for_flaws = np.random.default_rng([seed, 1])
    loadings = settings.driver_loadings(settings.n_nodes, for_flaws)
    simulators = [Simulator(settings.family, regime.equations) for regime in regimes]
    values = np.zeros((lags + BURN_IN_ROWS + sum(lengths), settings.n_nodes))
    start, lengths = lags, [BURN_IN_ROWS + lengths[0], *lengths[1:]]
    for number, length in zip(settings.order, lengths, strict=True):
        columns = regimes[number].columns
        past = values[start - lags : start, columns]
        disturb = partial(settings.disturbed, loadings=loadings[:, columns], rng=for_flaws)
        drawn = simulators[number].draw(past, length, rng, disturb)
        values[start : start + length, columns] = drawn
        start += length
    if not (np.abs(values) < 1e12).all():
        raise InputError("The simulated series diverges: lower inst_degree or lag_degree.")
    return settings.as_read(values[lags + BURN_IN_ROWS :], for_flaws)


SOURCE = Source(SyntheticSettings, generate, simulated=True)
