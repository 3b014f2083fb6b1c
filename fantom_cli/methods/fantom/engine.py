"""The engine: regimes and their graphs, by the parts that the settings name."""

from dataclasses import replace

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Fit, Table, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.graph import posterior
from fantom_cli.methods.fantom.graph.edges import MEANING, inferred
from fantom_cli.methods.fantom.graph.findings import findings
from fantom_cli.methods.fantom.graph.sharing import RegimeSearches
from fantom_cli.methods.fantom.segmentation.proposer import Proposer
from fantom_cli.methods.fantom.segmentation.time_prior_search import search_time_prior
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stability import with_stability
from fantom_cli.methods.fantom.switching_fit import fit_switching_model
from fantom_cli.methods.fantom.variational import learning, stored
from fantom_cli.methods.fantom.variational.training import seeded
from fantom_cli.methods.fantom.variational.zuko_noise import build_flow
from fantom_cli.methods.regime_rows import rows_by_regime, rows_of_regimes

_FEWEST_ROWS = 30


def run_engine(series: Series, task: Task, settings: EngineSettings) -> Fit:
    task = replace(task, open_lag=task.open_lag and settings.refine)
    if settings.posterior:
        posterior.load(settings.posterior)  # a wrong file is refused before the long work
    if settings.flow is not None:
        with seeded(task.seed, "cpu"):
            build_flow(settings.flow)
    if settings.gives_answers:
        return fit_switching_model(series, task, settings)
    # With a published part, the regimes are found once and the graphs are fitted to them.
    _require_complete_rows(series, task)
    rows = rows_by_regime(series, task)
    tables: dict[str, Table] = {}
    labels, probability, learned, model = task.partition, None, None, None
    if settings.regime_search == "evidence":
        labels = (proposer := Proposer(series, task, settings)).labels
        tables = proposer.tables(labels)
    elif labels is None:
        constraints = task.knowledge.constraints(series.names, task.max_lag)
        standard = series.standardised()
        labels, probability, learned = search_time_prior(standard, constraints, task, settings)
    assert labels is not None
    if task.partition is None:
        count = len(learned["scores"]) if learned else labels.max() + 1
        rows = rows_of_regimes(labels, rows[0], count)
    notes: tuple[str, ...] = ()
    if settings.refine:
        found = inferred(RegimeSearches(series, rows, task, settings).run())
        graphs, meaning = found.graphs, MEANING
        tables["background"], notes = findings(found, series, {})
    else:
        learned = learned or learning.learn_graphs(series, rows, task, settings)
        graphs = learning.chosen_graphs(learned["scores"], series, task, settings)
        meaning, model = learning.MEANING, stored.arrays_of(learned, series, task)
    graphs = with_stability(graphs, series, rows, task, settings)
    return Fit(graphs, meaning, labels, probability, tables, model=model, notes=notes)


def _require_complete_rows(series: Series, task: Task) -> None:
    gaps = np.isnan(series.values).sum(0)
    if gaps.any() and (usable := len(series.usable_rows(task.max_lag))) < _FEWEST_ROWS:
        raise InputError(
            f"Only {usable} rows are complete, with most gaps in '{series.names[gaps.argmax()]}'. "
            "Rows with gaps are fitted only with refine=true and regime_search=evidence."
        )
