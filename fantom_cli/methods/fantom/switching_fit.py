"""Fits the switching model, and reads the tables of answers from it."""

from dataclasses import replace

import numpy as np

from fantom_cli.core.graph import EdgeStrengths, RegimeGraphs
from fantom_cli.core.method import Fit, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.explain.backtest import backtest
from fantom_cli.methods.fantom.explain.boundaries import boundaries
from fantom_cli.methods.fantom.explain.changes import Compared, change_tables
from fantom_cli.methods.fantom.explain.monitor import Watch
from fantom_cli.methods.fantom.explain.sensitivity import sensitivity
from fantom_cli.methods.fantom.explain.strengths import with_inputs, with_strengths
from fantom_cli.methods.fantom.graph.edges import MEANING
from fantom_cli.methods.fantom.graph.findings import findings
from fantom_cli.methods.fantom.model.packing import pack
from fantom_cli.methods.fantom.rounds import Rounds
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stability import with_stability
from fantom_cli.methods.regime_rows import MIN_ROWS

_ANSWERING = "reading the answers"
_TOO_BRIEF = (
    f"A given regime of under {MIN_ROWS} usable rows is too brief to fit. It is judged under the "
    "mechanisms of the regime before it, and shown with that one's graph."
)


def fit_switching_model(series: Series, task: Task, settings: EngineSettings) -> Fit:
    """Given regimes that are too brief, such as an incident of four rows, are not fitted.

    The fit numbers the others by their place among themselves, and the answers by their `numbers`.
    """
    given, numbers = task.partition, None
    if given is not None and (numbers := _long_enough(series, given, task.max_lag)) is not None:
        places = np.where(np.isin(given, numbers), np.searchsorted(numbers, given), -1)
        task = replace(task, partition=places)
    rounds = Rounds(series, task, settings)
    graphs, found, differences, model, mechanisms, recording, log_density = rounds.run()
    readings, labels = recording.readings, rounds.labels if given is None else given
    if numbers is not None:
        model = model._replace(regime_numbers=numbers)
        differences = {(numbers[a], numbers[b]): part for (a, b), part in differences.items()}
    graphs = with_strengths(with_inputs(graphs, mechanisms, recording), mechanisms, readings)
    task.monitor.progress(_ANSWERING, 0, 3)
    tested = backtest(mechanisms, recording, series)

    task.monitor.progress(_ANSWERING, 1, 3)
    tables = rounds.proposer.tables(labels, rounds.near)
    if given is None:
        tables["boundaries"] = boundaries(log_density, labels, series)
    untrusted = [failure.variable for failure in tested.failures]
    compared = Compared(model, graphs, readings, labels, untrusted, task.device)
    tables |= change_tables(compared, series, differences) | tested.tables
    tables["background"], notes = findings(found, series, rounds.clean.artefacts)

    task.monitor.progress(_ANSWERING, 2, 3)
    watch = Watch.fit(model, recording, rounds.labels, settings.false_alarms)
    tables["sensitivity"] = sensitivity(watch, readings, rounds.labels)
    arrays = watch.arrays() | pack("failure", tested.failures)
    graphs = with_stability(graphs, rounds.clean.series, rounds.rows, task, settings)
    if numbers is not None:
        tables["background"]["regime"] = numbers[tables["background"]["regime"]]
        graphs, notes = _of_all_regimes(graphs, labels, numbers), (*notes, _TOO_BRIEF)
    return Fit(graphs, MEANING, labels, rounds.probability, tables, model=arrays, notes=notes)


def _long_enough(series: Series, partition: np.ndarray, max_lag: int) -> np.ndarray | None:
    """The given regimes that can be fitted, or None if that is all of them or none."""
    rows = series.without_gaps().usable_rows(max_lag, partition)
    sizes = np.bincount(partition[rows] + 1, minlength=partition.max() + 2)[1:]
    numbers = np.flatnonzero(sizes >= MIN_ROWS)
    return numbers if 0 < len(numbers) < len(sizes) else None


def _of_all_regimes(graphs: RegimeGraphs, labels: np.ndarray, fitted: np.ndarray) -> RegimeGraphs:
    """From the `fitted` regimes' graphs. Each other regime takes that of the one before it."""
    regimes, rows = np.arange(labels.max() + 1), np.flatnonzero(np.isin(labels, fitted))
    firsts = [np.argmax(labels == regime) for regime in regimes]
    before = labels[rows[(np.searchsorted(rows, firsts) - 1).clip(0)]]
    at = np.searchsorted(fitted, np.where(np.isin(regimes, fitted), regimes, before))
    return replace(
        graphs,
        kinds=graphs.kinds[at],
        scores=graphs.scores[at],
        edge_scores=None if graphs.edge_scores is None else graphs.edge_scores[at],
        stability=None if graphs.stability is None else graphs.stability[at],
        strengths=graphs.strengths and EdgeStrengths(*(part[at] for part in graphs.strengths)),
    )
