"""The few lines that the command prints before and after a fit."""

from fantom_cli.command.console import printable
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.cost import estimate_cost
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.workload import descent_seconds
from fantom_cli.pipeline.planning import Plan
from fantom_cli.report.findings import Findings
from fantom_cli.report.trust import trust_sentence, verdicts
from fantom_cli.report.words import counted
from fantom_cli.store.folder import FORECAST_FIGURE
from fantom_cli.store.index import StoredRun

HEADLINES = {
    "inst_f1": "instantaneous F1",
    "lag_f1": "lagged F1",
    "summary_f1": "summary F1",
    "summary_auroc": "AUROC",
    "regime_accuracy": "regime accuracy",
    "sensitivity": "sensitivity",
    "fallout": "fallout",
}


def _size(plan: Plan) -> str:
    rows, columns = plan.data.values.shape
    if not isinstance(plan.data, Series):
        return f"{counted(rows, 'subject')} and {counted(columns, 'column')}"
    max_lag = "auto" if plan.task.open_lag else plan.task.max_lag
    return f"{counted(rows, 'row')} of {counted(columns, 'variable')}, max_lag {max_lag}"


def opening_lines(plan: Plan) -> list[str]:
    doing = f"Fitting {plan.request.name} to {_size(plan)}, on {plan.task.device}."
    return [line for line in (plan.dataset.description, *plan.notes, doing) if line]


def check_text(plan: Plan) -> str:
    lines = [plan.dataset.description, *plan.notes, f"The data can be fitted: {_size(plan)}."]
    lines += [f"Warning: {warning}" for warning in plan.warnings]
    settings = plan.request.settings
    if isinstance(settings, EngineSettings) and not settings.gives_answers:
        rows, columns = plan.data.values.shape
        minutes = descent_seconds(rows, columns, plan.task, settings) / 60
        lines.append(
            f"Estimate for its training on one core: about {minutes:,.1f} minutes, or less if it "
            "converges early."
        )
    elif isinstance(plan.data, Series):
        size = plan.data.n_rows, plan.data.n_variables, plan.task.max_lag
        least, most, memory = estimate_cost(*size)
        lines.append(
            f"Estimate for method=fantom at its defaults, on two cores: from {least:,.0f} s with "
            f"sparse graphs to {most:,.0f} s with dense ones, and {memory / 1e9:.1f} GB of memory."
        )
    return printable("\n".join(filter(None, lines)))


def result_line(run: StoredRun) -> str:
    metrics, found = run.metrics, []
    if run.record["max_lag"] is not None:
        given = " (the true partition was given)" if run.record["known_regimes"] else ""
        found.append(counted(metrics["n_regimes"], "regime") + given)
    if "n_edges" in metrics:
        found.append(counted(metrics["n_edges"], "edge"))
    return f"{' and '.join(found)} in {metrics['fit_seconds']:.1f} s"


def closing_text(run: StoredRun, result: Result) -> str:
    metrics = run.metrics
    lines = [f"{run.record['method']}: {result_line(run)}."]
    if answer := run.record.get("answer"):
        lines.append(printable(" ".join(answer)))
    if "backtest" in result.tables and (found := verdicts(Findings.of(result, None))):
        lines.append(printable(f"{trust_sentence(found)} That checks prediction, not direction."))
    lines += map(printable, run.record.get("findings", ()))
    if scores := [
        f"{text} {metrics[key]:.1%}" for key, text in HEADLINES.items() if key in metrics
    ]:
        lines.append(f"Against the truth: {', '.join(scores)}.")
    if "counterfactual.csv" in run.record.get("files", ()):
        lines.append(f"Counterfactual: {run.folder.absolute() / 'counterfactual.csv'}")
    if run.record["config"].get("forecast"):
        rows, folder = counted(len(result.tables["forecast"]), "row"), run.folder.absolute()
        drawn = f", drawn in {FORECAST_FIGURE}" if FORECAST_FIGURE in run.record["files"] else ""
        lines.append(f"Forecast of {rows}: {folder / 'forecast.csv'}{drawn}")
    report = run.folder.absolute() / "report.html"
    lines.append(f"Report: {report}" if report.exists() else f"Files: {report.parent}")
    return "\n".join(lines)
