"""The Python entrance: the command's pipeline on a data frame, without Hydra or MLflow."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fantom_cli import registry
from fantom_cli.command.hardware import Hardware, choose_device, placed
from fantom_cli.core.method import Method
from fantom_cli.data.preparation.dataset import with_given_regimes
from fantom_cli.methods.threads import limited_threads
from fantom_cli.pipeline.assemble import assemble_result
from fantom_cli.pipeline.fitting import run_fit
from fantom_cli.pipeline.frames import frame_record, read_frame
from fantom_cli.pipeline.options import build_request
from fantom_cli.pipeline.planning import Plan, prepare
from fantom_cli.pipeline.progress import RunMonitor
from fantom_cli.pipeline.scoring import score_fit
from fantom_cli.pipeline.user_terms import in_user_terms
from fantom_cli.result import Result, load_result

__all__ = ["discover", "load_result"]


@limited_threads()
def discover(
    frame: pd.DataFrame | np.ndarray,
    method: str | Method = "fantom",
    max_lag: int | Literal["auto"] = "auto",
    *,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    time_column: str | None = None,
    id_column: str | None = None,
    label_column: str | None = None,
    name_column: str | None = None,
    day_first: bool | None = None,
    time_format: str | None = None,
    gap_factor: float | None = None,
    missing: Sequence[float | str] | float | str | None = None,
    resample: str | float | None = None,
    totals: Sequence[str] | None = None,
    angles: Sequence[str] | None = None,
    states: Sequence[str] | None = None,
    derived: Sequence[str] | None = None,
    held: Sequence[str] | None = None,
    baselines: Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    wave_column: str | None = None,
    wave_order: Sequence[object] | None = None,
    waves: Mapping[Any, Sequence[object]] | None = None,
    keep_incomplete: bool = False,
    hardware: Literal["auto", "cpu", "gpu"] = "auto",
    progress: bool | None = None,
    **settings: Any,
) -> Result:
    """Find the regimes and graphs of a series, or with a wave method the ancestry in a panel.

    Args:
        frame: A row for each time step, or for each subject. An array's columns are x0, x1, ...
        method: The name of one of the package's methods, or a `Method` of your own.
        max_lag: The longest delay between cause and effect, in rows; "auto" finds it.
        columns, exclude: Which columns are variables.
        time_column, id_column: Time stamps; the recording or subject of each row.
        label_column: The true regimes, for scoring and for `known_regimes`.
        name_column: The column that names each row's variable, in a long table.
        day_first, time_format: How the stamps are written, where the guess is wrong.
        gap_factor: A step of more than this many usual ones is a gap.
        missing: The numbers and words that stand for a missing value; `[]` says that none does.
        resample: The step of a grid to average the readings on, such as "1min".
        totals, angles, states, derived, held, baselines: The columns of each kind, in place of the
            guess; `[]` says that there is none. docs/data.md describes the kinds.
        inputs: Columns that are set from outside, such as a valve, the weather or a law.
        wave_column: For a panel in long form, with `id_column`. A wide one has columns such as
            `bp@1`; without either, a wave method cuts a time series into waves.
        wave_order, waves: The order of waves that are named by words; each wave's columns.
        keep_incomplete: Keeps subjects with gaps, for each test that has their values.
        progress: Whether to show a bar. By default a terminal gets one.
        settings: `seed`, `n_regimes`, `known_regimes`, `forbid`, `require`, `instantaneous` and
            `time_limit` as on the command line, and the method's own without `method.`.

    Returns:
        The regimes, the edges and the further tables, with the fitted model. Nothing is written.

    Raises:
        InputError: The data or a setting cannot be used.
        FitError: The method failed, did not converge (`NotConverged`) or timed out (`TimedOut`).

    Examples:
        >>> push, noise = np.random.default_rng(0).normal(size=(2, 300))
        >>> edges = discover(pd.DataFrame({"push": push, "echo": np.roll(push, 3) + noise})).edges
        >>> edges[["cause", "effect", "lag"]].values.tolist()
        [['push', 'echo', 3]]
    """
    arguments = dict(locals())  # the reader's options are passed on by name
    request = build_request(method, settings | {"max_lag": max_lag}, taken=arguments)
    device = choose_device(registry.build_settings(Hardware, {"device": hardware}).device, request)
    dataset, roles = read_frame(frame, request.method, arguments)
    if request.options.known_regimes:
        dataset = with_given_regimes(dataset, are_stated=baselines is not None)
    plan = prepare(request, dataset, device)
    record = frame_record(request.config(), roles, dataset)
    bar = sys.stderr.isatty() if progress is None else progress
    with placed(plan) as plan, closing(RunMonitor(request.options.time_limit, bar)) as monitor:
        fit = run_fit(_sendable(plan) if monitor.time_limit else plan, monitor)
    result = assemble_result(plan, fit, monitor, record)
    return Result.of(in_user_terms(score_fit(result, plan, fit), dataset))


def _sendable(plan: Plan) -> Plan:
    """The process of a timed fit cannot import what a notebook or a script has defined."""
    from joblib import wrap_non_picklable_objects

    request = plan.request
    fit, settings = (
        wrap_non_picklable_objects(part, keep_wrapper=False)
        for part in (request.method.fit, request.settings)
    )
    method = replace(request.method, fit=fit)
    return replace(plan, request=replace(request, method=method, settings=settings))
