"""The page of a run."""

from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.result import Result
from fantom_cli.report import (
    answer_tables,
    diagram,
    free_runs,
    links,
    page_tables,
    splits,
    time_charts,
)
from fantom_cli.report.charts import graph, over_time
from fantom_cli.report.charts.figure import Chart
from fantom_cli.report.clock import first_date
from fantom_cli.report.findings import LANES_OF_MANY, Findings
from fantom_cli.report.html import packed_json, render, scripts
from fantom_cli.report.link_shapes import link_shapes
from fantom_cli.report.trust import trust_sentence, verdicts

_DOTS_OF_ALL, _DOTS = 30_000, (30, 400)  # of all links together; the least and the most of one


def render_page(result: Result, dataset: Dataset | None) -> str:
    """One offline page. Without the data set it lacks the readings and the truth's edges."""
    if result.has_waves:
        from fantom_cli.report.waves import render_wave_page  # late, as matplotlib is slow to load

        return render_wave_page(result, dataset)
    findings = Findings.of(result, dataset)
    views, judged = links.views(findings), verdicts(findings)
    backtest = answer_tables.backtest(findings, judged)
    shared = {
        "run": result.run,
        "findings": findings,
        "clock": findings.clock,
        "firm": links.FIRM if links.scores_are_probabilities(result) else None,
    }
    charts = {name: over_time.figure(chart) for name, chart in time_charts.of(findings).items()}
    charts |= _graphs(findings, views)
    drawn = {
        "charts": charts,
        "links": _links(findings, views),
        "variables": _variables(findings, backtest, shared),
    }
    return render(
        "series.html",
        **shared,
        kind=_kind(findings),
        metrics=result.metrics,
        variables=result.variables,
        views=views,
        scripts=scripts(has_charts=True),
        drawn=packed_json(drawn),
        charts=charts.keys(),
        most_lanes=LANES_OF_MANY,
        is_thinned=findings.series.n_rows > time_charts.most_points(findings),
        first_date=first_date(findings.series.time),
        trust=trust_sentence(judged, findings.clock),
        main=answer_tables.main_change(findings),
        origins=answer_tables.origins(result),
        impacts=answer_tables.impacts(findings),
        health=answer_tables.health(findings),
        alarms=answer_tables.alarms(findings),
        backtest=page_tables.excerpt(backtest),
        sensitivity=answer_tables.sensitivity(findings),
        regimes=page_tables.regimes(findings),
        segments=page_tables.segments(findings),
        background=page_tables.background(result),
        changes=page_tables.changes(findings),
        mistakes=page_tables.mistakes(findings),
        mechanisms=page_tables.mechanisms(result),
        counts=page_tables.regime_counts(result),
        strips=splits.strips(result),
        clarity=splits.clarity(result),
        confidence=page_tables.confidence(findings),
        residuals=page_tables.residuals(result),
    )


def _kind(findings: Findings) -> str:
    if "labelled_with" in findings.result.run:
        return "Forecast" if "forecast" in findings.result.tables else "Monitoring"
    return "Regimes and causal graphs" if findings.graphs else "Regimes"


def _graphs(findings: Findings, views: list[links.View]) -> dict[str, Chart]:
    """Links are numbered through all views, as in `_links`."""
    variables, charts, first = findings.result.variables, {}, 0
    for view in views:
        numbers: dict[links.Link | str, int] = {name: at for at, name in enumerate(variables)}
        numbers |= {link: at for at, link in enumerate(view.drawn, start=first)}
        first += len(view.drawn)
        if view.variables:
            shown = diagram.of_view(view, findings.inputs)
            charts[f"graph-{view.regime}"] = graph.layers(shown, numbers)
        if view.is_cropped:
            whole = diagram.of_view(view, findings.inputs, variables)
            charts[f"matrix-{view.regime}"] = graph.matrix(whole)
    return charts


def _links(findings: Findings, views: list[links.View]) -> list[dict[str, Any]]:
    """Each drawn link of each regime: its words, its variables' numbers and its charts."""
    wanted = [
        (link, [regime for regime in (view.against, view.regime) if regime is not None])
        for view in views
        for link in view.drawn
    ]
    n_dots = int(np.clip(_DOTS_OF_ALL / (1 + sum(len(shown) for _, shown in wanted)), *_DOTS))
    shaped = zip(wanted, link_shapes(findings, wanted, n_dots), strict=True)
    return [
        {
            "title": f"{link.name}, in regime {regimes[-1]}",
            "facts": link.facts(findings.clock),
            "ends": [findings.result.variables.index(name) for name in link[:2]],
            "is_fitted": any(shape.curve is not None for shape in shapes.values()),
            "charts": graph.link_charts(link, shapes, findings.clock),
        }
        for (link, regimes), shapes in shaped
    ]


def _variables(
    findings: Findings, backtest: pd.DataFrame, shared: dict[str, Any]
) -> list[dict[str, Any]]:
    """For each variable, what the page shows when it is chosen: its tables and its charts."""
    series, panels = time_charts.of_variables(findings), []
    edges = page_tables.edges_by_variable(findings.result)
    for name in findings.result.variables:
        charts = {"series": series.get(name), "run": free_runs.backtest_run(findings, name)}
        tables = render(
            "series_variable.html",
            **shared,
            name=name,
            edges=edges[name],
            backtest=page_tables.excerpt(backtest[backtest["variable"] == name]),
            alarms=answer_tables.alarms(findings, name),
        )
        figures = {key: over_time.figure(chart) for key, chart in charts.items() if chart}
        panels.append({"tables": tables, "charts": figures})
    return panels
