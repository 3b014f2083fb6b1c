"""The page of a run."""

from collections.abc import Mapping
from typing import Any

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.result import Result
from fantom_cli.report import links, monitoring, regime_counts, tables
from fantom_cli.report.charts import for_plotly, graph, over_time
from fantom_cli.report.charts.marks import Chart
from fantom_cli.report.clock import first_date
from fantom_cli.report.findings import LANES_OF_MANY, MAX_PAIRS, MAX_REGIMES, Findings
from fantom_cli.report.html import macros, packed_json, render, scripts
from fantom_cli.report.link_shapes import link_shapes
from fantom_cli.report.trust import trust_sentence, verdicts


def render_page(result: Result, dataset: Dataset | None) -> str:
    """One offline page. Without the data set it lacks the readings and the truth's edges."""
    if result.has_waves:
        from fantom_cli.report.waves import render_wave_page  # late, as matplotlib is slow to load

        return render_wave_page(result)
    findings = Findings.of(result, dataset)
    views, judged = links.views(findings), verdicts(findings)
    is_monitored = "unfamiliar" in result.regimes
    context: dict[str, Any] = {
        "result": result,
        "run": result.run,
        "findings": findings,
        "clock": findings.clock,
        "moment": findings.moment,
        "firm": links.FIRM if links.scores_are_probabilities(result) else None,
        "views": views,
        "verdicts": judged,
        "edges": tables.edges(result),
        "background": tables.background(result),
        "alarms": tables.records(monitoring.alarms(findings)) if is_monitored else None,
        "most": {"lanes": LANES_OF_MANY, "pairs": MAX_PAIRS, "regimes": MAX_REGIMES},
        "shock_rows": monitoring.SHOCK_ROWS,
    }
    charts = over_time.charts_of(findings)
    for regime, view in views.items():
        if view.variables:
            charts[f"graph-{regime}"] = graph.layers(view, findings.inputs)
        if view.is_cropped:
            charts[f"matrix-{regime}"] = graph.matrix(view, result.variables)
    drawn = {"charts": _figures(charts), "links": _links(findings, views, context)}
    drawn["variables"] = _variables(findings, context)
    sensitivity = result.tables.get("sensitivity") if findings.model else None
    return render(
        "series.html",
        **context,
        scripts=scripts(has_charts=True),
        drawn=packed_json(drawn),
        charts=charts,
        is_thinned=findings.series.n_rows > over_time.most_points(findings),
        first_date=first_date(findings.series.time),
        trust=trust_sentence(judged, findings.clock),
        switches=list(tables.switches(findings)),
        health=monitoring.health_index(findings) if is_monitored else None,
        health_window=monitoring.health_window(findings.series.n_rows),
        sensitivity=[] if sensitivity is None else tables.records(sensitivity),
        regimes=tables.regimes(findings),
        segments=tables.segments(result),
        mechanisms=tables.mechanisms(result),
        counts=tables.records(regime_counts.counts_table(result)),
        near_counts=regime_counts.near_counts(result),
        near_misses={regime: tables.near_misses(findings, regime) for regime in sorted(views)},
        residuals=tables.residuals(result),
    )


def _figures(charts: Mapping[str, Chart | None]) -> Any:
    return {name: for_plotly.figure(chart) for name, chart in charts.items() if chart}


def _links(
    findings: Findings, views: dict[int, links.View], context: dict[str, Any]
) -> list[dict[str, Any]]:
    """What the page shows of each drawn link of each regime, when it is chosen."""
    describe = macros("series_parts.html", context).link_facts
    return [
        {
            "name": link.name,
            "regime": regime,
            "ends": link[:2],
            "facts": describe(link),
            "is_fitted": any(shape.curve is not None for shape in shapes.values()),
            "charts": _figures(graph.link_charts(link, shapes, findings.clock)),
        }
        for regime, link, shapes in link_shapes(findings, views)
    ]


def _variables(findings: Findings, context: dict[str, Any]) -> list[dict[str, Any]]:
    """What the page shows of each variable, when it is chosen."""
    describe = macros("series_parts.html", context).variable_tables
    series, edges = (
        dict(over_time.of_variables(findings)),
        tables.edges_by_variable(context["edges"]),
    )
    panels = []
    for name in findings.result.variables:
        charts = {"series": series.get(name), "run": over_time.backtest(findings, [name])}
        panels.append(
            {"name": name, "tables": describe(name, edges[name]), "charts": _figures(charts)}
        )
    return panels
