"""The graph-free search: its scales, the count that it favours, and the regimes' profiles."""

import math
from collections.abc import Collection
from itertools import pairwise

import numpy as np
import pandas as pd

from fantom_cli.core.errors import FitError, InputError
from fantom_cli.core.method import Table, Task
from fantom_cli.core.series import Series, standardised
from fantom_cli.methods.fantom.graph import excerpt
from fantom_cli.methods.fantom.model.profile import ProfileModel
from fantom_cli.methods.fantom.model.switching import Chain
from fantom_cli.methods.fantom.segmentation.choice import Choice
from fantom_cli.methods.fantom.segmentation.criterion import Criterion, Verdict, profile_weight
from fantom_cli.methods.fantom.segmentation.gaps import searchable
from fantom_cli.methods.fantom.segmentation.views import Views
from fantom_cli.methods.fantom.settings import SHORTEST, EngineSettings
from fantom_cli.methods.fantom.stats.outliers import outlier_limits, without_outliers
from fantom_cli.methods.fantom.stats.paths import (
    segment_edges,
    shortest_segment,
)

_SEARCH_ROWS = 100_000  # a longer series is searched on evenly spaced rows, then labelled whole
_MAX_COLUMNS = 400  # of the past that regimes are told apart by
_ROWS_PER_COLUMN = 10
_FEW_GAPS = 0.05  # of a variable's rows
_USUAL_STAY = (15, 200)  # limits of the shortest stay that the search by mechanisms tries


class Proposer:
    """Its `labels` (rows,) are the task's partition, or else the best that it finds."""

    def __init__(self, series: Series, task: Task, settings: EngineSettings) -> None:
        as_read, named = series, {series.names[variable] for variable in task.inputs}
        self.series, self.settings, self.choice = searchable(series, task.max_lag), settings, None
        rows = self.series.usable_rows(task.max_lag)
        if task.partition is not None:
            rows = rows[task.partition[rows] >= 0]
        self.usual_length = _usual_stay(self.series, rows, task, settings)
        self.shortest = settings.min_regime_length or min(SHORTEST, self.usual_length)
        self.stride = math.ceil(len(rows) / _SEARCH_ROWS)
        self.searched = searched = rows[:: self.stride]
        self.series = series = _roughest_first(self.series, searched)
        columns = min(_MAX_COLUMNS, len(searched) // _ROWS_PER_COLUMN)
        lags = min(task.max_lag, max(1, columns // series.n_variables - 1))
        some = excerpt.thinned(rows, _SEARCH_ROWS)
        if "wild" not in settings.without:
            series = without_outliers(series, outlier_limits(series.values[some]))
        window = _window(len(searched), self.stride, settings)
        inputs = {*excerpt.Excerpt.of(series, [some], 0).stepping()}
        inputs |= {at for at, name in enumerate(series.names) if name in named}
        filled = np.isnan(as_read.select(series.names).values[searched]).mean(0) > _FEW_GAPS
        self.views = Views.gather(series, searched, lags, window, sorted(inputs), filled)
        self.criterion = Criterion(self.views, settings.without)
        if task.partition is not None:
            self.labels = task.partition
            return

        def thinned(length: int) -> int:
            return max(math.ceil(length / self.stride), min(length, SHORTEST))

        self.choice = choice = Choice(self.criterion, thinned(self.shortest), task.monitor)
        _search(choice, thinned(self.usual_length), task, settings)
        self.labels = self._of_all_rows(choice.finish(_count(choice, task, settings)).labels)

    def screen(self, labels: np.ndarray) -> Verdict:
        """The profile's verdict on `labels` (rows,)."""
        return self.criterion.screen(np.unique(labels[self.searched], return_inverse=True)[1])

    def describe(
        self, labels: np.ndarray, long_memories: float
    ) -> tuple[Chain, ProfileModel | None]:
        """How these regimes (rows,) follow each other, and how their profiles differ."""
        verdict = self.screen(labels)
        rate = max(1, verdict.n_segments - 1) / len(labels)
        usual = shortest_segment(verdict.labels) * self.stride // 2
        length = int(np.clip(usual, self.shortest, self.usual_length))
        chain = Chain(rate, verdict.switch_penalty, length)
        if verdict._replace(weight=profile_weight(verdict.labels, long_memories)).profile <= 0:
            return chain, None
        parts = np.array(self.series.names), self.views.scaling, self.views.profile, self.stride
        return chain, ProfileModel(*parts, verdict.contrast.slopes, verdict.contrast.offsets)

    def tables(self, labels: np.ndarray, near: Collection[int] = ()) -> dict[str, Table]:
        """The best partition of each count. `labels` (rows,) won, and those `near` nearly did."""
        if self.choice is None:
            return {}
        best, count = self.choice.best, labels.max() + 1
        best = best | {count: self.criterion.judge(labels[self.searched])}
        partitions = {own: self._of_all_rows(best[own].labels) for own in best} | {count: labels}
        return {
            "regime_counts": _counts(best, count, near),
            "regime_partitions": _partitions(partitions, self.series),
        }

    def _of_all_rows(self, labels: np.ndarray) -> np.ndarray:
        """A row that was not searched goes with the next that was."""
        return labels[np.searchsorted(self.searched[:-1], np.arange(self.series.n_rows))]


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


def _counts(best: dict[int, Verdict], chosen: int, near: Collection[int]) -> Table:
    counts = sorted(best)
    return {
        "n_regimes": counts,
        "evidence": [round(best[count].evidence, 2) for count in counts],
        "chosen": [count == chosen for count in counts],
        "segments": [best[count].n_segments for count in counts],
        "score": [round(best[count].score, 2) for count in counts],
        "near": [count in near and abs(count - chosen) == 1 for count in counts],
    }


def _partitions(partitions: dict[int, np.ndarray], series: Series) -> Table:
    source = np.arange(series.n_rows) if series.source_rows is None else series.source_rows
    tables = []
    for count in sorted(partitions):
        labels = pd.factorize(partitions[count])[0]
        starts, stops = np.array(list(pairwise(segment_edges(labels)))).T
        own = {"n_regimes": count, "state": labels[starts], "start_row": source[starts]}
        tables.append(pd.DataFrame(own | {"end_row": source[stops - 1], "rows": stops - starts}))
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
