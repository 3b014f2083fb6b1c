"""The numbers of a result: scores against a truth, checks without one, and counts."""

import math

import numpy as np

from fantom_cli.core.graph import AncestralGraph
from fantom_cli.core.method import Fit
from fantom_cli.core.result import Result, surviving
from fantom_cli.evaluation.ancestral import score_ancestral
from fantom_cli.evaluation.diagnostics import diagnose
from fantom_cli.evaluation.heldout import heldout_loglik
from fantom_cli.evaluation.metrics import score_series
from fantom_cli.pipeline.planning import Plan
from fantom_cli.report.story import tell
from fantom_cli.store.csv_text import plain
from fantom_cli.store.record import now


def score_fit(result: Result, plan: Plan, fit: Fit) -> Result:
    if isinstance(fit.graph, AncestralGraph):
        with surviving(result, "Scoring against the truth"):
            result.metrics |= score_ancestral(fit.graph, plan.dataset.truth)
        return finish(result)
    assert result.series is not None
    score_truth(result)
    add_answer(result)
    result.run["warnings"] += add_residuals(result, check_lag=not plan.task.open_lag)
    with surviving(result, "The held-out log-likelihood"):
        result.metrics["heldout_loglik"] = heldout_loglik(result.series, result)
    return finish(result)


def add_residuals(result: Result, check_lag: bool) -> list[str]:
    """Adds the table `residuals` if the result still has its series. Returns the warnings."""
    if result.series is not None:
        with surviving(result, "The residual check"):
            tables, warnings = diagnose(result.series, result, check_lag=check_lag)
            result.tables |= {name: plain(table) for name, table in tables.items()}
            return warnings
    return []


def add_answer(result: Result) -> None:
    with surviving(result, "Putting the findings into words"):
        if sentences := tell(result):
            result.run["answer"] = sentences


def score_truth(result: Result) -> None:
    """Add the scores against whatever truth came with the result's series."""
    truth = result.dataset and result.dataset.truth
    if result.series and truth and (truth.edges is not None or truth.regimes is not None):
        with surviving(result, "Scoring against the truth"):
            result.metrics |= score_series(result, truth, result.series)


def finish(result: Result) -> Result:
    """Add the counts, and leave only what JSON can hold, so that saving changes nothing."""
    counts = {"n_regimes": int(result.regimes["regime"].nunique())}
    if result.run["has_graph"]:
        counts["n_edges"] = len(result.edges)
    numbers = {name: np.asarray(value).item() for name, value in result.metrics.items()}
    result.metrics = {name: value for name, value in numbers.items() if math.isfinite(value)}
    result.metrics |= counts
    result.run.setdefault("ended", now())
    result.run |= {"status": "finished", "warnings": list(dict.fromkeys(result.warnings))}
    return result
