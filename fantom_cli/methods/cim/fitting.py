"""Turns a search into a method: the test, the merged-wave check and the bootstrap."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fantom_cli.core.graph import AncestralGraph, Mark, reachable
from fantom_cli.core.method import Fit, Method, Table, Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.panel import Panel
from fantom_cli.core.series import Series
from fantom_cli.methods.cim.edges import mark_shares
from fantom_cli.methods.cim.gcm import GcmTest, centred_ranks
from fantom_cli.methods.cim.independence import IndependenceTest, LibraryTest, OnAvailableSubjects
from fantom_cli.methods.cim.inputs import check_panel, cut_into_waves, forbidden_ancestors, varies
from fantom_cli.methods.cim.search import Search, SearchSettings

Algorithm = Callable[[Search, Any], None]


class Outcome(NamedTuple):
    """What the searches found on one sample. Arrays are (columns, columns)."""

    marks: np.ndarray
    merged_marks: np.ndarray  # all zero without the merged-wave check
    largest_p: np.ndarray
    search: Search  # the one on the waves as they are, to which the next two fields refer
    seconds: float
    n_tests: int


def wave_method(algorithm: Algorithm, settings: type, acyclic: bool = False) -> Method:
    """A method for panels and series. If it assumes an `acyclic` graph, a cycle is warned of."""
    fit = partial(_fit, algorithm, acyclic)
    return Method(settings, fit, frozenset({"series", "panel"}), frozenset({"forbid"}))


def _fit(
    algorithm: Algorithm, acyclic: bool, data: Series | Panel, task: Task, settings: SearchSettings
) -> Fit:
    monitor = task.monitor
    panel = data if isinstance(data, Panel) else cut_into_waves(data, task.max_lag, monitor)
    check_panel(panel, settings.test, monitor)
    not_ancestor, waves = forbidden_ancestors(panel, task.knowledge.forbid), np.array(panel.waves)
    checks_merged = settings.merged_check and len(set(waves)) > 2

    def solve(values: np.ndarray, rng: np.random.Generator, progress: Callable) -> Outcome:
        started = time.perf_counter()
        used = varies(values)  # a resample may lack a column's rare values
        block, test = np.ix_(used, used), _make_test(values[:, used], settings, rng)
        marks, merged_marks = np.zeros((2, *not_ancestor.shape), dtype=np.int8)
        largest_p = np.ones(marks.shape)
        search = Search(test, waves[used].tolist(), settings, not_ancestor[block], progress)
        algorithm(search, settings)
        marks[block], largest_p[block] = search.graph.to_array(), search.largest_p
        seconds, n_tests = time.perf_counter() - started, test.n_tests
        if checks_merged:
            merged_waves = np.minimum(waves[used], np.unique(waves)[-2]).tolist()
            check = Search(test, merged_waves, settings, not_ancestor[block], progress)
            algorithm(check, settings)
            merged_marks[block] = check.graph.to_array()
        return Outcome(marks, merged_marks, largest_p, search, seconds, n_tests)

    whole = solve(panel.values, np.random.default_rng(task.seed), monitor.progress)
    _warn_of_untested_edges(whole.search, monitor)
    directed = (whole.marks == Mark.ARROW) & (whole.marks.T == Mark.TAIL)
    if acyclic and (cycle := ", ".join(np.array(panel.names)[reachable(directed).diagonal()])):
        monitor.warn(f"The method assumes no cycle, yet its directed edges form one: {cycle}.")

    if settings.bootstraps:
        resampled, merged, seconds = _bootstrap(solve, panel.values, settings.bootstraps, task)
        scores = (resampled != Mark.NONE).mean(axis=0)
        meaning = f"the share of {settings.bootstraps} bootstrap resamples that hold the edge"
    else:
        resampled, merged, seconds = None, whole.merged_marks[None], np.array([whole.seconds])
        scores = np.abs(np.log10(whole.largest_p.clip(1e-300, 1)))
        meaning = "-log10 of the largest p-value among the tests that could have removed the edge"
    checked = merged if checks_merged else None
    graph = AncestralGraph(panel.names, panel.waves, whole.marks, scores, resampled, checked)
    tables: dict[str, Table] = {"waves": {"variable": panel.names, "wave": panel.waves}}
    if resampled is not None:
        tables["bootstrap_marks"] = mark_shares(graph, resampled)
    counts = {"n_subjects": len(panel.values), "n_tests": whole.n_tests}
    return Fit(graph, meaning, tables=tables, metrics=counts | {"search_seconds": seconds.mean()})


def _warn_of_untested_edges(search: Search, monitor: Monitor) -> None:
    if search.tests_declined:
        monitor.warn(
            f"The graph is dense, so tests condition on at most {search.max_size} variable(s) and "
            f"extra edges may remain; max_conditioning={search.max_size + 1} goes further, with "
            f"up to {search.tests_declined:,} more tests."
        )
    if search.test.n_unanswered:
        monitor.warn(
            f"{search.test.n_unanswered:,} test(s) had too few subjects with all their values, and "
            "removed no edge, so extra edges may remain at sparse variables."
        )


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
    solve: Callable[..., Outcome], values: np.ndarray, count: int, task: Task
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Marks, merged marks and seconds of each resample. Every method draws the same resamples."""
    saved = task.monitor.load_checkpoint("bootstrap") or {}
    done = {key: list(saved.get(key, ())) for key in ("marks", "merged_marks", "seconds")}

    def progress(*_: object) -> None:
        task.monitor.progress("bootstrap", len(done["marks"]), count)

    for repeat in range(len(done["marks"]), count):
        rng = np.random.default_rng([task.seed, repeat + 1])
        outcome = solve(values[rng.integers(len(values), size=len(values))], rng, progress)
        for key, results in done.items():
            results.append(getattr(outcome, key))
        if task.monitor.checkpoint_due():
            task.monitor.save_checkpoint("bootstrap", {k: np.array(v) for k, v in done.items()})
    progress()
    return np.array(done["marks"]), np.array(done["merged_marks"]), np.array(done["seconds"])
