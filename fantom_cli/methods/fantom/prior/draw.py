"""The prior itself: how often each kind of system, size and flaw is drawn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.methods.fantom.prior import (
    drills,
    dynamics,
    equations,
    flaws,
    installations,
    machines,
    unrelated,
)
from fantom_cli.methods.fantom.prior.sampler import Sampler, standardised
from fantom_cli.methods.fantom.prior.simulation import LEAD_IN, Simulation
from fantom_cli.methods.fantom.prior.system import System

Ranges = dict[tuple[int, int], float]  # each range's weight; sizes are log-uniform within it

SMALL: Ranges = {(2, 2): 5, (3, 5): 65, (6, 12): 30}
NARROW: Ranges = {(2, 2): 4, (3, 5): 30, (6, 12): 60, (13, 19): 6}
USUAL: Ranges = {(2, 2): 3, (3, 5): 24, (6, 12): 58, (13, 19): 11, (20, 25): 3.5, (26, 60): 0.5}
WIDE: Ranges = {(3, 5): 15, (6, 12): 53, (13, 19): 14, (20, 25): 11, (26, 39): 1, (40, 60): 6}
DENSE: Ranges = {(2, 5): 14, (6, 12): 41, (13, 19): 5, (20, 25): 29, (26, 39): 2, (40, 44): 8}
FEW: Ranges = {(2, 2): 3, (3, 5): 60, (6, 9): 37}
SHORT: Ranges = {(30, 199): 12, (200, 999): 33, (1000, 3000): 55}
ANY_LENGTH: Ranges = {(30, 199): 12, (200, 999): 37, (1000, 4000): 47, (4001, 30_000): 4}


@dataclass(frozen=True)
class Kind:
    """A simulator, with its weight in the prior and the sizes at which it is drawn."""

    simulate: Callable[[Simulation], None]
    weight: float  # at 0, it is drawn only by name
    variables: Ranges
    rows: Ranges
    unflawed: float = 0.3  # the share of its systems that get no flaw
    fewest_variables: int = 2
    with_inputs: float = 0.08  # the share whose parentless variables are declared as inputs


KINDS = {
    kind.simulate.__name__: kind
    for kind in (
        Kind(equations.dense, 21, DENSE, {(60, 699): 22, (700, 3000): 77, (3001, 9000): 1}, 0.8),
        Kind(equations.autoregression, 6, USUAL, ANY_LENGTH, 0.4),
        Kind(equations.returns, 3, WIDE, ANY_LENGTH, 0.6),
        Kind(machines.machine, 22, USUAL, ANY_LENGTH, 0.2),
        Kind(machines.linear, 13, SMALL, ANY_LENGTH, 0.5),
        Kind(machines.relays, 3.5, USUAL, ANY_LENGTH, 0.6),
        Kind(dynamics.rates, 4, USUAL, ANY_LENGTH),
        Kind(dynamics.heat, 1.5, NARROW, ANY_LENGTH),
        Kind(dynamics.tanks, 1.5, NARROW, ANY_LENGTH),
        Kind(dynamics.kinetics, 4, WIDE, {(60, 299): 30, (300, 2000): 70}, 0.65),
        Kind(dynamics.modes, 3, USUAL, {(100, 3000): 1}, 0.6, fewest_variables=3),
        Kind(dynamics.activity, 4.5, WIDE, {(50, 149): 15, (150, 400): 45, (401, 2400): 40}, 0.55),
        Kind(dynamics.rivers, 6, NARROW, ANY_LENGTH, 0.5),
        Kind(installations.control, 3, NARROW, ANY_LENGTH, fewest_variables=4, with_inputs=0.15),
        Kind(installations.step_test, 4, NARROW, ANY_LENGTH, 0.55, with_inputs=0.35),
        Kind(installations.weather, 5, NARROW, ANY_LENGTH, 0.4, with_inputs=0.15),
        Kind(installations.copies, 8, SMALL, ANY_LENGTH, 0.7),
        Kind(installations.services, 3, USUAL, ANY_LENGTH, 0.45),
        Kind(unrelated.unrelated, 4, NARROW, ANY_LENGTH, 0.6),
        Kind(unrelated.planted, 5.5, NARROW, ANY_LENGTH, 0.6),
        Kind(drills.drill, 0, FEW, SHORT, 0.85, with_inputs=0.15),
    )
}


def _in_mechanisms(background: Callable[[Simulation], np.ndarray]) -> Callable[[Simulation], None]:
    def flaw(sim: Simulation) -> None:
        sim.noise_mean += background(sim)

    return flaw


def _on_readings(background: Callable[[Simulation], np.ndarray]) -> Callable[[Simulation], None]:
    def flaw(sim: Simulation) -> None:
        sim.values += background(sim) * sim.values.std(0)

    return flaw


MECHANISM_FLAWS = {
    _in_mechanisms(flaws.confounders): 20,
    _in_mechanisms(flaws.factors): 5,
    _in_mechanisms(flaws.cycles): 6,
    _in_mechanisms(flaws.drifts): 4,
    _in_mechanisms(flaws.shifts): 1.5,
    flaws.volatility: 6,
}
READING_FLAWS = {  # in the order in which they are applied
    _on_readings(flaws.factors): 4,
    _on_readings(flaws.cycles): 6,
    _on_readings(flaws.drifts): 6,
    _on_readings(flaws.shifts): 2.5,
    flaws.bystanders: 5,
    flaws.slow_sensors: 5,
    flaws.sensor_noise: 15,
    flaws.warps: 4,
    flaws.quantisation: 5,
    flaws.clipping: 3,
    flaws.outliers: 4,
    flaws.held_values: 3,
    flaws.gaps: 8,
}
# The weights of a flawed system's number of flaws, of unrecorded variables, and of its sampling.
FLAW_COUNTS = {1: 52, 2: 28, 3: 11, 4: 5, 6: 4}
UNRECORDED_COUNTS = {0: 82, 1: 13, 2: 5}
SAMPLINGS = {"every row": 86, "averaged": 6, "skipped": 3, "panel": 5}
WITH_REGIMES = 0.12  # the share of systems
MOST_CONFOUNDED = 4  # an unrecorded cause of more variables counts as a factor
MOST_CELLS = 250_000  # bounds the time of a draw, unless more rows are asked for
FEWEST_ROWS = 20


def draw(
    seed: int, n_variables: int | None = None, n_rows: int | None = None, kind: str | None = None
) -> System:
    """The system of this seed. Sizes and `kind` (from `KINDS`) are drawn too, unless given."""
    if n_variables is not None and n_variables < 2:
        raise InputError(f"A system needs at least 2 variables, not {n_variables}.")
    if n_rows is not None and n_rows < FEWEST_ROWS:
        raise InputError(f"A system needs at least {FEWEST_ROWS} rows, not {n_rows}.")
    if kind is not None and kind not in KINDS:
        raise InputError(f"There is no kind {kind!r}. Choose from: {', '.join(KINDS)}.")
    rng = Sampler(seed)
    for _ in range(1000):  # Now and then a relay never trips, or an equation runs away.
        name = kind or rng.weighted({key: KINDS[key].weight for key in KINDS})
        width = n_variables or _size(rng, KINDS[name].variables)
        length = n_rows or min(_size(rng, KINDS[name].rows), max(1000, MOST_CELLS // width))
        with np.errstate(all="ignore"):
            sim = _record(rng, KINDS[name], width, length)
        if sim is not None:
            return _system(sim, name)
    raise InputError("No system of this size kept all its variables moving. Ask for more rows.")


def _size(rng: Sampler, ranges: Ranges) -> int:
    low, high = rng.weighted(ranges)
    return int(rng.log_uniform(low, high + 1))


def _record(rng: Sampler, kind: Kind, n_variables: int, n_rows: int) -> Simulation | None:
    """Simulates and records a system, or gives None if a variable exploded or stood still."""
    chosen, n_unrecorded, sampling = [], 0, "every row"
    if rng.random() >= kind.unflawed:
        table = MECHANISM_FLAWS | READING_FLAWS
        chosen = [rng.weighted(table) for _ in range(rng.weighted(FLAW_COUNTS))]
        n_unrecorded = rng.weighted(UNRECORDED_COUNTS)
        if n_rows <= 3000 and kind.simulate is not dynamics.kinetics:
            sampling = rng.weighted(SAMPLINGS)
    stride = 1 if sampling == "every row" else rng.pick([2, 2, 3, 4])
    n_simulated = max(n_variables + n_unrecorded, kind.fewest_variables)
    sim = Simulation(rng, n_simulated, LEAD_IN + n_rows * stride)
    if rng.random() < WITH_REGIMES:
        flaws.regimes(sim)
    for flaw in MECHANISM_FLAWS:
        if flaw in chosen:
            flaw(sim)
    kind.simulate(sim)
    sim.keep_variables(rng.permutation(n_simulated)[:n_variables])
    _sample(sim, sampling, stride)
    if not (abs(sim.values) < 1e8).all() or not _all_move(sim.values):
        return None
    for flaw in READING_FLAWS:
        if flaw in chosen:
            flaw(sim)
    return sim if _all_move(sim.values) else None


def _all_move(values: np.ndarray) -> bool:
    high, low = np.fmax.reduce(values), np.fmin.reduce(values)
    return bool((high - low > 1e-6 * np.maximum(abs(high), 1)).all())


def _sample(sim: Simulation, sampling: str, stride: int) -> None:
    """Keeps one in `stride` of the rows after the lead-in."""
    rows = np.arange((sim.n_rows - LEAD_IN) // stride)
    if sampling == "panel":  # Stretches far enough apart to pass for separate runs.
        length = int(sim.rng.log_uniform(10, max(11, len(rows) / 2)))
        sim.keep_rows(LEAD_IN + rows + rows // length * length * (stride - 1))
        sim.runs = sim.runs + rows // length
        return
    if sampling == "averaged":
        means = sim.values[LEAD_IN:].reshape(len(rows), stride, -1).mean(1)
        sim.values[LEAD_IN::stride] = means
    if stride > 1:
        sim.blur_lags(range(sim.n_variables))
    sim.keep_rows(LEAD_IN + stride * rows)


def _system(sim: Simulation, kind: str) -> System:
    rng, n = sim.rng, sim.n_variables
    hidden, driven = np.zeros((n, n), bool), np.zeros(n, bool)
    for children in map(list, sim.confounded):
        if len(children) > MOST_CONFOUNDED:
            driven[children] = True
        elif children:
            hidden[np.ix_(children, children)] = True
    np.fill_diagonal(hidden, False)
    parentless = rng.permutation(np.flatnonzero(~sim.links.any(0)))
    declared = parentless[: 1 + rng.binomial(max(len(parentless) - 1, 0), 0.7)][: n - 1]
    return System(
        values=_in_random_units(rng, sim.values),
        links=sim.links,
        lags=sim.lags,
        hidden=hidden,
        driven=driven,
        noisy=sim.noisy,
        breaks=np.flatnonzero(np.diff(sim.runs)) + 1,
        regimes=np.unique(sim.regimes, return_inverse=True)[1],
        inputs=tuple(sorted(declared.tolist())) if rng.random() < KINDS[kind].with_inputs else (),
        kind=kind,
    )


def _in_random_units(rng: Sampler, values: np.ndarray) -> np.ndarray:
    """Rescales and shifts each column. Most flows and counts keep their sign and their zero."""
    n, centre = values.shape[1], np.nanmean(values, 0)
    filled = np.where(np.isnan(values), centre, values)
    skewed = (standardised(filled) ** 3).mean(0) > 0.3
    whole = (filled == filled.round()).mean(0) > 0.7
    amount = (filled.min(0) > -0.3 * filled.std(0)) & (skewed | whole) & (rng.random(n) < 0.9)
    scale = rng.log_uniform(0.01, 1000, n)
    as_amount = values * np.where(whole, 1, scale)
    as_level = (values - centre) / filled.std(0) * rng.signs(size=n) + rng.normal(0, 5, n)
    return np.ascontiguousarray(np.where(amount, as_amount, scale * as_level))
