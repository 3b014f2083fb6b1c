"""The regimes of a new recording, under the model of an earlier result."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.data.reading.columns import listing
from fantom_cli.methods.threads import limited_threads
from fantom_cli.pipeline.assemble import complete_labels, regime_tables, with_strength_columns
from fantom_cli.pipeline.identities import flag_broken
from fantom_cli.pipeline.scoring import add_answer, finish, score_truth
from fantom_cli.pipeline.threshold import CHOSEN_AGAIN, LEFT_OUT
from fantom_cli.pipeline.user_terms import modelled, to_input_rows

# The parts of the record, and the tables, that stay true beside the saved edges.
_KEPT_KEYS = ("method", "max_lag", "score_meaning", "threshold", "summary", "has_graph")
_KEPT_TABLES = ("background", "backtest", "sensitivity", LEFT_OUT)


@limited_threads()
def label_dataset(fitted: Result, dataset: Dataset, record: dict[str, Any]) -> Result:
    """The graphs and the regimes' numbers stay those of `fitted`, so that the two compare."""
    if fitted.model is None or "network_names" in fitted.model:
        raise InputError(
            f"method={fitted.run['method']} leaves no model to label with: fit with method=fantom."
        )
    if not isinstance(dataset.data, Series):
        raise InputError("A saved model labels a time series, but these data are waves.")
    note = "The graphs and the regimes' numbers are those of a saved model: nothing was fitted."
    run = record | {
        key: fitted.run[key] for key in (*_KEPT_KEYS, CHOSEN_AGAIN) if key in fitted.run
    }
    run |= {"notes": [*dataset.notes, note], "warnings": list(dataset.warnings)}
    run |= {"device": "cpu", "known_regimes": False, "labelled_with": fitted.run["id"]}
    if unknown := [name for name in dataset.data.names if name not in fitted.variables]:
        run["notes"].append(f"Left aside, as the model does not know them: {listing(unknown)}.")
    tables = {name: fitted.tables[name] for name in _KEPT_TABLES if name in fitted.tables}
    result = replace(fitted, edges=with_strength_columns(fitted.edges), run=run, tables=tables)
    started = time.perf_counter()
    _label_rows(result, dataset.grid.series if dataset.grid else dataset.data)
    result.metrics = {"fit_seconds": round(time.perf_counter() - started, 3)}
    if dataset.grid:
        to_input_rows(result, dataset)
    if "unfamiliar" in result.regimes:
        result.metrics["unfamiliar_share"] = float(result.regimes["unfamiliar"].mean())
    known = [name for name in dataset.data.names if name not in unknown]
    result.dataset = replace(dataset, data=dataset.data.select(known), grid=None)
    score_truth(result)
    add_answer(result)
    return finish(result)


def _label_rows(result: Result, whole: Series) -> None:
    """Sets the result's regimes and segments, with the verdicts of the monitor if it has one."""
    from fantom_cli.store import old_labels, old_models  # late, as PyTorch is slow to load

    model, series, verdicts = result.model or {}, modelled(result, whole), None
    if not np.isfinite(series.values).any():
        raise InputError("The recording has no reading to label.")
    watch = old_models.watch_of(model)
    readings = watch.model.read(series) if watch else None
    if watch and readings and old_models.labels_by_mechanisms(model):
        states, probability = watch.model.label(series, readings)
        labels = watch.model.regime_numbers[states]
    else:
        labels, probability = old_labels.label(model, series, result.run["max_lag"])
    if not (labels >= 0).any():
        raise InputError("The recording has no complete row with a complete past to label.")
    if watch and readings:
        verdicts = pd.DataFrame(watch.judge(series, readings)._asdict())
        flag_broken(verdicts, model, whole, watch.threshold)
        verdicts = verdicts.astype({"unfamiliar": "int64"})
        result.run["alarm_threshold"] = watch.threshold
    else:
        result.run["warnings"].append(
            "This model has no monitor: for the columns surprise, unfamiliar and suspect it must "
            "be fitted again, with method=fantom and its default parts."
        )
    labels, probability = complete_labels(labels, probability, series, 0)
    result.regimes, result.segments = regime_tables(labels, probability, whole, verdicts)
