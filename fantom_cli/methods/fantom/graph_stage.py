"""Graphs for given rows: survey the recording, make a first guess, and refine it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.knowledge import Constraints
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.fitting.scoring import load_compiled
from fantom_cli.methods.fantom.recording.delays import NEAR_LAGS
from fantom_cli.methods.fantom.recording.excerpt import Parent, thinned
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.recording.survey import Survey, survey
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.structure.refinement import Refined, Refinement
from fantom_cli.methods.fantom.structure.rules import Rules
from fantom_cli.methods.fantom.structure.sharing import Parents
from fantom_cli.methods.fantom.variational.learning import chosen_edges, first_guess, learn_graphs

Rows = Sequence[np.ndarray]  # each regime's
_MISLEADING = 0.5  # of the variables: with a background in more, the first guess is left out


def rows_of_regimes(labels: np.ndarray, rows: np.ndarray, count: int) -> list[np.ndarray]:
    """`rows` by their `labels`. One that has none takes that of the next which has."""
    labelled = np.flatnonzero(labels >= 0)
    own = labels[labelled[np.searchsorted(labelled[:-1], rows)]]
    return [rows[own == regime] for regime in range(count)]


def fit_graphs(
    series: Series,
    draws: Sequence[Rows],
    scores: np.ndarray | None,
    task: Task,
    settings: EngineSettings,
) -> Iterator[tuple[RegimeGraphs, Refined | None]]:
    """A fit for each draw of rows, with one batch for their first stage unless `scores` has it."""
    task, near = _near_lags(series, task)
    surveys = []
    if settings.refine or settings.regime_search == "evidence":
        surveys = [_survey(series, rows, task, settings) for rows in draws]
    if scores is None:
        scores = _first_stage(series, draws, surveys, near, task, settings)
    for place, own in enumerate(np.split(scores, len(draws))):
        if settings.refine:
            search = _search(series, surveys[place], _parents(first_guess(own, near)), near, task)
            yield finished(search, series, settings.threshold)
        else:
            edges = chosen_edges(own, near, settings.threshold) * int(Kind.DIRECTED)
            yield RegimeGraphs(edges, np.where(near.allowed, own, np.nan), settings.threshold), None


def start_search(
    series: Series, rows: Rows, task: Task, settings: EngineSettings, guess: Parents | None = None
) -> Refinement:
    """From the `guess`, or else from the variational one."""
    task, near = _near_lags(series, task)
    found = _survey(series, rows, task, settings)
    if guess is None:
        scores = _first_stage(series, [rows], [found], near, task, settings)
        guess = _parents(first_guess(scores, near))
    return _search(series, found, guess, near, task)


def finished(search: Refinement, series: Series, threshold: float) -> tuple[RegimeGraphs, Refined]:
    refined = search.finish(threshold)
    return _completed(refined.graphs, series, search.task, threshold), refined


def _near_lags(series: Series, task: Task) -> tuple[Task, Constraints]:
    """Those at which every pair is tried."""
    if task.open_lag:
        rules = task.knowledge.forbid + task.knowledge.require
        task = replace(task, max_lag=max([NEAR_LAGS, *(rule.lag or 0 for rule in rules)]))
    return task, task.knowledge.constraints(series.names, task.max_lag)


def _survey(series: Series, rows: Rows, task: Task, settings: EngineSettings) -> Survey:
    kept = [thinned(np.sort(own), settings.max_rows) for own in rows]
    return survey(series, kept, task, settings.without)


def _parents(edges: np.ndarray) -> Parents:
    """From booleans (regimes, lags, cause, effect)."""
    return [
        [[Parent(cause, lag) for lag, cause in np.argwhere(own).tolist()] for own in graph]
        for graph in edges.transpose(0, 3, 1, 2)
    ]


def _search(
    series: Series, found: Survey, guess: Parents, near: Constraints, task: Task
) -> Refinement:
    task.monitor.progress("loading the fitter, which a first run compiles", 0, 1)
    load_compiled()
    beyond = task.knowledge.constraints(series.names, task.max_lag + 1).allowed[-1]
    return Refinement(found, guess, Rules(near, beyond, found.longest, found.without), task)


def _first_stage(
    series: Series,
    draws: Sequence[Rows],
    surveys: list[Survey],
    near: Constraints,
    task: Task,
    settings: EngineSettings,
) -> np.ndarray:
    """(draws * regimes, lags, cause, effect) edge probabilities."""
    regimes = range(len(draws[0]))
    # The guess knows of no background, and takes one for links that the search cannot all undo.
    is_misled = settings.refine and all(found.followers > _MISLEADING for found in surveys)
    if is_misled or "variational" in settings.without:
        return np.zeros((len(draws) * len(regimes), *near.allowed.shape))
    if settings.regime_search == "time_prior":  # as the paper's search hands them over
        standard = series.standardised()
        windows = [standard.windows(own, task.max_lag) for rows in draws for own in rows]
    else:
        excerpts = (found.excerpt for found in surveys)
        samples = (
            Sample(e, e.rows_of([regime]), task.seed) for e in excerpts for regime in regimes
        )
        windows = [sample.windows(task.max_lag) for sample in samples]
    return learn_graphs(windows, near, task, settings)


def _completed(graphs: RegimeGraphs, series: Series, task: Task, threshold: float) -> RegimeGraphs:
    """With the required edges that no mechanism could take, and those under a low threshold."""
    n_lags = graphs.kinds.shape[1]
    known = task.knowledge.constraints(series.names, max(task.max_lag, n_lags - 1))
    known = replace(known, allowed=known.allowed[:n_lags], required=known.required[:n_lags])
    joined = graphs.kinds > Kind.DIRECTED
    joined[:, 0] |= joined[:, 0].mT
    scores = np.where(graphs.kinds == Kind.DIRECTED, 1.5, np.nan_to_num(graphs.scores) * ~joined)
    edges = chosen_edges(scores, known, threshold)
    return replace(graphs, kinds=np.where(edges, int(Kind.DIRECTED), graphs.kinds))
