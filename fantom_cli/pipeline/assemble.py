"""From a method's arrays to the tables of a result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.graph import AncestralGraph, EdgeStrengths, Kind, RegimeGraphs
from fantom_cli.core.method import Fit, Table
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.panel import Panel
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.methods.cim.edges import edge_rows, score_rows
from fantom_cli.pipeline.graph_warnings import graph_warnings
from fantom_cli.pipeline.planning import Plan
from fantom_cli.store.csv_text import plain

_REGIME_COLUMNS = ("regime", "regime_a", "regime_b", "against")
_KIND_NAMES = np.array([kind.name.lower() for kind in Kind])


def assemble_result(plan: Plan, fit: Fit, monitor: Monitor, record: dict[str, Any]) -> Result:
    """`record` is what was known of the run before its fit."""
    whole = plan.dataset.data
    if isinstance(whole, Series) and not isinstance(fit.graph, AncestralGraph):
        result = series_result(fit, whole, plan.data.names, plan.task.max_lag)
    else:
        result = _wave_result(fit, whole)
    result.dataset, result.metrics = plan.dataset, dict(fit.metrics)
    result.run = record | _describe(plan, fit) | {"warnings": [*plan.warnings, *monitor.warnings]}
    result.run["warnings"] += graph_warnings(result)
    if points := [(name, *point) for name, curve in monitor.curves.items() for point in curve]:
        result.tables["curves"] = plain(pd.DataFrame(points, columns=["curve", "step", "value"]))
    return result


def _describe(plan: Plan, fit: Fit) -> dict[str, Any]:
    graph = fit.graph if isinstance(fit.graph, RegimeGraphs) else None
    max_lag, findings, fitted_share = plan.task.max_lag, list(fit.notes), 1.0
    if isinstance(series := plan.data, Series) and "gaps" not in plan.request.method.honours:
        fitted_share = (fit.n_rows or len(series.usable_rows(max_lag))) / series.n_rows
    if graph and plan.task.open_lag:
        max_lag = graph.kinds.shape[1] - 1
        findings.insert(0, f"max_lag=auto chose {max_lag}.")
    return {
        "device": fit.device or plan.task.device,
        "notes": [*plan.notes, *findings],
        "findings": findings,  # the notes that only the fit could give
        "max_lag": max_lag if isinstance(plan.data, Series) else None,
        "rows_given": round(fitted_share, 4),
        "known_regimes": plan.task.partition is not None,
        "score_meaning": fit.score_meaning,
        "threshold": float(graph.threshold) if graph and graph.threshold is not None else None,
        "summary": bool(graph and graph.summary),
        "has_graph": fit.graph is not None,
    }


def constants(model: dict[str, np.ndarray] | None) -> dict[str, float]:
    """The value of each column that never changed in the fit."""
    if not model or "constant_names" not in model:
        return {}
    return dict(
        zip(model["constant_names"].tolist(), model["constant_values"].tolist(), strict=True)
    )


def series_result(fit: Fit, series: Series, fitted: Sequence[str], max_lag: int) -> Result:
    """`fitted` are the variables that the method saw: all but the flat ones."""
    labels, probability = complete_labels(fit.labels, fit.probability, series, max_lag)
    order = pd.unique(labels)
    numbers = {int(old): new for new, old in enumerate(order)}
    regimes, segments = regime_tables(pd.Index(order).get_indexer(labels), probability, series)
    assert not isinstance(fit.graph, AncestralGraph)
    edges, scores = graph_tables(fit.graph, order, fitted)
    tables = {name: _renumbered(table, numbers) for name, table in fit.tables.items()}
    if model := fit.model and dict(fit.model):
        if "regime_numbers" in model:  # a regime that no row took is numbered after the others
            renumbered = [numbers.setdefault(old, len(numbers)) for old in model["regime_numbers"]]
            model["regime_numbers"] = np.array(renumbered)
        flat = series.select([name for name in series.names if name not in fitted])
        model["constant_names"] = np.array(flat.names, dtype=str)
        model["constant_values"] = np.fmax.reduce(flat.values, axis=0)
    return Result(series.names, edges, scores, regimes, segments, tables=tables, model=model)


def _wave_result(fit: Fit, data: Series | Panel) -> Result:
    """Waves have one graph, so every row or subject is in regime 0."""
    graph = fit.graph
    assert isinstance(graph, AncestralGraph)
    edges = with_strength_columns(_typed(pd.DataFrame(edge_rows(graph))))
    scores = _typed(pd.DataFrame(score_rows(graph)))
    series = data if isinstance(data, Series) else Series(data.values, data.names)
    regimes, segments = regime_tables(*complete_labels(None, None, series, 0), series)
    tables = {name: plain(pd.DataFrame(table)) for name, table in fit.tables.items()}
    return Result(graph.panel_names, edges, scores, regimes, segments, tables=tables)


def complete_labels(
    labels: np.ndarray | None, probability: np.ndarray | None, series: Series, max_lag: int
) -> tuple[np.ndarray, np.ndarray]:
    """An unlabelled row takes the next label in its stretch, or else the one before it."""
    if labels is None:
        return np.zeros(series.n_rows, dtype=np.int64), np.ones(series.n_rows)
    answered = np.asarray(labels) >= 0
    if answered[max_lag:].any():
        answered[:max_lag] = False
    rows = np.arange(series.n_rows)
    stretch = np.searchsorted(sorted(series.breaks), rows, side="right")
    source = pd.Series(rows).where(answered).groupby(stretch).bfill()
    source = source.groupby(stretch).ffill().ffill().bfill().to_numpy(dtype=np.int64)
    probability = np.ones(series.n_rows) if probability is None else probability
    return np.asarray(labels, dtype=np.int64)[source], np.asarray(probability, float)[source]


def regime_tables(
    labels: np.ndarray, probability: np.ndarray, series: Series, more: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`regimes` in the input's order, with any `more` columns, and `segments` in time order."""
    rows = series.input_rows
    time = rows if series.time is None else series.time
    changes = labels[1:] != labels[:-1]
    if series.recording is not None:
        changes |= series.recording[1:] != series.recording[:-1]
    starts = np.flatnonzero(np.r_[True, changes])
    ends = np.flatnonzero(np.r_[changes, True])
    regimes = {"row": rows, "time": time, "regime": labels, "probability": probability.round(6)}
    segments = {
        "regime": labels[starts],
        "start_row": rows[starts],
        "end_row": rows[ends],
        "start_time": time[starts],
        "end_time": time[ends],
        "rows": ends - starts + 1,
    }
    if series.recording is not None:
        regimes["recording"], segments["recording"] = series.recording, series.recording[starts]
    if more is not None:
        regimes |= {name: column.to_numpy() for name, column in more.items()}
    return plain(pd.DataFrame(regimes).sort_values("row")), plain(pd.DataFrame(segments))


def graph_tables(
    graph: RegimeGraphs | None, order: np.ndarray, names: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The edges and the candidates. `order` lists the method's regimes as they are numbered."""
    if graph is None:
        nothing = np.zeros((int(order.max()) + 1, 1, 0, 0), dtype=int)
        graph = RegimeGraphs(nothing, nothing)
    kinds, scores = graph.kinds[order], graph.scores[order]

    def rows(chosen: np.ndarray, **columns: Any) -> pd.DataFrame:
        regime, lag, cause, effect = np.nonzero(chosen)
        ends = {"cause": np.array(names)[cause], "effect": np.array(names)[effect]}
        table = {"regime": regime, **ends, "lag": None if graph.summary else lag, **columns}
        return _typed(pd.DataFrame(table))

    listed = scores if graph.edge_scores is None else graph.edge_scores[order]
    found, candidate = kinds != Kind.NONE, ~np.isnan(scores)
    extra = {} if graph.stability is None else {"stability": graph.stability[order][found]}
    if graph.strengths is not None:
        extra |= {name: array[order][found] for name, array in graph.strengths._asdict().items()}
    edges = rows(found, kind=_KIND_NAMES[kinds[found]], score=listed[found], **extra)
    return with_strength_columns(edges), rows(candidate, score=scores[candidate])


def with_strength_columns(edges: pd.DataFrame) -> pd.DataFrame:
    """With an empty column for each measure of strength that the edges lack."""
    return edges.assign(**{name: np.nan for name in EdgeStrengths._fields if name not in edges})


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    """Fixed types, which an empty table or an empty `lag` would otherwise lose."""
    lag = table["lag"].astype("Int64")
    table = table.assign(lag=lag if lag.isna().any() else lag.astype("int64"))
    texts = table.columns.intersection(["cause", "effect", "kind", "cause_mark", "effect_mark"])
    return plain(table.astype({"regime": "int64", "score": "float64"} | dict.fromkeys(texts, str)))


def _renumbered(table: Table, numbers: dict[int, int]) -> pd.DataFrame:
    """Rows about a regime that no row of the series took are dropped, like its graph."""
    frame = pd.DataFrame(table)
    for column in frame.columns.intersection(_REGIME_COLUMNS):
        frame = frame[frame[column].isin(numbers)]
        frame = frame.assign(**{column: frame[column].map(numbers).astype("int64")})
    return plain(frame)
