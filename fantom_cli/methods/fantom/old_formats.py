"""Opens the model of any format. Those of formats 1 and 2 are converted here, and nowhere else.

They hold three separate models: a regression that labels, straight lines that monitor, and
networks for what if. The last two become switching models.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.answers.charts import LevelChart, OutlierChart
from fantom_cli.methods.fantom.answers.monitor import Charts, Watch
from fantom_cli.methods.fantom.model.mechanism import SCORES, Mechanism
from fantom_cli.methods.fantom.model.network import Network
from fantom_cli.methods.fantom.model.packing import field, unpack
from fantom_cli.methods.fantom.model.profile import Profile, ProfileModel
from fantom_cli.methods.fantom.model.readings import Sensor
from fantom_cli.methods.fantom.model.switching import Chain, SwitchingModel
from fantom_cli.methods.fantom.segmentation.deviations import Deviations
from fantom_cli.methods.fantom.segmentation.drift import running_baseline
from fantom_cli.methods.fantom.segmentation.gaps import bridged
from fantom_cli.methods.fantom.segmentation.innovations import Innovations
from fantom_cli.methods.fantom.stats.fourier import calm_windows, without_cycles
from fantom_cli.methods.fantom.stats.outliers import without_wild_readings
from fantom_cli.methods.fantom.stats.paths import segment_edges, switch_penalties, viterbi
from fantom_cli.methods.fantom.stats.scaling import Scaling

Arrays = Mapping[str, np.ndarray]
_CHUNK_ROWS = 2000  # over which the cycles were taken out
_SWITCH_RATE = np.exp(-15)  # that the monitor assumed


class _Line(NamedTuple):
    variable: int
    causes: np.ndarray
    lags: np.ndarray
    cycles: np.ndarray
    weights: np.ndarray  # of a constant, the terms, the sines and the cosines


def is_current(arrays: Arrays) -> bool:
    return "places" in arrays


def label(arrays: Arrays, series: Series, max_lag: int) -> tuple[np.ndarray, np.ndarray]:
    """(rows,) each one's regime, -1 where it has none, and the probability of that regime."""
    if is_current(arrays):
        model = SwitchingModel.from_arrays(arrays)
        places, probability = model.label(series, model.read(series))
        return arrays["regime_numbers"][places], probability
    names, lags, shortest = arrays["names"].tolist(), int(arrays["lags"]), int(arrays["min_length"])
    if missing := [name for name in names if name not in series.names]:
        raise InputError(f"The recording lacks {', '.join(missing)}, which the model needs.")
    series = series.select(names)
    if arrays.get("bridges_gaps"):
        series = bridged(series, lags, shortest)
    labels, probability = np.full(series.n_rows, -1), np.full(series.n_rows, np.nan)
    if len(rows := series.usable_rows(lags)):
        density = _log_density(arrays, series, rows)
        penalties = switch_penalties(rows, series.breaks, float(arrays["switch_price"]))
        path = viterbi(density, penalties, min(shortest, len(rows)))
        labels[rows] = arrays["regime_numbers"][path]
        probability[rows] = _label_probability(density, path)
    if "bridges_gaps" not in arrays and (labels[max_lag:] >= 0).any():
        labels[:max_lag] = -1  # as format 1 had it
    return labels, probability


def watch_of(arrays: Arrays) -> Watch | None:
    """None for a model that was stored without a monitor."""
    if is_current(arrays):
        return Watch.from_arrays(arrays)
    if not (lines := unpack("gauge_equation", arrays, _Line)):
        return None
    centres, units, mechanisms = arrays["watch_centre"], arrays["watch_unit"], []
    for variable, causes, lags, cycles, weights in lines:
        linear, amplitudes = np.split(weights, [1 + len(causes)])
        location = Network(np.empty((0, len(linear))), np.empty(0), linear, np.empty(0))
        own = Mechanism(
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
        )
        mechanisms.append(own)
    # The charts were in the variables' units, and the likelihood needs those of the noise.
    noises, charts = field("gauge_noise", arrays), unpack("gauge", arrays, Charts)
    for at, (noise, (level, size, leap, *_)) in enumerate(zip(noises, charts, strict=True)):
        mechanisms[at] = mechanisms[at]._replace(spread=noise)
        level = LevelChart(*np.divide(level, [noise, noise, noise, noise, 1]))
        size, leap = size._replace(knots=size.knots / noise), OutlierChart(leap.scale / noise)
        charts[at] = Charts(level, size, leap)
    regimes = field("gauge_regime", arrays)
    model = _model(arrays["watch_names"], centres, units, mechanisms, regimes)
    return Watch(model, charts, float(arrays["watch_false_alarms"]))


def mechanisms_of(arrays: Arrays) -> SwitchingModel | None:
    """None for a model that was stored without mechanisms."""
    if is_current(arrays):
        return SwitchingModel.from_arrays(arrays)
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
    mechanisms: list[Mechanism],
    regimes: list[int],
) -> SwitchingModel:
    numbers, rows = np.unique(regimes, return_inverse=True)
    places = np.full((len(numbers), len(names)), -1)
    places[rows, [own.variable for own in mechanisms]] = np.arange(len(mechanisms))
    unknown = (1.0, 0.0, np.inf, np.inf, np.empty(0), False, -np.inf, np.inf)
    sensors = [Sensor(centre, unit, *unknown) for centre, unit in zip(centres, units, strict=True)]
    return SwitchingModel(names.tolist(), sensors, mechanisms, places, numbers, Chain(_SWITCH_RATE))


def _from_law(law: dict[str, Any]) -> Mechanism:
    """Its terms were the networks' parents, some of them noises, and then a linear memory."""
    n_parents, kept = law["inner"].shape[1] - 1, ~law["of_noise"]
    n_memory, inputs = len(kept) - n_parents, np.append(True, kept)

    def rebased(network: Network, memory: np.ndarray) -> Network:
        linear = np.r_[network.linear, np.zeros(1 + n_parents - len(network.linear)), memory]
        linear[0] += network.background[-1]
        inner = np.pad(network.inner, ((0, 0), (0, n_memory)))
        return Network(inner[:, inputs], network.outer, linear[inputs], np.empty(0))

    location, scale = (
        Network(*(law[prefix + name] for name in Network._fields)) for prefix in ("", "scale_")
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
    return Mechanism(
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


def _log_density(arrays: Arrays, series: Series, rows: np.ndarray) -> np.ndarray:
    """(rows, regimes) under the graph-free regression, and the profile if there is one."""

    def part(prefix: str, kind: Any) -> Any:
        return kind(*(arrays[f"{prefix}_{name}"] for name in kind.__annotations__))

    scaling, shared = part("scaling", Scaling), part("shared", Innovations)
    departures, cycles = part("departures", Deviations), arrays.get("cycles", np.empty(0))
    series = without_wild_readings(series, arrays.get("wild_limits", np.array(np.inf)))
    values = scaling.apply(series.values[rows])
    baseline = running_baseline(without_cycles(values, rows, cycles), arrays["drift_spans"])
    densities = []
    for chunk in np.array_split(np.arange(len(rows)), max(1, len(rows) // _CHUNK_ROWS)):
        windows = scaling.apply(series.windows(rows[chunk], int(arrays["lags"])))
        innovations = shared.transform(calm_windows(windows, rows[chunk], cycles), baseline[chunk])
        densities.append(departures.log_density(innovations, arrays["filters"]))
    if "profile_kept" not in arrays:
        return np.concatenate(densities)
    weights = int(arrays["profile_stride"]), arrays["profile_slopes"], arrays["profile_offsets"]
    profile = ProfileModel(arrays["names"], scaling, part("profile", Profile), *weights)
    return np.concatenate(densities) + profile.of_rows(values, rows)


def _label_probability(log_density: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(steps,) the probability of each label, from the posterior over where each switch lies."""
    probability, edges = np.ones(len(labels)), segment_edges(labels)
    for start, switch, end in zip(edges, edges[1:], edges[2:], strict=False):
        lead = log_density[start:end, labels[start]] - log_density[start:end, labels[switch]]
        place = lead.cumsum()[:-1]  # [s]: the switch comes just after step start + s
        weights = np.exp(place - place.max())
        switched = np.concatenate([[0], weights.cumsum() / weights.sum()])
        probability[start:switch] *= 1 - switched[: switch - start]
        probability[switch:end] *= switched[switch - start :]
    return probability.clip(0, 1)
