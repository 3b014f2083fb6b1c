"""From a series to its regimes: the scales of the search, the count, and the final model."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.errors import FitError, InputError
from fantom_cli.core.method import Table, Task
from fantom_cli.core.series import Series, standardised
from fantom_cli.methods.fantom.segmentation.choice import Choice
from fantom_cli.methods.fantom.segmentation.criterion import Criterion, Verdict
from fantom_cli.methods.fantom.segmentation.labeller import Labeller, ProfileReader
from fantom_cli.methods.fantom.segmentation.views import Views
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stats.outliers import wild_limits, without_wild_readings
from fantom_cli.methods.fantom.stats.paths import (
    label_probability,
    segment_edges,
    shortest_stay,
)

_SEARCH_ROWS = 100_000  # a longer series is searched on evenly spaced rows, then labelled whole
_MAX_COLUMNS = 400  # of the past that regimes are told apart by
_ROWS_PER_COLUMN = 10
_SHORTEST = 10  # rows of any stay
_USUAL_STAY = (15, 200)  # limits of the shortest stay that the search by mechanisms tries


class Regimes(NamedTuple):
    labels: np.ndarray  # (rows,) -1 where a row is unusable
    probability: np.ndarray | None  # (rows,)
    labeller: Labeller
    counts: Table | None  # the evidence for each number of regimes
    partitions: Table | None = None  # the segments at each of those numbers


def find_regimes(series: Series, task: Task, settings: EngineSettings) -> Regimes:
    """With a partition in the task, only the model of its regimes is fitted."""
    rows = series.usable_rows(task.max_lag)
    if task.partition is not None:
        rows = rows[task.partition[rows] >= 0]
    usual_stay = _usual_stay(series, rows, task, settings)
    shortest = settings.min_regime_length or min(_SHORTEST, usual_stay)
    stride = math.ceil(len(rows) / _SEARCH_ROWS)
    searched = rows[::stride]
    series = _roughest_first(series, searched)
    columns = min(_MAX_COLUMNS, len(searched) // _ROWS_PER_COLUMN)
    lags = min(task.max_lag, max(1, columns // series.n_variables - 1))
    limits = np.array(np.inf) if "wild" in settings.without else wild_limits(series.values[rows])
    tame = without_wild_readings(series, limits)
    evidence = Views.gather(tame, searched, lags, _window(len(searched), stride, settings))
    criterion = Criterion(evidence, settings.without)

    def labeller(verdict: Verdict) -> Labeller:
        moments, model = evidence.moments(verdict.labels), verdict.model
        stay = np.clip(shortest_stay(verdict.labels) * stride // 2, shortest, usual_stay)
        slopes, offsets = verdict.contrast.slopes, verdict.contrast.offsets
        reader = ProfileReader(evidence.profile, np.array(stride), slopes, offsets)
        return Labeller(
            np.array(series.names),
            evidence.scaling,
            np.array(lags),
            evidence.window * evidence.wandering * stride,
            evidence.shared,
            model,
            model.filters(moments, model.options(moments).argmax(0)),
            np.array(verdict.switch_penalty),
            np.array(stay),
            np.arange(verdict.n_regimes),
            reader=None if "profile" in settings.without else reader,
            cycles=evidence.cycles,
            wild_limits=limits,
        )

    if task.partition is not None:
        given = criterion.by_profile(task.partition[searched])
        return Regimes(task.partition, None, labeller(given), None)

    def thinned(length: int) -> int:
        return max(math.ceil(length / stride), min(length, _SHORTEST))

    choice = Choice(criterion, thinned(shortest), task.monitor)
    _search(choice, thinned(usual_stay), task, settings)
    verdict, density = choice.finish(_count(choice, task, settings))
    model = labeller(verdict)
    tables = _counts(choice.best, verdict.n_regimes), _partitions(choice.best, series, searched)
    if stride > 1:
        labels, probability = model.label(series)
        if len(np.unique(labels[rows])) == verdict.n_regimes:
            return Regimes(labels, probability, model, *tables)
    labels, probability = np.full(series.n_rows, -1), np.full(series.n_rows, np.nan)
    labels[searched] = verdict.labels
    probability[searched] = label_probability(density, verdict.labels)
    return Regimes(labels, probability, model, *tables)


def _roughest_first(series: Series, rows: np.ndarray) -> Series:
    """The shared model takes the variables in turn, so their order must come from the data."""
    roughness = np.diff(standardised(series.values[rows]), axis=0).var(0).round(9)
    order = np.lexsort((series.names, -roughness))
    return series.select([series.names[variable] for variable in order])


def _search(choice: Choice, usual_stay: int, task: Task, settings: EngineSettings) -> None:
    # One beyond a given count is tried, since a merge may beat a split.
    least = (task.n_regimes or 1) + 1
    most = max(least, settings.max_regimes) if task.n_regimes else settings.max_regimes
    if "mechanisms" not in settings.without:
        choice.try_mechanisms(usual_stay, least, most)
        if most > 1 and "alternation" not in settings.without:
            choice.try_alternations()
    if "profile" not in settings.without:
        choice.try_profile(least if task.n_regimes else most)


def _count(choice: Choice, task: Task, settings: EngineSettings) -> int:
    if task.n_regimes is None:
        if (count := choice.winner.n_regimes) == settings.max_regimes > 1:
            task.monitor.warn(f"The search stopped at max_regimes={count}, and there may be more.")
        return count
    if task.n_regimes not in choice.best:
        most = max(count for count in choice.best if count < task.n_regimes)
        raise FitError(
            f"No more than {most} regimes could be told apart, and n_regimes is "
            f"{task.n_regimes}: lower it, or min_regime_length."
        )
    return task.n_regimes


def _counts(best: dict[int, Verdict], chosen: int) -> Table:
    counts = sorted(best)
    return {
        "n_regimes": counts,
        "evidence": [round(best[count].evidence, 2) for count in counts],
        "chosen": [count == chosen for count in counts],
        "segments": [len(segment_edges(best[count].labels)) - 1 for count in counts],
        "score": [round(best[count].score, 2) for count in counts],
    }


def _partitions(best: dict[int, Verdict], series: Series, searched: np.ndarray) -> Table:
    """A row that was not searched goes with the next that was."""
    source = np.arange(series.n_rows) if series.source_rows is None else series.source_rows
    tables = []
    for count in sorted(best):
        labels = pd.factorize(best[count].labels)[0]
        firsts = np.array(segment_edges(labels)[:-1])
        ends = np.append(searched[firsts[1:] - 1], series.n_rows - 1)
        starts = np.append(0, ends[:-1] + 1)
        own = {"n_regimes": count, "state": labels[firsts], "start_row": source[starts]}
        tables.append(pd.DataFrame(own | {"end_row": source[ends], "rows": ends - starts + 1}))
    return {str(name): column.to_numpy() for name, column in pd.concat(tables).items()}


def _usual_stay(series: Series, rows: np.ndarray, task: Task, settings: EngineSettings) -> int:
    usual = min(len(rows) // 40, _USUAL_STAY[1])
    if series.recording is not None:  # each recording may be in a regime of its own
        usual = min(usual, np.unique(series.recording[rows], return_counts=True)[1].min())
    length = settings.min_regime_length or min(max(int(usual), _USUAL_STAY[0]), len(rows))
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
