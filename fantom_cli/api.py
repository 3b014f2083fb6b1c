"""The Python entrance: the command's pipeline on a data frame, without Hydra or MLflow."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic_core import to_jsonable_python

from fantom_cli import registry
from fantom_cli.command.hardware import Hardware, choose_device
from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.pipeline import planning as pipeline
from fantom_cli.pipeline.labelling import label_dataset
from fantom_cli.pipeline.options import OPTION_NAMES, Request, build_options
from fantom_cli.pipeline.progress import RunMonitor
from fantom_cli.store import identity
from fantom_cli.store.folder import load_result
from fantom_cli.store.record import Record, new_record, now

__all__ = ["discover", "label", "load_result"]


def discover(
    frame: pd.DataFrame | np.ndarray,
    method: str = "fantom",
    max_lag: int | Literal["auto"] = 1,
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    time_column: str | None = None,
    id_column: str | None = None,
    label_column: str | None = None,
    wave_column: str | None = None,
    wave_order: Sequence[object] | None = None,
    waves: Mapping[Any, Sequence[object]] | None = None,
    hardware: Literal["auto", "cpu", "gpu"] = "auto",
    progress: bool | None = None,
    **settings: Any,
) -> Result:
    """Find the regimes and graphs of a series, or with a wave method the ancestry in a panel.

    Args:
        frame: A row for each time step, or for each subject. An array's columns are x0, x1, ...
        method: A name that `fantom-run method=` takes.
        max_lag: The longest delay between cause and effect, in rows.
        columns, exclude: Which columns are variables.
        time_column, id_column: Time stamps; the recording or subject of each row.
        label_column: The true regimes, for scoring and for `known_regimes`.
        wave_column: For a panel in long form, with `id_column`. A wide one has columns such as
            `bp@1`; without either, a wave method cuts a time series into waves.
        wave_order, waves: The order of waves that are named by words; each wave's columns.
        progress: Whether to show a bar. By default a terminal gets one.
        settings: `seed`, `n_regimes`, `known_regimes`, `forbid`, `require`, `instantaneous` and
            `time_limit` as on the command line, and the method's own without `method.`.

    Raises:
        InputError: The data or a setting cannot be used.
        FitError: The method failed, did not converge (`NotConverged`) or timed out (`TimedOut`).
    """
    request = _request(method, settings | {"max_lag": max_lag})
    device = choose_device(registry.build_settings(Hardware, {"device": hardware}).device, request)
    shared = {"columns": columns, "exclude": exclude, "id_column": id_column}
    series_only = {"time_column": time_column, "label_column": label_column}
    wave_only = {"wave_column": wave_column, "wave_order": wave_order, "waves": waves}
    table = _as_frame(frame)
    wide = "panel" in request.method.takes and any("@" in str(name) for name in table.columns)
    if wide or any(value is not None for value in wave_only.values()):
        from fantom_cli.data.panel import panel_from_frame

        if time_column is not None or label_column is not None:
            raise InputError("time_column and label_column have no meaning for waves of subjects.")
        roles: dict[str, Any] = shared | wave_only
        dataset = panel_from_frame(table, **roles)
    else:
        roles = shared | series_only
        dataset = _series_dataset(table, roles)
    plan = pipeline.prepare(request, dataset, device)
    record = _record(request.config(), roles, dataset) | {"device": device}
    bar = sys.stderr.isatty() if progress is None else progress
    monitor = RunMonitor(request.options.time_limit, bar)
    try:
        result = pipeline.execute(plan, monitor, record)
    finally:
        monitor.close()
    result.run["ended"] = now()
    return result


def label(fitted: Result, frame: pd.DataFrame | np.ndarray, **roles: Any) -> Result:
    """What `Result.label` does. Columns that the model does not know are left aside."""
    table = _as_frame(frame)
    known = [name for name in table.columns if str(name) in fitted.variables]
    dataset = _series_dataset(table, {"columns": list(map(str, known)) or None} | roles)
    record = _record(fitted.run["config"], roles, dataset) | {"device": "cpu", "ended": now()}
    return label_dataset(fitted, dataset, record)


def _request(name: str, values: dict[str, Any]) -> Request:
    method, preset = registry.entry("method", name)
    own = list(registry.default_values(method.settings))
    for key in values:
        if key not in (*own, *OPTION_NAMES):
            raise InputError(registry.no_such_setting(key, [*OPTION_NAMES, *own]))
    shared = {key: value for key, value in values.items() if key in OPTION_NAMES}
    chosen = {key: value for key, value in values.items() if key not in OPTION_NAMES}
    settings = registry.build_settings(method.settings, preset | chosen)
    return Request(name, method, settings, build_options(shared))


def _as_frame(frame: pd.DataFrame | np.ndarray) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    if not isinstance(frame, np.ndarray) or frame.ndim != 2:
        raise InputError("The data must be a pandas DataFrame, or an array of rows by variables.")
    return pd.DataFrame(frame).add_prefix("x")


def _series_dataset(frame: pd.DataFrame | np.ndarray, roles: dict[str, Any]) -> Dataset:
    from fantom_cli.data.frame import dataset_from_frame

    return dataset_from_frame(_as_frame(frame), **roles)


def _record(config: dict[str, Any], roles: dict[str, Any], dataset: Dataset) -> Record:
    source = {"name": "frame"} | to_jsonable_python(roles, fallback=_plain)
    about = {"data_hash": identity.data_hash(dataset), "description": dataset.description}
    return new_record(config | {"dataset": source}) | about


def _plain(value: Any) -> Any:
    """Columns are often given as an index or an array."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
