"""The regimes before there are graphs, and what the fit later asks of their profile."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np
import pandas as pd

from fantom_cli.core.method import Table, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.model.profile import ProfileModel
from fantom_cli.methods.fantom.model.switching import Chain
from fantom_cli.methods.fantom.segmentation.choice import Choice
from fantom_cli.methods.fantom.segmentation.criterion import Criterion, Verdict, profile_weight
from fantom_cli.methods.fantom.segmentation.sample import Sample
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stats.paths import segment_edges, shortest_segment

_REMEMBERED = 8  # verdicts: a revision compares each pair's join with the same present labels


class Proposer:
    """Its `labels` (rows,) are the task's partition, or else the best that it finds."""

    def __init__(self, series: Series, task: Task, settings: EngineSettings) -> None:
        self.sample = Sample(series, task, settings)
        self.criterion = criterion = Criterion(self.sample, settings.without)
        self._screen = lru_cache(_REMEMBERED)(lambda raw: criterion.screen(np.frombuffer(raw, int)))
        self.choice = None
        if task.partition is None:
            self.choice = Choice(self.sample, criterion, task, settings)
            self.labels = self.sample.of_all_rows(self.choice.run())
        else:
            self.labels = task.partition

    def screen(self, labels: np.ndarray) -> Verdict:
        """The profile's verdict on `labels` (rows,)."""
        return self._screen(np.unique(labels[self.sample.rows], return_inverse=True)[1].tobytes())

    def describe(
        self, labels: np.ndarray, long_memories: float
    ) -> tuple[Chain, ProfileModel | None]:
        """How these regimes (rows,) follow each other, and how their profiles differ, if at all."""
        verdict, sample = self.screen(labels), self.sample
        rate = max(1, verdict.n_segments - 1) / len(labels)
        half_stay = shortest_segment(verdict.labels) * sample.stride // 2
        shortest = int(np.clip(half_stay, sample.shortest, sample.usual_stay))
        chain = Chain(rate, verdict.switch_penalty, shortest)
        if verdict.profile(profile_weight(verdict.labels, long_memories)) <= 0:
            return chain, None
        parts = np.array(sample.series.names), sample.scaling, self.criterion.profile, sample.stride
        return chain, ProfileModel(*parts, verdict.contrast.slopes, verdict.contrast.offsets)

    def tables(self, labels: np.ndarray, near: Collection[int] = ()) -> dict[str, Table]:
        """The best partition of each count. `labels` (rows,) won, and counts `near` nearly did."""
        if self.choice is None:
            return {}
        chosen = labels.max() + 1
        best = self.choice.best | {chosen: self.choice.judge(labels[self.sample.rows])}
        counts, segments = sorted(best), []
        for count in counts:
            partition = labels if count == chosen else self.sample.of_all_rows(best[count].labels)
            segments.append(_segments(count, pd.factorize(partition)[0], self.sample.series))
        return {
            "regime_counts": {
                "n_regimes": counts,
                "evidence": [round(best[count].evidence, 2) for count in counts],
                "chosen": [count == chosen for count in counts],
                "segments": [best[count].n_segments for count in counts],
                "score": [round(best[count].score, 2) for count in counts],
                "near": [count in near and abs(count - chosen) == 1 for count in counts],
            },
            "regime_partitions": dict(pd.concat(segments, ignore_index=True).items()),
        }


def _segments(count: int, labels: np.ndarray, series: Series) -> pd.DataFrame:
    edges = np.array(segment_edges(labels))
    starts, ends = series.input_rows[edges[:-1]], series.input_rows[edges[1:] - 1]
    columns = {"n_regimes": count, "state": labels[edges[:-1]], "start_row": starts}
    return pd.DataFrame(columns | {"end_row": ends, "rows": np.diff(edges)})
