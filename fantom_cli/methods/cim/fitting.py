"""Turns a search into a method: the test, the merged-wave check and the bootstrap."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fantom_cli.core.graph import AncestralGraph, Mark, reachable
from fantom_cli.core.method import Fit, Method, Table, Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.panel import Panel
from fantom_cli.core.series import Series
from fantom_cli.methods.cim.edges import mark_shares
from fantom_cli.methods.cim.inputs import check_panel, cut_into_waves, forbidden_ancestors, varies
from fantom_cli.methods.cim.search import Search
from fantom_cli.methods.cim.settings import SearchSettings
from fantom_cli.methods.cim.testing.gcm import GcmTest, centred_ranks
from fantom_cli.methods.cim.testing.incomplete import OnAvailableSubjects
from fantom_cli.methods.cim.testing.independence import IndependenceTest, LibraryTest

Algorithm = Callable[[Search, Any], None]
Progress = Callable[[str, int, int], None]

_SMALLEST_P = 1e-300


class Outcome(NamedTuple):
    """Of the searches on one sample. Arrays are (columns, columns)."""

    marks: np.ndarray
    merged_marks: np.ndarray  # all zero without the merged-wave check
    largest_p: np.ndarray
    seconds: float  # of the first search alone
    n_tests: int
    max_size: int
    tests_declined: int
    tests_unanswered: int


@dataclass(frozen=True)
class Problem:
    """What stays the same from one resample to the next."""

    algorithm: Algorithm
    settings: SearchSettings
    waves: np.ndarray
    not_ancestor: np.ndarray
    varying: np.ndarray  # the columns that enter the search

    @property
    def checks_merged(self) -> bool:
        return self.settings.merged_check and len(set(self.waves)) > 2

    def solve(self, values: np.ndarray, rng: np.random.Generator, progress: Progress) -> Outcome:
        started = time.perf_counter()
        # A rare value can be missing from a resample.
        used = self.varying[varies(values[:, self.varying])]
        block = np.ix_(used, used)
        test = _make_test(values[:, used], self.settings, rng)

        def search_with(waves: np.ndarray) -> Search:
            not_ancestor = self.not_ancestor[block]
            search = Search(test, waves[used].tolist(), self.settings, not_ancestor, progress)
            self.algorithm(search, self.settings)
            return search

        marks, merged_marks = np.zeros((2, *self.not_ancestor.shape), dtype=np.int8)
        largest_p = np.ones(marks.shape)
        search = search_with(self.waves)
        marks[block], largest_p[block] = search.graph.to_array(), search.largest_p
        seconds, n_tests = time.perf_counter() - started, test.n_tests
        if self.checks_merged:
            merged_waves = np.minimum(self.waves, np.unique(self.waves)[-2])
            merged_marks[block] = search_with(merged_waves).graph.to_array()
        return Outcome(
            marks,
            merged_marks,
            largest_p,
            seconds,
            n_tests,
            search.max_size,
            search.tests_declined,
            test.n_unanswered,
        )


def wave_method(algorithm: Algorithm, settings: type, assumes_acyclic: bool = False) -> Method:
    fit = partial(_fit, algorithm, assumes_acyclic)
    return Method(settings, fit, frozenset({"series", "panel"}), frozenset({"forbid"}))


def _fit(
    algorithm: Algorithm,
    assumes_acyclic: bool,
    data: Series | Panel,
    task: Task,
    settings: SearchSettings,
) -> Fit:
    monitor = task.monitor
    panel = data if isinstance(data, Panel) else cut_into_waves(data, task.max_lag, monitor)
    varying = check_panel(panel, settings, monitor)
    not_ancestor = forbidden_ancestors(panel, task.knowledge.forbid)
    problem = Problem(algorithm, settings, np.array(panel.waves), not_ancestor, varying)
    whole = problem.solve(panel.values, np.random.default_rng(task.seed), monitor.progress)
    if whole.tests_declined:
        monitor.warn(
            f"The graph is dense, so tests condition on at most {whole.max_size} variable(s) and "
            f"extra edges may remain; max_conditioning={whole.max_size + 1} goes further, with "
            f"up to {whole.tests_declined:,} more tests."
        )
    if whole.tests_unanswered:
        monitor.warn(
            f"{whole.tests_unanswered:,} test(s) had too few subjects with all their values, and "
            "removed no edge, so extra edges may remain at sparse variables."
        )
    if assumes_acyclic:
        _warn_of_cycle(whole.marks, panel.names, monitor)

    tables: dict[str, Table] = {"waves": {"variable": panel.names, "wave": panel.waves}}
    if settings.bootstraps:
        resampled, merged, seconds = _bootstrap(problem, panel.values, task)
        scores = (resampled != Mark.NONE).mean(axis=0)
        meaning = f"the share of {settings.bootstraps} bootstrap resamples that hold the edge"
    else:
        resampled, merged, seconds = None, whole.merged_marks[None], np.array([whole.seconds])
        scores = np.abs(np.log10(np.clip(whole.largest_p, _SMALLEST_P, 1)))
        meaning = "-log10 of the largest p-value among the tests that could have removed the edge"
    checked = merged if problem.checks_merged else None
    graph = AncestralGraph(panel.names, panel.waves, whole.marks, scores, resampled, checked)
    if resampled is not None:
        tables["bootstrap_marks"] = mark_shares(graph, resampled)
    metrics = {
        "n_subjects": len(panel.values),
        "n_tests": whole.n_tests,
        "search_seconds": float(seconds.mean()),
    }
    return Fit(graph, meaning, tables=tables, metrics=metrics)


def _make_test(
    values: np.ndarray, settings: SearchSettings, rng: np.random.Generator
) -> IndependenceTest:
    if np.isnan(values).any():
        build = partial(_make_test, settings=settings, rng=rng)
        # An edge that cannot be tested stays, with the lowest score that an edge can have.
        return OnAvailableSubjects(values, build, unsure=float(np.nextafter(settings.alpha, 0)))
    if settings.test != "gcm":
        return LibraryTest(values, settings.test, rng)
    ranks = centred_ranks(values, rng if settings.ties == "random" else None)
    return GcmTest(ranks, settings.regressor)


def _bootstrap(
    problem: Problem, values: np.ndarray, task: Task
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Marks, merged marks and seconds of each resample. Every method draws the same resamples."""
    monitor, total = task.monitor, problem.settings.bootstraps
    saved = monitor.load_checkpoint("bootstrap") or {}
    done = {key: list(saved.get(key, ())) for key in ("marks", "merged_marks", "seconds")}

    def progress(*_: object) -> None:
        monitor.progress("bootstrap", len(done["marks"]), total)

    for repeat in range(len(done["marks"]), total):
        rng = np.random.default_rng([task.seed, repeat + 1])
        outcome = problem.solve(values[rng.integers(len(values), size=len(values))], rng, progress)
        for key, results in done.items():
            results.append(getattr(outcome, key))
        if monitor.checkpoint_due():
            monitor.save_checkpoint("bootstrap", {k: np.array(v) for k, v in done.items()})
    progress()
    return np.array(done["marks"]), np.array(done["merged_marks"]), np.array(done["seconds"])


def _warn_of_cycle(marks: np.ndarray, names: Sequence[str], monitor: Monitor) -> None:
    on_cycle = reachable((marks == Mark.ARROW) & (marks.T == Mark.TAIL)).diagonal()
    if on_cycle.any():
        members = ", ".join(np.array(names)[on_cycle])
        monitor.warn(f"The method assumes no cycle, yet its directed edges form one: {members}.")
