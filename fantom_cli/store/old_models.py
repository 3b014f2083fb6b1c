"""Opens the model of any format. Those of formats 1 to 3 are converted here, and nowhere else.

Format 3 holds a switching model of small networks, whose hidden units become bends. Formats 1 and 2
hold three separate models: a regression that labels, straight lines that monitor, and networks for
what if. The last two become switching models.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fantom_cli.methods.fantom.explain.charts import LevelChart, OutlierChart
from fantom_cli.methods.fantom.explain.monitor import Charts, Watch
from fantom_cli.methods.fantom.fit.fitted import no_near_misses
from fantom_cli.methods.fantom.model.basis import Basis
from fantom_cli.methods.fantom.model.calendar import Calendar
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.noise import SCORES, Memory
from fantom_cli.methods.fantom.model.packing import field, pack, unpack
from fantom_cli.methods.fantom.model.readings import Sensor
from fantom_cli.methods.fantom.model.switching import Chain, SwitchingModel

Arrays = Mapping[str, np.ndarray]
_SWITCH_RATE = np.exp(-15)  # that the monitor assumed
_HALF_GAP = 0.02  # between the two bends whose difference is a tanh, to within 1e-4
_POINTS, _REACH = 2000, 3.0  # at which a network is matched; deviations, where it has no range
_SHIFTS = (-1.0, -0.5, 0.0, 0.5, 1.0)  # within a tanh
_DRIFT_KEPT = 0.97  # of a tracked level: with all of it, a simulation would walk off
_LOG_SCALES = 5.0  # to which a tanh held the log of the noise's size


class _Net(NamedTuple):
    """A linear term and a few tanh units. The first input is the constant 1."""

    inner: np.ndarray  # (units, inputs)
    outer: np.ndarray  # (units,)
    linear: np.ndarray  # (inputs,)
    background: np.ndarray  # (terms,)

    @property
    def flat(self) -> np.ndarray:
        return np.concatenate([self.inner.ravel(), *self[1:]])

    def with_weights(self, flat: np.ndarray) -> "_Net":
        inner, *others = np.split(flat, np.cumsum([part.size for part in self[:3]]))
        return _Net(inner.reshape(self.inner.shape), *others)

    def output(self, inputs: np.ndarray) -> np.ndarray:
        """(rows,) from (inputs, rows)."""
        return self.linear @ inputs + self.outer @ np.tanh(self.inner @ inputs)


class _Line(NamedTuple):
    variable: int
    causes: np.ndarray
    lags: np.ndarray
    cycles: np.ndarray
    weights: np.ndarray  # of a constant, the terms, the sines and the cosines


class _Networks(NamedTuple):
    """x = centre + unit · location(terms) + scale · (skew + noise) + cycles + drift."""

    variable: int
    centre: float
    unit: float
    causes: np.ndarray  # (terms,), as are the next three
    lags: np.ndarray
    centres: np.ndarray
    units: np.ndarray
    location: _Net
    log_scale: _Net
    errors: np.ndarray  # (draws, weights) of the location
    frequencies: np.ndarray
    drift_span: float = 0.0
    amplitudes: np.ndarray = np.empty(0)
    bounds: np.ndarray = np.empty((2, 0))
    slopes: np.ndarray = np.empty(0)
    tails: np.ndarray = np.empty((2, 0))
    noise: np.ndarray = SCORES
    skew: float = 0.0
    spread: float = 1.0
    dependence: float = 1.0
    span: np.ndarray = np.zeros(3)
    partners: np.ndarray = np.empty(0, dtype=int)
    loadings: np.ndarray = np.empty(0)


def labels_by_mechanisms(arrays: Arrays) -> bool:
    """Whether it is of format 3 or later, in which one model gives every answer."""
    return "places" in arrays


def upgraded(arrays: Arrays) -> dict[str, np.ndarray]:
    """A model of format 3 in today's form. Any other stays as it is."""
    if "mechanism_location_inner" not in arrays:
        return dict(arrays)
    old, sensors = unpack("mechanism", arrays, _Networks), unpack("sensor", arrays, Sensor)
    for at, sensor in enumerate(sensors):
        if sensor.is_switch:
            sensors[at] = sensor._replace(lowest=sensor.levels[0], highest=sensor.levels[1])
    kept = {key: array for key, array in arrays.items() if not key.startswith("mechanism_")}
    kept |= pack("mechanism", list(map(_converted, old, range(len(old))))) | pack("sensor", sensors)
    return kept | pack("calendar", [Calendar()]) | {"inputs": np.empty(0, dtype=int)}


def watch_of(arrays: Arrays) -> Watch | None:
    """None for a model that was stored without a monitor."""
    if labels_by_mechanisms(arrays):
        return Watch.from_arrays(upgraded(arrays))
    if not (lines := unpack("gauge_equation", arrays, _Line)):
        return None
    centres, units, mechanisms = arrays["watch_centre"], arrays["watch_unit"], []
    for variable, causes, lags, cycles, weights in lines:
        linear, amplitudes = np.split(weights, [1 + len(causes)])
        location = _Net(np.empty((0, len(linear))), np.empty(0), linear, np.empty(0))
        mechanism = _Networks(
            variable,
            centres[variable],
            units[variable],
            causes,
            lags,
            centres[causes],
            units[causes],
            location,
            location._replace(linear=0 * linear),
            np.empty((0, 0)),
            cycles,
            amplitudes=units[variable] * amplitudes.reshape(2, -1).T.ravel(),
            bounds=np.outer([-np.inf, np.inf], np.ones(len(causes))),
            slopes=linear[1:] * units[variable] / units[causes],
            span=np.array([-np.inf, centres[variable], np.inf]),  # no range was stored
        )
        mechanisms.append(mechanism)
    # The charts were in the variables' units, and the likelihood needs those of the noise.
    noises, charts = field("gauge_noise", arrays), unpack("gauge", arrays, Charts)
    for at, (noise, (level, size, leap, *_)) in enumerate(zip(noises, charts, strict=True)):
        mechanisms[at] = mechanisms[at]._replace(spread=noise)
        level = LevelChart(*np.divide(level, [noise, noise, noise, noise, 1]))
        size, leap = size._replace(knots=size.knots / noise), OutlierChart(leap.scale / noise)
        charts[at] = Charts(level, size, leap)
    regimes = field("gauge_regime", arrays)
    model = _model(arrays["watch_names"], centres, units, mechanisms, regimes)
    return Watch(model, charts, [], float(arrays["watch_false_alarms"]))


def mechanisms_of(arrays: Arrays) -> SwitchingModel | None:
    """None for a model that was stored without mechanisms."""
    if labels_by_mechanisms(arrays):
        return SwitchingModel.from_arrays(upgraded(arrays))
    if "laws_names" not in arrays:
        return None
    keys = [key[len("law_") :] for key in arrays if key.startswith("law_") and "_shapes" not in key]
    columns = [field(f"law_{key}", arrays) for key in keys]
    laws = [dict(zip(keys, law, strict=True)) for law in zip(*columns, strict=True)]
    centres, units = np.zeros(len(arrays["laws_names"])), np.ones(len(arrays["laws_names"]))
    for law in laws:
        centres[law["variable"]], units[law["variable"]] = law["mean"], law["unit"] or 1.0
    mechanisms, regimes = [_from_law(law) for law in laws], [law["regime"] for law in laws]
    model = _model(arrays["laws_names"], centres, units, mechanisms, regimes)
    return model._replace(regime_numbers=arrays["laws_regime_numbers"][np.unique(regimes)])


def _model(
    names: np.ndarray,
    centres: np.ndarray,
    units: np.ndarray,
    mechanisms: list[_Networks],
    regimes: list[int],
) -> SwitchingModel:
    numbers, rows = np.unique(regimes, return_inverse=True)
    places = np.full((len(numbers), len(names)), -1)
    places[rows, [old.variable for old in mechanisms]] = np.arange(len(mechanisms))
    unknown = (1.0, 0.0, np.inf, np.inf, np.empty(0), False, -np.inf, np.inf)
    sensors = [Sensor(centre, unit, *unknown) for centre, unit in zip(centres, units, strict=True)]
    converted = list(map(_converted, mechanisms, range(len(mechanisms))))
    return SwitchingModel(names.tolist(), sensors, converted, places, numbers, Chain(_SWITCH_RATE))


def _converted(old: _Networks, seed: int) -> Mechanism:
    """Its functions, regressed on its terms and hidden units. That is exact for the location.

    Skewed noise adds a share of the scale to the mean. That is the exponential of the scale's
    units, which takes shifted copies of them to draw.
    """
    count = len(old.causes)
    shifts = np.outer(_SHIFTS if old.skew else [0.0], np.eye(1 + count)[0])
    units = np.vstack([old.location.inner, *(old.log_scale.inner + shift for shift in shifts)])
    low, high = np.where(np.isfinite(old.bounds), old.bounds, [[-_REACH], [_REACH]])
    points = np.random.default_rng(0).uniform(low, high, (_POINTS, count)).T
    points = np.vstack([np.ones(_POINTS), points])
    logs = _LOG_SCALES * np.tanh(old.log_scale.output(points) / _LOG_SCALES)
    logs += np.log(old.unit * old.spread)
    location, step = old.location.output(points), 1e-3
    moved = (old.location.with_weights(old.location.flat + step * draw) for draw in old.errors)
    errors = [old.unit * (network.output(points) - location) / step for network in moved]
    targets = [old.centre + old.unit * location + old.skew * np.exp(logs), logs, *errors]
    design = np.vstack([points, np.tanh(units @ points)])
    found = np.linalg.lstsq(design.T, np.transpose(targets), rcond=1e-7)[0].T
    # tanh(u) = (softplus(2u + gap) - softplus(2u - gap)) / gap - 1
    lines, outer = np.split(found, [1 + count], axis=1)
    lines[:, 0] -= outer.sum(1)
    # A last bend is 0 within the range. Beyond it, it turns the lines' slopes into the tails'.
    last = np.eye(len(found))[:, :1]
    weights, log_scale, *drawn = np.hstack([lines, outer / _HALF_GAP, -outer / _HALF_GAP, last])
    inner = np.vstack([2 * units[:, 1:], 2 * units[:, 1:], np.zeros(count)])
    knots = np.r_[2 * units[:, 0] + _HALF_GAP, 2 * units[:, 0] - _HALF_GAP, -1e3]
    tails = np.zeros((2, *inner.shape))
    if old.tails.size:
        tails[:, -1] = old.unit * old.tails - lines[0, 1:]
    terms = old.causes, old.lags, np.ones(count), old.centres, old.units, old.bounds
    drift = np.ones(1, dtype=int), np.array([old.drift_span]), np.array([_DRIFT_KEPT])
    kept = ("slopes", "span", "frequencies", "amplitudes", "noise", "dependence", "partners")
    return Mechanism(
        old.variable,
        Basis(*terms, inner, knots, tails, np.empty((0, 2), dtype=int)),
        weights,
        np.reshape(drawn, (-1, len(weights))) / np.sqrt(max(1, len(drawn))),
        seed,
        log_scale,
        np.array([logs.min(), logs.max()]),
        no_near_misses(len(weights)),
        memory=Memory(*drift) if old.drift_span else Memory(),
        **{name: getattr(old, name) for name in (*kept, "loadings")},
    )


def _from_law(law: dict[str, Any]) -> _Networks:
    """Its terms were the networks' parents, some of them noises, and then a linear memory."""
    n_parents, kept = law["inner"].shape[1] - 1, ~law["of_noise"]
    n_memory, inputs = len(kept) - n_parents, np.append(True, kept)

    def rebased(network: _Net, memory: np.ndarray) -> _Net:
        linear = np.r_[network.linear, np.zeros(1 + n_parents - len(network.linear)), memory]
        linear[0] += network.background[-1]
        inner = np.pad(network.inner, ((0, 0), (0, n_memory)))
        return _Net(inner[:, inputs], network.outer, linear[inputs], np.empty(0))

    location, scale = (
        _Net(*(law[prefix + name] for name in _Net._fields)) for prefix in ("", "scale_")
    )
    log_scale, errors = rebased(scale, np.zeros(n_memory)), []
    usual = np.exp(log_scale.output(np.eye(inputs.sum())[:, :1])[0])
    for draw in law["errors"]:
        error = location.with_weights(draw[:-1])
        error = rebased(error, error.background[:n_memory])
        error.linear[0] += usual * draw[-1]
        errors.append(error.flat)
    slopes = location.outer @ location.inner / 2  # a unit's mean slope is about a half
    slopes[: len(location.linear)] += location.linear
    noises = np.flatnonzero(law["of_noise"])
    shares = slopes[1 + noises] / (usual * np.ptp(law["noise"]) / np.ptp(SCORES))
    spread, is_present = np.sqrt(1 + shares @ shares), law["lags"][noises] == 0
    causes, lags, centres, units = (
        law[key][kept] for key in ("causes", "lags", "centres", "units")
    )
    return _Networks(
        law["variable"],
        law["centre"],
        law["unit"] or np.finfo(float).tiny,
        causes,
        lags,
        centres,
        units,
        rebased(location, location.background[:n_memory]),
        log_scale,
        np.array(errors),
        law["cycles"],
        amplitudes=law["unit"] * location.background[n_memory:-1],
        bounds=np.outer([-np.inf, np.inf], np.ones(kept.sum())),
        slopes=np.append(slopes, location.background[:n_memory])[inputs][1:] * law["unit"] / units,
        noise=law["noise"],
        spread=spread,
        span=np.array([law["low"], law["mean"], law["high"]]),
        partners=law["causes"][noises[is_present]],
        loadings=shares[is_present] / spread,
    )
