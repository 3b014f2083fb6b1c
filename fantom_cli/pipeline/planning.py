"""From a request and its data to a plan: everything that can be checked before the long work."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fantom_cli import registry
from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.knowledge import EdgeRule, Knowledge
from fantom_cli.core.method import Method, Task
from fantom_cli.core.panel import Panel
from fantom_cli.core.series import Series
from fantom_cli.data.check import check_series
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.methods.lag_choice import choose_max_lag
from fantom_cli.pipeline.options import Request

_DATA_KINDS = {"series": "a time series", "panel": "waves of subjects"}


@dataclass(frozen=True)
class Plan:
    """A request that has passed every check, ready to fit."""

    request: Request
    dataset: Dataset
    data: Series | Panel  # what the method sees: no flat or derived column, no truth
    task: Task
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    falls_back: bool = False  # to the CPU, if the fit fails on its device


def _methods_that(can: Callable[[Method], bool]) -> str:
    names = registry.choices("method")
    return ", ".join(name for name in names if can(registry.entry("method", name)[0]))


def prepare(request: Request, dataset: Dataset, device: str) -> Plan:
    dataset = dataset.on_grid()
    kind, options = "panel" if isinstance(dataset.data, Panel) else "series", request.options
    if kind not in request.method.takes:
        raise InputError(
            f"method={request.name} cannot take {_DATA_KINDS[kind]}, which these data are: "
            f"choose from {_methods_that(lambda method: kind in method.takes)}."
        )
    asked = options.asked()
    if Preparation.from_arrays(dataset.preparation).inputs:
        asked.append("inputs")
    if unmet := [option for option in asked if option not in request.method.honours]:
        raise InputError(
            f"method={request.name} cannot honour {unmet[0]}: leave it out, or choose from "
            f"{_methods_that(lambda method: unmet[0] in method.honours)}."
        )
    task = Task(1, options.n_regimes, None, options.knowledge, options.seed, device)
    plan = Plan(request, dataset, dataset.data, task, dataset.notes, dataset.warnings)
    if isinstance(dataset.data, Series):
        return _prepare_series(plan, dataset.data)
    if options.max_lag not in (task.max_lag, "auto"):
        raise InputError("max_lag has no meaning for waves of subjects: leave it out.")
    return plan


def _prepare_series(plan: Plan, series: Series) -> Plan:
    options, method, notes = plan.request.options, plan.request.method, plan.notes
    partition = _true_partition(plan) if options.known_regimes else None
    how, fits_gaps = Preparation.from_arrays(plan.dataset.preparation), "gaps" in method.honours
    series = series if fits_gaps else how.filled(series)
    if how.derived:
        series = series.select([name for name in series.names if name not in how.derived])
    max_lag = options.max_lag if isinstance(options.max_lag, int) else 1
    findings = check_series(series, max_lag, fits_gaps, plan.dataset.as_written)
    varying = series.select([name for name in series.names if name not in findings.flat])
    open_lag = options.max_lag == "auto" and "delays" in method.honours
    if options.max_lag == "auto":
        named = (rule.lag or 0 for rule in options.forbid + options.require)
        max_lag = max([int(choose_max_lag(varying)), *named])
        findings = check_series(series, max_lag, fits_gaps, plan.dataset.as_written)
        if not open_lag:
            notes += (f"max_lag=auto chose {max_lag}.",)

    idle = dict.fromkeys(findings.flat, "never changes")
    idle |= dict.fromkeys(how.derived, "is derived from other columns, unless dataset.derived=[]")
    inputs = [name for name in varying.names if name in how.inputs]
    knowledge = _knowledge(options.knowledge, varying.names, idle, inputs)
    if "panel" not in method.takes:  # a wave method gives the names another meaning
        knowledge.constraints(varying.names, max_lag)  # refuses rules that cannot hold
    task = replace(plan.task, max_lag=max_lag, partition=partition, knowledge=knowledge)
    task = replace(task, open_lag=open_lag, inputs=tuple(map(varying.names.index, inputs)))
    warnings = (*plan.warnings, *findings.warnings)
    return replace(plan, data=varying, task=task, notes=notes, warnings=warnings)


def _knowledge(
    rules: Knowledge, names: tuple[str, ...], idle: dict[str, str], inputs: list[str]
) -> Knowledge:
    """The user's `rules`, with no edge into an input. `idle` says why a column is left out."""
    if len(inputs) == len(names):
        raise InputError("Every column that varies is an input, so there is nothing to explain.")
    for rule in rules.require:
        if ends := sorted({rule.cause, rule.effect} & {*idle}):
            raise InputError(f"An edge is required at {ends[0]!r}, which {idle[ends[0]]}.")
        if rule.effect in inputs and rule.cause != rule.effect:
            raise InputError(f"An edge is required into {rule.effect!r}, which is an input.")
    forbid = [rule for rule in rules.forbid if not {rule.cause, rule.effect} & {*idle}]
    forbid += [EdgeRule(cause, name) for name in inputs for cause in names if cause != name]
    return replace(rules, forbid=tuple(forbid))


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
