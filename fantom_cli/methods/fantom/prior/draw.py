"""The prior itself: how often each kind of system, size and flaw is drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from fantom_cli.methods.fantom.prior import (
    drills,
    dynamics,
    equations,
    flaws,
    installations,
    machines,
    strangers,
)
from fantom_cli.methods.fantom.prior.parts import Option, pick, signs, spread, standardised
from fantom_cli.methods.fantom.prior.scene import LEAD_IN, Scene
from fantom_cli.methods.fantom.prior.system import System

Ranges = dict[tuple[int, int], float]  # The weight of each range, within which sizes are log-even.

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
    simulate: Callable[[Scene], None]
    weight: float
    variables: Ranges
    rows: Ranges
    unflawed: float = 0.3
    fewest_variables: int = 2
    with_inputs: float = 0.08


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
        Kind(strangers.unrelated, 4, NARROW, ANY_LENGTH, 0.6),
        Kind(strangers.planted, 5.5, NARROW, ANY_LENGTH, 0.6),
        Kind(
            drills.drill, 0, FEW, SHORT, 0.85, with_inputs=0.15
        ),  # Training asks for these by name.
    )
}


def _in_mechanisms(background: Callable[[Scene], np.ndarray]) -> Callable[[Scene], None]:
    def flaw(scene: Scene) -> None:
        scene.push += background(scene)

    return flaw


def _on_readings(background: Callable[[Scene], np.ndarray]) -> Callable[[Scene], None]:
    def flaw(scene: Scene) -> None:
        scene.values += background(scene) * scene.values.std(0)

    return flaw


MECHANISM_FLAWS = {
    _in_mechanisms(flaws.confounders): 20,
    _in_mechanisms(flaws.factors): 5,
    _in_mechanisms(flaws.cycles): 6,
    _in_mechanisms(flaws.drifts): 4,
    _in_mechanisms(flaws.shifts): 1.5,
    flaws.volatility: 6,
}
READING_FLAWS = {  # In the order in which they strike.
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
    flaws.wild_readings: 4,
    flaws.held_values: 3,
    flaws.gaps: 8,
}
FLAW_COUNTS = {1: 52, 2: 28, 3: 11, 4: 5, 6: 4}  # Of a flawed system.
UNRECORDED_COUNTS = {0: 82, 1: 13, 2: 5}  # Likewise.
SAMPLINGS = {"every row": 86, "averaged": 6, "skipped": 3, "panel": 5}  # Likewise.
WITH_REGIMES = 0.12
FEW_FOLLOWERS = 4  # An unrecorded cause of more variables is a factor.
MOST_CELLS = 250_000  # Unless more rows are asked for.
FEWEST_ROWS = 20


def draw(
    seed: int, n_variables: int | None = None, n_rows: int | None = None, kind: str | None = None
) -> System:
    """The system of this seed. Sizes and `kind` (from `KINDS`) are drawn too, unless given."""
    if n_variables is not None and n_variables < 2:
        raise ValueError(f"A system needs at least 2 variables, not {n_variables}.")
    if n_rows is not None and n_rows < FEWEST_ROWS:
        raise ValueError(f"A system needs at least {FEWEST_ROWS} rows, not {n_rows}.")
    if kind is not None and kind not in KINDS:
        raise ValueError(f"There is no kind {kind!r}. Choose from: {', '.join(KINDS)}.")
    rng = np.random.default_rng(seed)
    for _ in range(1000):  # Now and then a relay never trips, or an equation runs away.
        name = kind or pick(rng, list(KINDS), [own.weight for own in KINDS.values()])
        width = n_variables or _size(rng, KINDS[name].variables)
        length = n_rows or min(_size(rng, KINDS[name].rows), max(1000, MOST_CELLS // width))
        with np.errstate(all="ignore"):
            scene = _record(rng, KINDS[name], width, length)
        if scene is not None:
            return _system(scene, name)
    raise ValueError("No system of this size kept all its variables moving. Ask for more rows.")


def _size(rng: Generator, ranges: Ranges) -> int:
    low, high = _weighted(rng, ranges)
    return int(spread(rng, low, high + 1))


def _weighted(rng: Generator, table: dict[Option, Any]) -> Option:
    return pick(rng, list(table), list(table.values()))


def _record(rng: Generator, kind: Kind, n_variables: int, n_rows: int) -> Scene | None:
    """Simulates and records a system, or gives None if a variable exploded or stood still."""
    chosen, n_unrecorded, sampling = [], 0, "every row"
    if rng.random() >= kind.unflawed:
        table = MECHANISM_FLAWS | READING_FLAWS
        chosen = [_weighted(rng, table) for _ in range(_weighted(rng, FLAW_COUNTS))]
        n_unrecorded = _weighted(rng, UNRECORDED_COUNTS)
        if n_rows <= 3000 and kind.simulate is not dynamics.kinetics:
            sampling = _weighted(rng, SAMPLINGS)
    stride = 1 if sampling == "every row" else pick(rng, [2, 2, 3, 4])
    n_simulated = max(n_variables + n_unrecorded, kind.fewest_variables)
    scene = Scene(rng, n_simulated, LEAD_IN + n_rows * stride)
    if rng.random() < WITH_REGIMES:
        flaws.regimes(scene)
    for flaw in filter(chosen.__contains__, MECHANISM_FLAWS):
        flaw(scene)
    kind.simulate(scene)
    scene.keep_variables(rng.permutation(n_simulated)[:n_variables])
    _sample(scene, sampling, stride)
    if not (abs(scene.values) < 1e8).all() or not _all_move(scene.values):
        return None
    for flaw in filter(chosen.__contains__, READING_FLAWS):
        flaw(scene)
    return scene if _all_move(scene.values) else None


def _all_move(values: np.ndarray) -> bool:
    high, low = np.fmax.reduce(values), np.fmin.reduce(values)
    return bool((high - low > 1e-6 * np.maximum(abs(high), 1)).all())


def _sample(scene: Scene, sampling: str, stride: int) -> None:
    """Keeps one in `stride` of the rows after the lead-in."""
    rows = np.arange((scene.n_rows - LEAD_IN) // stride)
    if sampling == "panel":  # Stretches far enough apart to pass for separate runs.
        length = int(spread(scene.rng, 10, max(11, len(rows) / 2)))
        scene.keep_rows(LEAD_IN + rows + rows // length * length * (stride - 1))
        scene.runs = scene.runs + rows // length
        return
    if sampling == "averaged":
        means = scene.values[LEAD_IN:].reshape(len(rows), stride, -1).mean(1)
        scene.values[LEAD_IN::stride] = means
    if stride > 1:
        scene.blur_lags(range(scene.n_variables))
    scene.keep_rows(LEAD_IN + stride * rows)


def _system(scene: Scene, kind: str) -> System:
    rng, count = scene.rng, scene.n_variables
    hidden, driven = np.zeros((count, count), bool), np.zeros(count, bool)
    for followers in map(list, scene.followers):
        if len(followers) > FEW_FOLLOWERS:
            driven[followers] = True
        elif followers:
            hidden[np.ix_(followers, followers)] = True
    np.fill_diagonal(hidden, False)
    parentless = rng.permutation(np.flatnonzero(~scene.links.any(0)))
    declared = parentless[: 1 + rng.binomial(max(len(parentless) - 1, 0), 0.7)][: count - 1]
    return System(
        values=_in_random_units(rng, scene.values),
        links=scene.links,
        lags=scene.lags,
        hidden=hidden,
        driven=driven,
        noisy=scene.noisy,
        breaks=np.flatnonzero(np.diff(scene.runs)) + 1,
        regimes=np.unique(scene.regimes, return_inverse=True)[1],
        inputs=tuple(sorted(declared.tolist())) if rng.random() < KINDS[kind].with_inputs else (),
        kind=kind,
    )


def _in_random_units(rng: Generator, values: np.ndarray) -> np.ndarray:
    """Amounts, such as flows and counts, mostly keep their sign and their zero."""
    count, centre = values.shape[1], np.nanmean(values, 0)
    filled = np.where(np.isnan(values), centre, values)
    skewed = (standardised(filled) ** 3).mean(0) > 0.3
    whole = (filled == filled.round()).mean(0) > 0.7
    amount = (filled.min(0) > -0.3 * filled.std(0)) & (skewed | whole) & (rng.random(count) < 0.9)
    scale = spread(rng, 0.01, 1000, count)
    as_amount = values * np.where(whole, 1, scale)
    as_level = (values - centre) / filled.std(0) * signs(rng, size=count) + rng.normal(0, 5, count)
    return np.ascontiguousarray(np.where(amount, as_amount, scale * as_level))
