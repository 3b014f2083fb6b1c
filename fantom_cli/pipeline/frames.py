"""A caller's data frame as a data set, and the record of a run on it."""

from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_jsonable_python

from fantom_cli import registry
from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Method
from fantom_cli.data.file import FileSettings
from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.data.panel import panel_from_frame
from fantom_cli.store.identity import data_hash
from fantom_cli.store.record import Record, new_record

Roles = dict[str, Any]  # which column is what


def as_frame(frame: pd.DataFrame | np.ndarray) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    if not isinstance(frame, np.ndarray) or frame.ndim != 2:
        raise InputError("The data must be a pandas DataFrame, or an array of rows by variables.")
    return pd.DataFrame(frame).add_prefix("x")


def reader_options(**options: Any) -> Roles:
    """Those that are given, checked as the settings of `dataset=file` are."""
    given = {name: value for name, value in options.items() if value is not None}
    checked = registry.build_settings(FileSettings, to_jsonable_python(given, fallback=_plain))
    return {name: getattr(checked, name) for name in given}


def read_frame(
    table: pd.DataFrame, method: Method, shared: Roles, of_series: Roles, of_waves: Roles
) -> tuple[Dataset, Roles]:
    """A panel where the roles or the columns speak of waves, else a series; and the roles used."""
    wide = "panel" in method.takes and any("@" in str(name) for name in table.columns)
    if not wide and all(value is None for value in of_waves.values()):
        return dataset_from_frame(table, **shared, **of_series), shared | of_series
    if unused := [name for name, value in of_series.items() if value is not None]:
        raise InputError(f"{unused[0]} has no meaning for waves of subjects.")
    return panel_from_frame(table, **shared, **of_waves), shared | of_waves


def frame_record(config: dict[str, Any], roles: Roles, dataset: Dataset) -> Record:
    source = {"name": "frame"} | to_jsonable_python(roles, fallback=_plain)
    about = {"data_hash": data_hash(dataset), "description": dataset.description}
    return new_record(config | {"dataset": source}) | about


def _plain(value: Any) -> Any:
    """Columns are often given as an index or an array."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
