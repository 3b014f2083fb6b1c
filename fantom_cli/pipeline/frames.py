"""A caller's data frame as a data set, and the record of a run on it."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pydantic_core import to_jsonable_python

from fantom_cli import registry
from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Method
from fantom_cli.core.result import Result
from fantom_cli.data.file import FileSettings
from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.data.panel import panel_from_frame
from fantom_cli.data.preparation.guess import Kinds
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.reading.columns import as_names
from fantom_cli.store.identity import data_hash
from fantom_cli.store.record import Record, new_record

Frame: TypeAlias = pd.DataFrame | np.ndarray
Roles = Mapping[str, Any]  # the reader's options, such as which column is the time
KINDS = tuple(field.name for field in fields(Kinds))
_COLUMNS = ("columns", "exclude", "time_column", "id_column", "label_column")
_FORMAT = ("name_column", "day_first", "time_format", "gap_factor", "missing", "resample")
_ANY_DATA = ("columns", "exclude", "id_column", "missing")
_WAVES = ("wave_column", "wave_order", "waves")


def read_frame(frame: Frame, method: Method, arguments: Roles) -> tuple[Dataset, Roles]:
    """A series, or a panel if `discover`'s arguments or the columns name waves; and its roles."""
    table = _as_table(frame)
    roles = {name: arguments[name] for name in _COLUMNS}
    roles |= _checked({name: arguments[name] for name in (*_FORMAT, *KINDS)})
    waves = {name: arguments[name] for name in _WAVES}
    if arguments["keep_incomplete"]:
        waves["keep_incomplete"] = True
    is_wide = "panel" in method.takes and any("@" in str(name) for name in table.columns)
    if not is_wide and all(value is None for value in waves.values()):
        kinds = Kinds(**{kind: as_names(roles[kind]) for kind in KINDS if kind in roles})
        options = {name: value for name, value in roles.items() if name not in KINDS}
        return dataset_from_frame(table, **options, how=kinds), roles
    if unused := [name for name in roles if name not in _ANY_DATA and roles[name] is not None]:
        raise InputError(f"{unused[0]} has no meaning for waves of subjects.")
    roles = {name: value for name, value in roles.items() if name in _ANY_DATA} | waves
    return panel_from_frame(table, **roles), roles


def read_for_model(fitted: Result, frame: Frame, roles: Roles) -> Dataset:
    """A new recording, read as the one that `fitted` was fitted to."""
    if unknown := [name for name in roles if name not in (*_COLUMNS, *_FORMAT)]:
        raise InputError(
            f"{unknown[0]} cannot change a saved model. What may be said of a new recording is: "
            f"{', '.join((*_COLUMNS, *_FORMAT))}."
        )
    table = _as_table(frame)
    known = [str(name) for name in table.columns if str(name) in fitted.variables]
    options: dict[str, Any] = {"columns": known or None}
    options |= {name: value for name, value in roles.items() if value is not None}
    options |= _checked({k: v for k, v in roles.items() if k not in ("columns", "exclude")})
    return dataset_from_frame(table, **options, how=Preparation.from_arrays(fitted.model))


def frame_record(config: dict[str, Any], roles: Roles, dataset: Dataset) -> Record:
    about = {"data_hash": data_hash(dataset), "description": dataset.description}
    return new_record(config | {"dataset": {"name": "frame"} | _as_json(roles)}) | about


def _as_table(frame: Frame) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    if not isinstance(frame, np.ndarray) or frame.ndim != 2:
        raise InputError("The data must be a pandas DataFrame, or an array of rows by variables.")
    return pd.DataFrame(frame).add_prefix("x")


def _checked(options: Roles) -> dict[str, Any]:
    """Those that are not None, checked as the settings of `dataset=file` are."""
    given = {name: value for name, value in options.items() if value is not None}
    settings = registry.build_settings(FileSettings, _as_json(given))
    return {name: getattr(settings, name) for name in given}


def _as_json(roles: Roles) -> dict[str, Any]:
    """Columns are often given as an index or an array."""
    return to_jsonable_python(
        roles, fallback=lambda v: v.tolist() if hasattr(v, "tolist") else str(v)
    )
