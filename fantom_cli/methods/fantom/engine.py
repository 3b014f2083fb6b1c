"""The engine: regimes, then their graphs, by the parts that the settings name."""

from dataclasses import replace

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Fit, Table, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.answer_stage import answer_arrays, answer_tables
from fantom_cli.methods.fantom.brief_regimes import StandIns
from fantom_cli.methods.fantom.graph_stage import fit_graphs
from fantom_cli.methods.fantom.segmentation.finding import find_regimes
from fantom_cli.methods.fantom.segmentation.gaps import searchable
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stability import edge_stability
from fantom_cli.methods.fantom.structure.findings import background_table, describe, late_warnings
from fantom_cli.methods.regime_rows import rows_by_regime
from fantom_cli.methods.threads import limited_threads

_FEWEST_ROWS = 30
_MEANING = {
    False: "the variational posterior probability of the edge",
    True: "the probability of the edge against its absence or reversal, given the other edges "
    "and counting only the evidence that repeats over time",
}


def run_engine(series: Series, task: Task, settings: EngineSettings) -> Fit:
    task = replace(task, open_lag=task.open_lag and settings.refine)
    stand_ins = StandIns.of(series, task) if settings.gives_answers else None
    if stand_ins is None or task.partition is None:
        return _fit(series, task, settings)
    fit = _fit(series, stand_ins.task(task), settings, stand_ins, task.partition)
    return stand_ins.fit(fit, task.partition)


def _fit(
    series: Series,
    task: Task,
    settings: EngineSettings,
    stand_ins: StandIns | None = None,
    given: np.ndarray | None = None,
) -> Fit:
    """`given` (rows,) is the partition with the brief regimes, which the task then lacks."""
    tables: dict[str, Table] = {}
    labels, probability, scores, model = task.partition, None, None, None
    by_evidence = settings.regime_search == "evidence"
    fits_gaps = by_evidence and settings.refine
    if not fits_gaps:
        _require_complete_rows(series, task)
    rows = rows_by_regime(series.without_gaps() if fits_gaps else series, task)
    if by_evidence:
        complete = searchable(series, task.max_lag)
        labels, probability, labeller, counts, partitions = find_regimes(complete, task, settings)
        model = labeller.arrays()
        if counts is not None and partitions is not None:
            tables |= {"regime_counts": counts, "regime_partitions": partitions}
    elif labels is None:
        # Late, since it needs PyTorch, which takes seconds to load.
        from fantom_cli.methods.fantom.segmentation.time_prior_search import search_time_prior

        constraints = task.knowledge.constraints(series.names, task.max_lag)
        standard = series.standardised()
        with limited_threads():
            labels, probability, scores = search_time_prior(standard, constraints, task, settings)
    assert labels is not None
    if task.partition is None:
        count = labels.max() + 1 if scores is None else len(scores)
        rows = [rows[0][_next_label(labels, rows[0]) == regime] for regime in range(count)]

    ((graphs, refined),) = fit_graphs(series, [rows], scores, task, settings)
    notes: tuple[str, ...] = ()
    if refined is not None:
        if len(rows) > 1:
            tables["mechanism_changes"] = refined.comparer.table(series.names, refined.parents)
        tables["background"] = background_table(refined, series.names)
        notes = describe(tables["background"])
        for warning in late_warnings(refined, series.names):
            task.monitor.warn(warning)
    if refined is not None and model is not None:
        every = task.partition if given is None else given
        every = _next_label(labels, np.arange(series.n_rows)) if every is None else every
        stand_ins = stand_ins or StandIns.none(len(rows))
        tables |= answer_tables(series, every, refined, stand_ins)
        model |= answer_arrays(series, every, refined, stand_ins, task, settings.false_alarms)
    if settings.restarts or settings.bootstraps:
        stability = edge_stability(series, rows, graphs.kinds.shape, task, settings)
        graphs = replace(graphs, stability=stability)
    meaning = _MEANING[settings.refine]
    return Fit(graphs, meaning, labels, probability, tables, model=model, notes=notes)


def _require_complete_rows(series: Series, task: Task) -> None:
    gaps = np.isnan(series.values).sum(0)
    if gaps.any() and (usable := len(series.usable_rows(task.max_lag))) < _FEWEST_ROWS:
        raise InputError(
            f"Only {usable} rows are complete, with most gaps in '{series.names[gaps.argmax()]}'. "
            "Rows with gaps are fitted only with refine=true and regime_search=evidence."
        )


def _next_label(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of `rows`. One that the regime search left out takes that of the next which it did not."""
    labelled = np.flatnonzero(labels >= 0)
    return labels[labelled[np.searchsorted(labelled[:-1], rows)]]
