"""From a series to its regimes: the scales of the search, the count, and the final model."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fantom_cli.core.errors import FitError, InputError
from fantom_cli.core.method import Table, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.recording.scaling import Scaling
from fantom_cli.methods.fantom.regimes.departures import PLAIN_KINDS, Departures, Moments
from fantom_cli.methods.fantom.regimes.dispersion import measure_dispersion, overconfidence
from fantom_cli.methods.fantom.regimes.drift import running_baseline, wanders
from fantom_cli.methods.fantom.regimes.innovations import Innovations
from fantom_cli.methods.fantom.regimes.labeller import Labeller
from fantom_cli.methods.fantom.regimes.search import Partition, RegimeSearch, best_count
from fantom_cli.methods.fantom.regimes.segmentation import (
    label_probability,
    segment_edges,
    switch_prices,
)
from fantom_cli.methods.fantom.settings import EngineSettings

_SEARCH_ROWS = 100_000  # a longer series is searched on evenly spaced rows, then labelled whole
_MAX_COLUMNS = 400  # of the past that regimes are told apart by
_ROWS_PER_COLUMN = 10
_SHORTEST, _LONGEST_MINIMUM = 15, 200
_WANDERING_DISCOUNT = 4.0  # of the evidence in a level that wanders
_MANY_SWITCHES = 6
_TOLERATED_OVERCONFIDENCE = 2.0


class Regimes(NamedTuple):
    labels: np.ndarray  # (rows,) -1 where a row is unusable
    probability: np.ndarray | None  # (rows,)
    labeller: Labeller
    counts: Table | None  # the evidence for each number of regimes


def find_regimes(series: Series, task: Task, settings: EngineSettings) -> Regimes:
    """With a partition in the task, only the model of its regimes is fitted."""
    rows = series.usable_rows(task.max_lag)
    if task.partition is not None:
        rows = rows[task.partition[rows] >= 0]
    min_length = _min_length(series, rows, task, settings)
    stride = math.ceil(len(rows) / _SEARCH_ROWS)
    searched = rows[::stride]
    columns = min(_MAX_COLUMNS, len(searched) // _ROWS_PER_COLUMN)
    lags = min(task.max_lag, max(1, columns // series.n_variables - 1))
    scaling = Scaling.fit(series.values[searched])
    windows = scaling.apply(series.windows(searched, lags))
    window = _window(len(searched), stride, settings)
    wandering = np.array([wanders(level) for level in windows[:, 0].T])
    spans = window * wandering
    baseline = running_baseline(windows[:, 0], spans)
    shared = Innovations.fit(windows, baseline)
    innovations = shared.transform(windows, baseline)
    discount = np.ones(shared.targets.shape)
    discount[-PLAIN_KINDS, wandering] = _WANDERING_DISCOUNT
    discount[:, np.isinf(scaling.low)] = len(searched)  # a rare event is no regime

    def departures(span: int) -> Departures:
        dispersion = measure_dispersion(innovations, shared.targets, span)
        return Departures(shared.targets, dispersion * discount.ravel())

    prices = switch_prices(searched, series.breaks, 2 * math.log(len(searched)))
    search = RegimeSearch(
        innovations,
        departures(window),
        prices,
        max(min_length // stride, min(min_length, _SHORTEST)),
        task.monitor,
    )

    def labeller(own: np.ndarray) -> Labeller:
        regimes = range(own.max() + 1)
        moments = Moments.of(innovations[own == regime] for regime in regimes)
        filters = search.model.filters(moments, search.model.options(moments).argmax(0))
        return Labeller(
            np.array(series.names),
            scaling,
            np.array(lags),
            spans * stride,
            shared,
            search.model,
            filters,
            np.array(search.penalty.max()),
            np.array(min_length),
            np.array(regimes),
        )

    if task.partition is not None:
        return Regimes(task.partition, None, labeller(task.partition[searched]), None)

    found = _search(search, task, settings)
    short = max(search.min_length // 2, _SHORTEST)
    if best_count(found) == 1 != task.n_regimes and settings.window is None and short < window:
        # Switches that come more often than the window would all have passed for drift.
        quick = RegimeSearch(
            innovations, departures(short), prices, search.min_length, task.monitor
        )
        if _alternates(again := quick.run(*_counts_to_try(task, settings)), prices.max()):
            search, found = quick, again
    count = _count(found, task)
    own, counts = found[count].labels, _count_table(found, count)
    if task.n_regimes is None and count == settings.max_regimes > 1:
        task.monitor.warn(f"The search stopped at max_regimes={count}, and there may be more.")
    if stride > 1:
        labels, probability = labeller(own).label(series)
        if len(np.unique(labels[rows])) == count:
            return Regimes(labels, probability, labeller(own), counts)
    labels, probability = np.full(series.n_rows, -1), np.full(series.n_rows, np.nan)
    labels[searched] = own
    probability[searched] = label_probability(search.held_out_density(own)[0], own)
    return Regimes(labels, probability, labeller(own), counts)


def _search(search: RegimeSearch, task: Task, settings: EngineSettings) -> dict[int, Partition]:
    """Searches again, more warily, if the regimes found show the first search to be too sure."""
    least, most = _counts_to_try(task, settings)
    found = search.run(least, most)
    labels, block = found[_count(found, task)].labels, search.min_length
    if not labels.any():
        return found
    dispersion, excess = overconfidence(search.model, search.innovations, labels, block)
    if excess <= _TOLERATED_OVERCONFIDENCE:
        return found
    search.model = replace(search.model, dispersion=dispersion)
    _, excess = overconfidence(search.model, search.innovations, labels, block)
    search.penalty = search.penalty * max(1.0, excess)
    return search.run(least, most)


def _counts_to_try(task: Task, settings: EngineSettings) -> tuple[int, int]:
    """At least and at most. One beyond a given count is tried, since a merge may beat a split."""
    least = (task.n_regimes or 1) + 1
    return least, max(least, settings.max_regimes) if task.n_regimes else settings.max_regimes


def _alternates(found: dict[int, Partition], price: float) -> bool:
    """Whether the best partition has many switches, and repays them well."""
    best = found[best_count(found)]
    switches = np.count_nonzero(np.diff(best.labels))
    gain = best.evidence - found[1].evidence
    return bool(switches >= _MANY_SWITCHES and gain > 2 * switches * price)


def _count(found: dict[int, Partition], task: Task) -> int:
    if task.n_regimes is None:
        return best_count(found)
    if task.n_regimes not in found:
        raise FitError(
            f"No more than {max(found)} regimes could be told apart, and n_regimes is "
            f"{task.n_regimes}: lower it, or min_regime_length."
        )
    return task.n_regimes


def _count_table(found: dict[int, Partition], chosen: int) -> Table:
    counts = sorted(found)
    return {
        "n_regimes": counts,
        "evidence": [round(found[count].evidence - found[1].evidence, 2) for count in counts],
        "chosen": [count == chosen for count in counts],
        "segments": [len(segment_edges(found[count].labels)) - 1 for count in counts],
    }


def _min_length(series: Series, rows: np.ndarray, task: Task, settings: EngineSettings) -> int:
    usual = min(len(rows) // 40, _LONGEST_MINIMUM)
    if series.recording is not None:  # each recording may be in a regime of its own
        usual = min(usual, np.unique(series.recording[rows], return_counts=True)[1].min())
    length = settings.min_regime_length or min(max(int(usual), _SHORTEST), len(rows))
    count = 1 if task.partition is not None else task.n_regimes or 1
    if count * length > len(rows):
        raise InputError(
            f"The {len(rows):,} usable rows cannot hold {count} regime{'s' * (count > 1)} of "
            f"{length:,} rows or more: lower n_regimes or min_regime_length."
        )
    return length


def _window(n_rows: int, stride: int, settings: EngineSettings) -> int:
    """The span over which slow change counts as drift, in searched rows."""
    if settings.window is None:
        return min(max(n_rows // 16, 30), 2000, n_rows // 2)
    if not 2 <= settings.window // stride <= n_rows // 2:
        raise InputError(
            f"window must be between {2 * stride} and half the usable rows, "
            f"but is {settings.window}."
        )
    return settings.window // stride
