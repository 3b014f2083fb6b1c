"""A caller's data frame as a data set, and the record of a run on it."""

from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_jsonable_python

from fantom_cli import registry
from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Method
from fantom_cli.core.result import Result
from fantom_cli.data.file import FileSettings, as_names
from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.data.panel import panel_from_frame
from fantom_cli.data.preparation.guess import Kinds
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.store.identity import data_hash
from fantom_cli.store.record import Record, new_record

Roles = dict[str, Any]  # which column is what
KINDS = tuple(field.name for field in fields(Kinds))
SERIES_ROLES = (
    *("columns", "exclude", "time_column", "id_column", "label_column", "name_column"),
    *("day_first", "time_format", "gap_factor", "missing", "resample"),
)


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
        kinds = Kinds(**{kind: as_names(of_series[kind]) for kind in KINDS if kind in of_series})
        roles = {name: value for name, value in of_series.items() if name not in KINDS}
        return dataset_from_frame(table, **shared, **roles, how=kinds), shared | of_series
    if unused := [name for name, value in of_series.items() if value is not None]:
        raise InputError(f"{unused[0]} has no meaning for waves of subjects.")
    return panel_from_frame(table, **shared, **of_waves), shared | of_waves


def read_for_model(fitted: Result, frame: pd.DataFrame | np.ndarray, roles: Roles) -> Dataset:
    """A new recording, read as the one that `fitted` was fitted to."""
    if unknown := [name for name in roles if name not in SERIES_ROLES]:
        raise InputError(
            f"{unknown[0]} cannot change a saved model. What may be said of a new recording is: "
            f"{', '.join(SERIES_ROLES)}."
        )
    table = as_frame(frame)
    known = [str(name) for name in table.columns if str(name) in fitted.variables]
    checked = reader_options(**{k: v for k, v in roles.items() if k not in ("columns", "exclude")})
    roles = {"columns": known or None} | {k: v for k, v in roles.items() if v is not None} | checked
    return dataset_from_frame(table, **roles, how=Preparation.from_arrays(fitted.model))


def frame_record(config: dict[str, Any], roles: Roles, dataset: Dataset) -> Record:
    source = {"name": "frame"} | to_jsonable_python(roles, fallback=_plain)
    about = {"data_hash": data_hash(dataset), "description": dataset.description}
    return new_record(config | {"dataset": source}) | about


def _plain(value: Any) -> Any:
    """Columns are often given as an index or an array."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
