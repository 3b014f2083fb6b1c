"""A recording as it would have been: abduction, action and prediction (Pearl, 2009)."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fantom_cli.methods.fantom.model.mechanism import Mechanism, Prediction
from fantom_cli.methods.fantom.model.readings import Readings, Sensor
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.model.system import Drive, Layout, System, related
from fantom_cli.methods.fantom.stats.fourier import waves
from fantom_cli.methods.fantom.stats.regression import partialled

_ROUNDING = 1e-9  # deviations: a smaller move is none
_ROWS_AT_ONCE = 20_000
# A level's error is multiplied by about mean(scale) * mean(1 / scale). Below this, it hardly grows.
_UNEVEN = 1.5
_CLEAR_ERRORS = 3.0  # standard errors, from which a mechanism's level is seen to be off


class Swap(NamedTuple):
    """A mechanism that acts in some possible worlds, on the noise of the one that really did."""

    mechanism: Mechanism
    actual: Mechanism | None  # None takes the rows for a fault, and so keeps none of their noise
    acts: np.ndarray  # (worlds,)
    weights: np.ndarray | None = None  # (features, worlds) in place of the mechanism's
    actual_weights: np.ndarray | None = None


def rerun(
    layout: Layout,
    swaps: Sequence[Swap],
    readings: Readings,
    rows: np.ndarray,
    state: np.ndarray,
    held: Mapping[int, np.ndarray],
    device: str = "cpu",
    rough: bool = False,
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Each variable's values (steps, runs, worlds) at `rows` (steps, runs), and the last state.

    The `state` has a chain for each run and world. `held` has values shaped like the answer.
    """
    n_steps, n_runs = rows.shape
    worlds, mechanisms = state.shape[2] // n_runs, [swap.mechanism for swap in swaps]
    weights = [
        swap.mechanism.weights[:, None] if swap.weights is None else np.tile(swap.weights, n_runs)
        for swap in swaps
    ]
    acts = np.tile(np.array([swap.acts for swap in swaps], dtype=float), n_runs)
    system = System(layout, mechanisms, weights, None if acts.all() else acts, device, rough)
    shape, every = (n_steps, len(swaps), n_runs, worlds), rows.repeat(worlds, 1)
    parts = np.empty((3, *shape))
    for at, swap in enumerate(swaps):
        parts[:, :, at] = np.broadcast_arrays(*_abducted(swap, readings, rows))
    noise, offset, shock = parts.reshape(3, n_steps, len(swaps), n_runs * worlds)
    given = {v: readings.values[v, every] for v in layout.variables - set(system.variables)}
    given |= {variable: values.reshape(every.shape) for variable, values in held.items()}
    seconds = None if readings.seconds is None else readings.seconds[every]
    paths, state = system.run(state, Drive(noise, given, seconds, offset, shock, is_fresh=False))
    return dict(zip(system.variables, paths.reshape(shape).swapaxes(0, 1), strict=True)), state


def counterfactual(
    model: SwitchingModel,
    readings: Readings,
    places: np.ndarray,
    regime: int | None,
    held: Mapping[int, np.ndarray],
    start: int,
) -> np.ndarray:
    """(variables, rows) how far each reading would have moved, from row `start` on.

    `places` (rows,) are those of the regimes that held, and `regime` that of the one that would
    have. `held` has the values (rows,) of each variable that is set. Two worlds are run, the
    actual and the other, so that what a run itself rounds or bounds is no move.
    """
    moves, layout = np.zeros_like(readings.values), Layout(model.mechanisms, model.sensors)
    opens = (np.diff(places, prepend=-1) != 0) | (np.arange(len(places)) % _ROWS_AT_ONCE == 0)
    firsts = np.union1d([start, len(places)], np.union1d(np.flatnonzero(opens), readings.start))
    carried = np.zeros((layout.reach, len(layout.signals)))  # the moves in the state so far
    for first, stop in pairwise(firsts[firsts >= start].tolist()):
        actual, rows = model.regime(places[first]), np.arange(first, stop)
        other = actual if regime is None else actual | model.regime(regime)
        if readings.start[first] == first:
            carried[:] = 0
        origins = {layout.signals[at][0] for at in np.flatnonzero(carried.any(0))} & set(actual)
        origins |= {v for v in actual if other[v] is not actual[v]} | set(held)
        moving = related(other.values(), origins, upstream=False) & set(actual) - set(held)
        swaps = []
        for old, new in ((actual[v], other[v]) for v in sorted(moving)):
            swaps.append(Swap(old, old, np.array([True, old is new])))
            if old is not new:
                swaps.append(Swap(new, old, np.array([False, True])))
        if swaps or held:  # what is held may drive nothing until the next regime
            both = {v: np.c_[readings.values[v, rows], held[v][rows]][:, None] for v in held}
            state = layout.before(readings, rows[:1]).repeat(2, 2)
            state[..., 1] += carried
            paths, state = rerun(layout, swaps, readings, rows[:, None], state, both)
            carried = state[..., 1] - state[..., 0]
            for variable, values in (both | paths).items():
                moves[variable, rows] = values[:, 0, 1] - values[:, 0, 0]
    return moves * (np.abs(moves) > [[_ROUNDING * sensor.deviation] for sensor in model.sensors])


def moved_readings(values: np.ndarray, moves: np.ndarray, sensor: Sensor) -> np.ndarray:
    """(rows,) at values that the sensor has. They are rounded at random, to keep the mean."""
    step = np.median(np.diff(sensor.levels)) if len(sensor.levels) > 1 else sensor.whole
    dither = step * np.random.default_rng(0).uniform(-1 / 2, 1 / 2, len(moves))
    is_rounded = (sensor.possible(values) == values) & (moves != 0)
    return np.where(is_rounded, sensor.possible(values + moves + dither), values + moves)


def _abducted(swap: Swap, readings: Readings, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """The noise, the offset and the shock of a `Drive`, each (steps, runs, worlds or 1).

    The offset is the whole residual as it was, with its cycles and its memory. The shock takes the
    actual innovation back out, and the run makes a new one from the noise.
    """
    mechanism, actual, _, _, weights = swap
    zeros, every = np.zeros((*rows.shape, 1)), rows.ravel()
    if actual is None:
        return zeros, zeros + mechanism.predict(readings).drift[rows[0], None], zeros
    weights = actual.weights[:, None] if weights is None else weights
    expected = actual.basis.features(actual.terms(readings, every)).T @ weights
    values = readings.values[actual.variable, every, None]
    if (sensor := readings.sensors[actual.variable]).is_switch:
        return zeros, (_latent(values, expected, sensor) - expected).reshape(*rows.shape, -1), zeros
    prediction, innovation = _innovations(actual, readings, rows)
    innovation -= _level_error(innovation, prediction) * prediction.known
    noise = innovation / prediction.scale
    if mechanism is not actual:  # the same normal scores in its flow, with the mean that they had
        moved = (mechanism.from_normal(actual.to_normal(noise)) - noise) * prediction.known
        noise = noise + moved - moved.mean()
    return tuple(part.reshape(*rows.shape, -1) for part in (noise, values - expected, -innovation))


def _level_error(innovation: np.ndarray, prediction: Prediction) -> float:
    """The constant in the `innovation` (rows,) that does not grow with the noise's scale.

    A mechanism's level is a plain mean, so its error is large beside the noise of quiet rows. Taken
    for noise, that error would be multiplied by another world's scale. It is the slope of the
    standardised noise on 1 / scale, under the prior of a mean's error, and 0 unless it is clear.
    """
    scale = prediction.scale[prediction.known]
    if not len(scale) or np.mean(scale) * np.mean(1 / scale) < _UNEVEN:
        return 0.0
    noise, inverse = innovation[prediction.known] / scale, 1 / scale - np.mean(1 / scale)
    score, information = inverse @ noise, inverse @ inverse
    if score**2 <= _CLEAR_ERRORS**2 * information * max(1, noise.var()):
        return 0.0
    return float(score / (information + len(scale) / np.mean(scale**2)))


def _innovations(
    mechanism: Mechanism, readings: Readings, rows: np.ndarray
) -> tuple[Prediction, np.ndarray]:
    """The prediction at `rows` (steps, runs), flattened, and what memory and cycles leave open.

    Cycles are fitted to each whole run. Tracked row by row, they would pass for noise at first.
    """
    frequencies = mechanism.frequencies
    if len(frequencies):
        mechanism = mechanism._replace(frequencies=np.empty(0), amplitudes=np.empty(0))
    prediction = mechanism.predict_at(readings, rows.ravel())
    innovation = (prediction.residual - prediction.drift).reshape(rows.shape)
    if len(frequencies):
        for run, known in enumerate(prediction.known.reshape(rows.shape).T):
            cycles = waves(frequencies, rows[:, run]) * known
            innovation[:, run] = partialled(innovation[:, run], cycles, 1.0)
    return prediction, innovation.ravel()


def _latent(values: np.ndarray, expected: np.ndarray, sensor: Sensor) -> np.ndarray:
    """A 0/1 variable's expected value plus its uniform noise, drawn given the value it took."""
    (low, high), share = sensor.levels, np.random.default_rng(0).uniform(0.001, 1, (len(values), 1))
    chance = ((expected - low) / (high - low)).clip(0.01, 0.99)
    beyond = np.where(2 * values > low + high, chance, chance - 1) * share
    return (low + high) / 2 + (high - low) * beyond
