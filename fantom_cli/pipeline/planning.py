"""Data and a request go in, a scored result comes out. The command and `discover` share it."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli import registry
from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.graph import AncestralGraph, RegimeGraphs
from fantom_cli.core.method import Fit, Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.panel import Panel
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.pipeline import assemble
from fantom_cli.pipeline.fitting import run_fit
from fantom_cli.pipeline.graph_warnings import graph_warnings
from fantom_cli.pipeline.options import Request
from fantom_cli.store.csv_text import plain

log = logging.getLogger(__name__)

DATA_KINDS = {"series": "a time series", "panel": "waves of subjects"}


@dataclass(frozen=True)
class Plan:
    """A request that has passed every check, ready to fit."""

    request: Request
    dataset: Dataset
    data: Series | Panel  # what the method sees: no flat column, no truth
    task: Task
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def refuse_unhonoured(request: Request) -> None:
    for option in request.options.asked():
        if option not in request.method.honours:
            able = [name for name, method in _methods() if option in method.honours]
            raise InputError(
                f"method={request.name} cannot honour {option}: leave it out, or choose from "
                f"{', '.join(able)}."
            )


def _methods() -> Iterator[tuple[str, Any]]:
    return ((name, registry.entry("method", name)[0]) for name in registry.choices("method"))


def prepare(request: Request, dataset: Dataset, device: str) -> Plan:
    """Everything that can be checked before the long work."""
    kind = "panel" if isinstance(dataset.data, Panel) else "series"
    if kind not in request.method.takes:
        able = [name for name, method in _methods() if kind in method.takes]
        raise InputError(
            f"method={request.name} cannot take {DATA_KINDS[kind]}, which these data are: "
            f"choose from {', '.join(able)}."
        )
    refuse_unhonoured(request)
    options = request.options
    task = Task(1, options.n_regimes, None, options.knowledge, options.seed, device)
    plan = Plan(request, dataset, dataset.data, task, dataset.notes, dataset.warnings)
    if isinstance(dataset.data, Series):
        return _prepare_series(plan, dataset.data)
    if options.max_lag != task.max_lag:
        raise InputError("max_lag has no meaning for waves of subjects: leave it out.")
    return plan


def _prepare_series(plan: Plan, series: Series) -> Plan:
    from fantom_cli.data.check import check_series

    options, notes = plan.request.options, plan.notes
    partition = _true_partition(plan) if options.known_regimes else None
    max_lag = options.max_lag if isinstance(options.max_lag, int) else 1
    honours = plan.request.method.honours
    findings = check_series(series, max_lag, "gaps" in honours)
    varying = series.select([name for name in series.names if name not in findings.flat])
    open_lag = options.max_lag == "auto" and "delays" in honours
    if options.max_lag == "auto":
        from fantom_cli.methods.lag_choice import choose_max_lag

        max_lag = int(choose_max_lag(varying))
        if open_lag:
            max_lag = max([max_lag, *(rule.lag or 0 for rule in options.forbid + options.require)])
        else:
            notes += (f"max_lag=auto chose {max_lag}.",)
        findings = check_series(series, max_lag, "gaps" in honours)

    for rule in options.require:
        if flat := sorted({rule.cause, rule.effect} & set(findings.flat)):
            raise InputError(f"An edge is required at {flat[0]!r}, which never changes.")
    forbid = [rule for rule in options.forbid if not {rule.cause, rule.effect} & set(findings.flat)]
    knowledge = replace(options.knowledge, forbid=tuple(forbid))
    if "panel" not in plan.request.method.takes:  # a wave method reads the names in its own way
        knowledge.constraints(varying.names, max_lag)  # refuses rules that cannot hold
    task = replace(
        plan.task, max_lag=max_lag, partition=partition, knowledge=knowledge, open_lag=open_lag
    )
    warnings = (*plan.warnings, *findings.warnings)
    return replace(plan, data=varying, task=task, notes=notes, warnings=warnings)


def _true_partition(plan: Plan) -> np.ndarray:
    true = plan.dataset.truth.regimes
    if true is None or not (true >= 0).any():
        raise InputError(
            "known_regimes=true needs the true regimes: give a label_column, or a truth folder "
            "with regimes.csv."
        )
    present = np.unique(true[true >= 0])
    if plan.task.n_regimes not in (None, len(present)):
        raise InputError(
            f"n_regimes={plan.task.n_regimes} contradicts known_regimes=true, whose partition has "
            f"{len(present)}."
        )
    return np.where(true >= 0, np.searchsorted(present, true), -1)


def execute(plan: Plan, monitor: Monitor, record: dict[str, Any]) -> Result:
    """Fit and score. `record` is what is known of the run before it starts."""
    request, task = plan.request, replace(plan.task, monitor=monitor)
    fit, seconds = run_fit(request.method.fit, plan.data, task, request.settings)
    whole = plan.dataset.data
    if isinstance(whole, Series) and not isinstance(fit.graph, AncestralGraph):
        result = assemble.series_result(fit, whole, plan.data.names, task.max_lag)
    else:
        result = assemble.wave_result(fit, whole)
    result.dataset = plan.dataset
    result.run = record | _describe(plan, fit) | {"warnings": [*plan.warnings, *monitor.warnings]}
    result.run["warnings"] += graph_warnings(result)
    result.metrics = {"fit_seconds": round(seconds, 3)} | fit.metrics
    if monitor.curves:
        result.tables["curves"] = _curve_table(monitor)
    if isinstance(fit.graph, AncestralGraph):
        _score_waves(result, fit.graph, plan.dataset)
    else:
        score(result, plan.dataset)
        _diagnose(result, task.open_lag)
    return tidy(result)


def _describe(plan: Plan, fit: Fit) -> dict[str, Any]:
    graph = fit.graph if isinstance(fit.graph, RegimeGraphs) else None
    threshold = graph.threshold if graph else None
    max_lag, findings = plan.task.max_lag, list(fit.notes)
    if graph and plan.task.open_lag:
        max_lag = graph.kinds.shape[1] - 1
        findings.insert(0, f"max_lag=auto chose {max_lag}.")
    return {
        "notes": [*plan.notes, *findings],
        "findings": findings,  # the notes that only the fit could give
        "max_lag": max_lag if isinstance(plan.data, Series) else None,
        "known_regimes": plan.task.partition is not None,
        "score_meaning": fit.score_meaning,
        "threshold": None if threshold is None else float(threshold),
        "summary": bool(graph and graph.summary),
        "has_graph": fit.graph is not None,
    }


def _curve_table(monitor: Monitor) -> pd.DataFrame:
    points = [(name, *point) for name, curve in monitor.curves.items() for point in curve]
    return plain(pd.DataFrame(points, columns=["curve", "step", "value"]))


@contextmanager
def surviving(result: Result, step: str) -> Iterator[None]:
    """A fault in what follows the fit becomes a warning, since the fit may have taken hours."""
    try:
        yield
    except Exception as error:
        log.info("%s failed", step, exc_info=True, extra={"console": False})
        result.run["warnings"].append(f"{step} failed ({type(error).__name__}: {error}).")


def score(result: Result, dataset: Dataset) -> None:
    """Add the scores against whatever truth the data set has."""
    assert isinstance(dataset.data, Series)
    if dataset.truth.edges is None and dataset.truth.regimes is None:
        return
    with surviving(result, "Scoring against the truth"):
        from fantom_cli.evaluation.metrics import score_series

        result.metrics |= score_series(result, dataset.truth, dataset.data)


def _score_waves(result: Result, graph: AncestralGraph, dataset: Dataset) -> None:
    with surviving(result, "Scoring against the truth"):
        from fantom_cli.evaluation.ancestral import score_ancestral

        result.metrics |= score_ancestral(graph, dataset.truth)


def _diagnose(result: Result, open_lag: bool) -> None:
    assert result.series is not None
    with surviving(result, "The residual check"):
        from fantom_cli.evaluation.diagnostics import diagnose

        tables, warnings = diagnose(result.series, result, check_lag=not open_lag)
        result.tables |= {name: plain(table) for name, table in tables.items()}
        result.run["warnings"] += warnings
    with surviving(result, "The held-out log-likelihood"):
        from fantom_cli.evaluation.heldout import heldout_loglik

        result.metrics["heldout_loglik"] = heldout_loglik(result.series, result)


def tidy(result: Result) -> Result:
    """Add the counts, and leave only what JSON can hold, so that saving changes nothing."""
    counts = {"n_regimes": int(result.regimes["regime"].nunique())}
    if result.run["has_graph"]:
        counts["n_edges"] = len(result.edges)
    numbers = {name: np.asarray(value).item() for name, value in result.metrics.items()}
    result.metrics = {name: value for name, value in numbers.items() if math.isfinite(value)}
    result.metrics |= counts
    result.run |= {"status": "finished", "warnings": list(dict.fromkeys(result.warnings))}
    return result
