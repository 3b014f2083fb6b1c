"""`model=`: labelling the data with a saved model, and answering questions about them."""

from pathlib import Path

import pandas as pd

from fantom_cli.command.config import Job
from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.data.file import FileSettings
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.reading.columns import listing
from fantom_cli.data.reading.table import load_table
from fantom_cli.data.reading.text import Spelling
from fantom_cli.pipeline.labelling import label_dataset
from fantom_cli.pipeline.options import build_request
from fantom_cli.store.csv_text import plain
from fantom_cli.store.folder import read_result
from fantom_cli.store.record import Record, file_digest

# The settings of the history's file that hold for the file of the rows to come as well.
_ROLES = (
    *("time_column", "id_column", "name_column"),
    *("day_first", "time_format", "missing", "resample"),
)


def saved_model(job: Job, run_folder: Path) -> Result | None:
    """The run that `model=` names, if any. A setting that could have no effect is refused."""
    request, options = job.request, job.request.options
    if job.handling.model is None:
        return None
    if Path(job.handling.model).resolve() == run_folder.resolve():
        raise InputError("The labels would replace the model's own run: choose another folder.")
    fitted = read_result(Path(job.handling.model))
    is_changed: dict[str, bool] = dict.fromkeys(options.asked(), True) | {
        "time_limit": bool(options.time_limit),
        "max_lag": options.max_lag not in (1, "auto", fitted.run["max_lag"]),
        "method": request.name not in ("fantom", fitted.run["method"]),
    }
    defaults = build_request(request.name, {}).config()["method"]
    for name, value in request.config()["method"].items():
        saved = fitted.run["config"]["method"].get(name, defaults[name])
        is_changed[f"method.{name}"] = value not in (defaults[name], saved)
    if ignored := [name for name, changed in is_changed.items() if changed]:
        raise InputError(f"{ignored[0]} cannot change a saved model: leave it out.")
    return fitted


def labelled(job: Job, fitted: Result, dataset: Dataset, record: Record) -> Result:
    """The labels, with any forecast or what-if. Those come first, to refuse a wrong one early."""
    asked = job.handling.counterfactual
    what_if = None
    if asked.is_asked:
        from fantom_cli.pipeline.interventions import counterfactual_of  # late, as SciPy is slow

        do = dict(asked.do or ())
        what_if = counterfactual_of(fitted, dataset, asked.regime, do, asked.start, {})
    forecast = _forecast(job, fitted, dataset) if job.handling.forecast else None
    result = label_dataset(fitted, dataset, record)
    if forecast:
        result.tables["forecast"], warnings = forecast
        result.run["warnings"] += warnings
    if what_if:
        table, doubts = what_if
        # The columns that name a row come first, unless a variable has the name of one.
        keys = result.regimes.filter([k for k in ("row", "time", "recording") if k not in table])
        result.tables["counterfactual"] = pd.concat([keys, plain(table)], axis=1)
        result.run["warnings"] += [f"Of the counterfactual: {doubt}" for doubt in doubts]
    return result


def future_digests(job: Job) -> list[str]:
    """The digest of the forecast's file, if any, so that a sweep notices an edit to it."""
    if not isinstance(name := job.handling.forecast, str):
        return []
    if not (path := Path(name).expanduser()).is_file():
        raise InputError(f"forecast is {name!r}, which is neither a number of rows nor a file.")
    return [file_digest(path)]


def _forecast(job: Job, fitted: Result, history: Dataset) -> tuple[pd.DataFrame, list[str]]:
    """The content of `forecast.csv`, and the warnings that go with it."""
    from fantom_cli.pipeline.forecasting import forecast_of  # late, as PyTorch is slow to load

    future, roles, remarks = job.handling.forecast, {}, []
    if isinstance(future, str):
        file = job.source_settings
        if not isinstance(file, FileSettings):
            file = FileSettings()
        texts = [str(name) for name in (file.id_column, file.name_column) if name is not None]
        future = load_table(future, Spelling(file.encoding, file.decimal, None, texts)).frame
        roles = {name: getattr(file, name) for name in _ROLES if getattr(file, name) is not None}
        inputs = Preparation.from_arrays(fitted.model).inputs
        others = [name for name in fitted.variables if name in future and name not in inputs]
        if unread := [repr(name) for name in others if future[name].notna().any()]:
            remarks.append(f"Only inputs are read from its file, and so not {listing(unread)}.")
    found = forecast_of(fitted, history, future, roles)
    warnings = [f"Of the forecast: {text}" for text in (*remarks, *found.doubts)]
    return plain(found.with_stamps()), warnings
