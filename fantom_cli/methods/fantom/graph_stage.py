"""Graphs for given rows: survey the recording, make a first guess, and refine it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fantom_cli.core.graph import Kind, RegimeGraphs
from fantom_cli.core.knowledge import Constraints
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.recording.delays import NEAR_LAGS
from fantom_cli.methods.fantom.recording.excerpt import thinned
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.recording.survey import Survey, survey
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.structure.refinement import Refined, refine_graphs
from fantom_cli.methods.fantom.structure.rules import Rules
from fantom_cli.methods.fantom.variational.learning import chosen_edges, first_guess, learn_graphs

Rows = Sequence[np.ndarray]  # each regime's
_MISLEADING = 0.5  # of the variables: with a background in more, the first guess is left out


def fit_graphs(
    series: Series,
    draws: Sequence[Rows],
    scores: np.ndarray | None,
    task: Task,
    settings: EngineSettings,
) -> Iterator[tuple[RegimeGraphs, Refined | None]]:
    """A fit for each draw of rows, with one batch for their first stage unless `scores` has it."""
    if task.open_lag:
        rules = task.knowledge.forbid + task.knowledge.require
        task = replace(task, max_lag=max([NEAR_LAGS, *(rule.lag or 0 for rule in rules)]))
    near = task.knowledge.constraints(series.names, task.max_lag)
    surveys = []
    if settings.refine or settings.regime_search == "evidence":
        kept = ([thinned(np.sort(own), settings.max_rows) for own in rows] for rows in draws)
        surveys = [survey(series, rows, task, settings.without) for rows in kept]
    if scores is None:
        scores = _first_stage(series, draws, surveys, near, task, settings)
    for place, own in enumerate(np.split(scores, len(draws))):
        if not settings.refine:
            edges = chosen_edges(own, near, settings.threshold) * int(Kind.DIRECTED)
            yield RegimeGraphs(edges, np.where(near.allowed, own, np.nan), settings.threshold), None
            continue
        found = surveys[place]
        beyond = task.knowledge.constraints(series.names, task.max_lag + 1).allowed[-1]
        limits = Rules(near, beyond, found.longest, settings.without)
        refined = refine_graphs(found, first_guess(own, near), limits, task, settings.threshold)
        yield _completed(refined.graphs, series, task, settings.threshold), refined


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
