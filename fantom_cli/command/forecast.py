"""`forecast=`: the rows to come, and the table that the command writes for them."""

from pathlib import Path

import pandas as pd

from fantom_cli.command.config import Job
from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.data.file import FileSettings
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.reading.columns import listing
from fantom_cli.data.reading.table import Spelling, load_table
from fantom_cli.pipeline.what_if_table import collected_doubts
from fantom_cli.store.csv_text import plain
from fantom_cli.store.identity import file_digest

# The settings of the history's file that hold for the file of the rows to come as well.
_ROLES = (
    *("time_column", "id_column", "name_column"),
    *("day_first", "time_format", "missing", "resample"),
)


def future_digests(job: Job) -> list[str]:
    """For the run's key, so that a sweep forecasts again once the file has been edited."""
    if not isinstance(name := job.handling.forecast, str):
        return []
    if not (path := Path(name).expanduser()).is_file():
        raise InputError(f"forecast is {name!r}, which is neither a number of rows nor a file.")
    return [file_digest(path)]


def forecast_table(job: Job, fitted: Result, history: Dataset) -> tuple[pd.DataFrame, list[str]]:
    """As `forecast.csv` has it, and the warnings that go with it."""
    from fantom_cli.pipeline.forecasting import forecast_of  # late, as PyTorch is slow to load

    future, roles, remarks = job.handling.forecast, {}, []
    if isinstance(future, str):
        own = (
            job.source_settings if isinstance(job.source_settings, FileSettings) else FileSettings()
        )
        texts = [str(name) for name in (own.id_column, own.name_column) if name is not None]
        future = load_table(future, Spelling(own.encoding, own.decimal, None, texts)).frame
        roles = {name: getattr(own, name) for name in _ROLES if getattr(own, name) is not None}
        inputs = Preparation.from_arrays(fitted.model).inputs
        others = [name for name in fitted.variables if name in future and name not in inputs]
        if unread := [repr(name) for name in others if future[name].notna().any()]:
            remarks.append(f"Only inputs are read from its file, and so not {listing(unread)}.")
    with collected_doubts() as doubts:
        table = forecast_of(fitted, history, future, roles).with_stamps()
    return plain(table), [f"Of the forecast: {text}" for text in (*remarks, *doubts)]
