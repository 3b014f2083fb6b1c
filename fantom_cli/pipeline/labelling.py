"""The regimes of a new recording, under the model of an earlier result."""

import time
from dataclasses import replace
from typing import Any

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.pipeline import assemble
from fantom_cli.pipeline.scoring import finish, score_truth
from fantom_cli.pipeline.threshold import LEFT_OUT

INHERITED = ("method", "max_lag", "score_meaning", "threshold", "summary", "has_graph")
OF_THE_GRAPHS = ("background", LEFT_OUT)  # tables that stay true beside the saved edges


def label_dataset(fitted: Result, dataset: Dataset, record: dict[str, Any]) -> Result:
    """The graphs and the regimes' numbers stay those of `fitted`, so that the two compare."""
    from fantom_cli.methods.fantom.regimes.labeller import Labeller

    series = dataset.data
    if fitted.model is None:
        raise InputError(
            f"method={fitted.run['method']} leaves no model to label with: fit with method=fantom."
        )
    if not isinstance(series, Series):
        raise InputError("A saved model labels a time series, but these data are waves.")
    started = time.perf_counter()
    labeller = Labeller.from_arrays(fitted.model)
    labels, probability = labeller.label(series)
    if not (labels >= 0).any():
        raise InputError("The recording has no complete row with a complete past to label.")
    # A graph's long delay costs no labels, except under a model of format 1, which is as it was.
    unlabelled = int(labeller.lags) if labeller.bridges_gaps else fitted.run["max_lag"]
    answers = assemble.complete_labels(labels, probability, series, unlabelled)
    regimes, segments = assemble.regime_tables(*answers, series)
    note = "The graphs and the regimes' numbers are those of a saved model: nothing was fitted."
    run = record | {name: fitted.run[name] for name in INHERITED}
    run |= {"notes": [*dataset.notes, note], "warnings": list(dataset.warnings)}
    run |= {"device": "cpu", "known_regimes": False, "labelled_with": fitted.run["id"]}
    metrics = {"fit_seconds": round(time.perf_counter() - started, 3)}
    result = replace(fitted, regimes=regimes, segments=segments, metrics=metrics, run=run)
    result.edges = assemble.with_strength_columns(fitted.edges)
    result.tables = {name: fitted.tables[name] for name in OF_THE_GRAPHS if name in fitted.tables}
    result.variables = tuple(dict.fromkeys(series.names + fitted.variables))
    result.dataset = dataset
    score_truth(result)
    return finish(result)
