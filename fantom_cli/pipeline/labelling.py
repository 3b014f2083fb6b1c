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
from fantom_cli.pipeline import assemble
from fantom_cli.pipeline.identities import flag_broken
from fantom_cli.pipeline.scoring import add_answer, finish, score_truth
from fantom_cli.pipeline.threshold import CHOSEN_AGAIN, LEFT_OUT
from fantom_cli.pipeline.user_terms import modelled, to_input_rows
from fantom_cli.store.csv_text import plain

INHERITED = ("method", "max_lag", "score_meaning", "threshold", "summary", "has_graph")
OF_THE_GRAPHS = (
    "background",
    "backtest",
    "sensitivity",
    LEFT_OUT,
)  # tables that stay true beside the saved edges


@limited_threads()
def label_dataset(fitted: Result, dataset: Dataset, record: dict[str, Any]) -> Result:
    """The graphs and the regimes' numbers stay those of `fitted`, so that the two compare."""
    series = dataset.on_grid().data
    if fitted.model is None or "network_names" in fitted.model:
        raise InputError(
            f"method={fitted.run['method']} leaves no model to label with: fit with method=fantom."
        )
    if not isinstance(series, Series):
        raise InputError("A saved model labels a time series, but these data are waves.")
    started = time.perf_counter()
    labels, probability, verdicts, threshold = _ask_engine(fitted, series)
    regimes, segments = assemble.regime_tables(labels, probability, series)
    note = "The graphs and the regimes' numbers are those of a saved model: nothing was fitted."
    run = record | {name: fitted.run[name] for name in INHERITED}
    run |= {"notes": [*dataset.notes, note], "warnings": list(dataset.warnings)}
    run |= {"device": "cpu", "known_regimes": False, "labelled_with": fitted.run["id"]}
    metrics = {"fit_seconds": round(time.perf_counter() - started, 3)}
    result = replace(fitted, regimes=regimes, segments=segments, metrics=metrics, run=run)
    result.edges = assemble.with_strength_columns(fitted.edges)
    result.tables = {name: fitted.tables[name] for name in OF_THE_GRAPHS if name in fitted.tables}
    known = [name for name in series.names if name in fitted.variables]
    if unknown := [name for name in series.names if name not in known]:
        run["notes"].append(f"Left aside, as the model does not know them: {listing(unknown)}.")
    if CHOSEN_AGAIN in fitted.run:
        run[CHOSEN_AGAIN] = True
    if verdicts is not None:
        by_row = (
            verdicts.set_axis(series.source_rows).sort_index()
            if series.source_rows is not None
            else verdicts
        )
        result.regimes = pd.concat([regimes, plain(by_row.astype({"unfamiliar": "int64"}))], axis=1)
        run["alarm_threshold"] = threshold
    else:
        run["warnings"].append(
            "This model has no monitor: for the columns surprise, unfamiliar and suspect it must "
            "be fitted again, with method=fantom and its default parts."
        )
    if dataset.grid:
        to_input_rows(result, dataset)
    assert isinstance(dataset.data, Series)
    result.dataset = replace(dataset, data=dataset.data.select(known), grid=None)
    if verdicts is not None:
        metrics["unfamiliar_share"] = float(result.regimes["unfamiliar"].mean())
    score_truth(result)
    add_answer(result)
    return finish(result)


def _ask_engine(
    fitted: Result, whole: Series
) -> tuple[np.ndarray, np.ndarray, pd.DataFrame | None, float | None]:
    """Each row's regime and its probability; if there is a monitor, its verdicts and threshold."""
    from fantom_cli.store import old_labels, old_models  # late, as PyTorch is slow to load

    model, series = fitted.model or {}, modelled(fitted, whole)
    if not np.isfinite(series.values).any():
        raise InputError("The recording has no reading to label.")
    watch = old_models.watch_of(model)
    readings = watch.model.read(series) if watch else None
    if watch and readings and old_models.labels_by_mechanisms(model):
        places, probability = watch.model.label(series, readings)
        labels = watch.model.regime_numbers[places]
    else:
        labels, probability = old_labels.label(model, series, fitted.run["max_lag"])
    if not (labels >= 0).any():
        raise InputError("The recording has no complete row with a complete past to label.")
    labels, probability = assemble.complete_labels(labels, probability, series, 0)
    if not watch or not readings:
        return labels, probability, None, None
    verdicts = pd.DataFrame(watch.judge(series, readings)._asdict())
    flag_broken(verdicts, model, whole, watch.threshold)
    return labels, probability, verdicts, watch.threshold
