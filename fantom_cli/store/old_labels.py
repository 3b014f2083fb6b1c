"""Labels from the graph-free regression that a model of format 1 or 2 holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.model.profile import Profile, ProfileModel
from fantom_cli.methods.fantom.segmentation.deviations import Deviations
from fantom_cli.methods.fantom.segmentation.drift import running_baseline
from fantom_cli.methods.fantom.segmentation.innovations import Innovations
from fantom_cli.methods.fantom.segmentation.sample import bridged
from fantom_cli.methods.fantom.stats.fourier import without_cycles
from fantom_cli.methods.fantom.stats.outliers import without_outliers
from fantom_cli.methods.fantom.stats.paths import segment_edges, switch_penalties, viterbi
from fantom_cli.methods.fantom.stats.scaling import Scaling

Arrays = Mapping[str, np.ndarray]
_CHUNK_ROWS = 2000  # over which the cycles were taken out


def label(arrays: Arrays, series: Series, max_lag: int) -> tuple[np.ndarray, np.ndarray]:
    """(rows,) each one's regime, -1 where it has none, and the probability of that regime."""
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


def _log_density(arrays: Arrays, series: Series, rows: np.ndarray) -> np.ndarray:
    """(rows, regimes) under the graph-free regression, and the profile if there is one."""

    def part(prefix: str, kind: Any) -> Any:
        return kind(*(arrays[f"{prefix}_{name}"] for name in kind.__annotations__))

    scaling, shared = part("scaling", Scaling), part("shared", Innovations)
    departures, cycles = part("departures", Deviations), arrays.get("cycles", np.empty(0))
    series = without_outliers(series, arrays.get("wild_limits", np.array(np.inf)))
    values = scaling.apply(series.values[rows])
    baseline = running_baseline(without_cycles(values, rows, cycles), arrays["drift_spans"])
    densities = []
    for chunk in np.array_split(np.arange(len(rows)), max(1, len(rows) // _CHUNK_ROWS)):
        windows = scaling.apply(series.windows(rows[chunk], int(arrays["lags"])))
        windows = without_cycles(windows, rows[chunk], cycles)
        innovations = shared.transform(windows, baseline[chunk])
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
