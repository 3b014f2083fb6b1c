"""The page of a run."""

from typing import Any

import numpy as np

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.result import Result
from fantom_cli.report import free_runs, links, page_tables, splits
from fantom_cli.report.backtest_table import backtest_table
from fantom_cli.report.charts import graph, over_time
from fantom_cli.report.findings import LANES_OF_MANY, Findings
from fantom_cli.report.html import packed_json, render, scripts
from fantom_cli.report.link_shapes import link_shapes
from fantom_cli.report.traces import Timeline, departure
from fantom_cli.report.trust import trust_sentence, verdicts

_DOTS_OF_ALL, _DOTS = 30_000, (30, 400)  # of all links together; the least and the most of one


def render_page(result: Result, dataset: Dataset | None) -> str:
    """One offline page. Without the data set it lacks the readings and the truth's edges."""
    if result.has_waves:
        from fantom_cli.report.waves import render_wave_page  # late, as matplotlib is slow to load

        return render_wave_page(result, dataset)
    findings = Findings.of(result, dataset)
    views = links.views(findings)
    drawn = _charts(findings, views)
    judged, grid = verdicts(findings), findings.preparation.grid
    return render(
        "series.html",
        title="Regimes and causal graphs" if findings.graphs else "Regimes",
        run=result.run,
        metrics=result.metrics,
        variables=result.variables,
        findings=findings,
        views=views,
        firm=links.FIRM if links.scores_are_probabilities(result) else None,
        scripts=scripts(),
        drawn=packed_json(drawn),
        charts=drawn["charts"].keys(),
        most_lanes=LANES_OF_MANY,
        step=grid.text() if grid and grid.dated else None,
        trust=trust_sentence(judged),
        backtest=backtest_table(result, judged),
        sensitivity=page_tables.sensitivity(findings),
        bins=over_time.timeline_bins(findings.lanes),
        regimes=page_tables.regimes(findings),
        segments=page_tables.segments(result),
        background=page_tables.background(result),
        origins=page_tables.origins(result),
        impacts=page_tables.impacts(findings),
        alarms=page_tables.alarms(result),
        changes=page_tables.changes(findings),
        mistakes=page_tables.mistakes(findings),
        mechanisms=page_tables.mechanisms(result),
        counts=page_tables.regime_counts(result),
        strips=splits.strips(result),
        clarity=splits.clarity(result),
        confidence=page_tables.confidence(findings),
        residuals=page_tables.residuals(result),
    )


def _charts(findings: Findings, views: list[links.View]) -> dict[str, Any]:
    """What the page's script reads."""
    result = findings.result
    timeline = Timeline(findings.lanes, findings.labels, findings.true_labels)
    charts = {"timeline": over_time.timeline_chart(timeline)}
    if "surprise" in result.regimes:
        charts["surprise"] = over_time.surprise_chart(findings)
    elif found := departure(result, findings.series):
        charts["evidence"] = over_time.departure_chart(found)
    charts |= {name: over_time.run_chart(run) for name, run in free_runs.of(findings).items()}
    wanted = []
    for view in views:
        compared = [regime for regime in (view.against, view.regime) if regime is not None]
        wanted += [(link, compared) for link in view.drawn]
        if view.variables:
            charts[f"graph-{view.regime}"] = graph.graph_chart(view, findings.inputs)
        if view.is_cropped:
            charts[f"matrix-{view.regime}"] = graph.matrix_chart(view, result.variables)
    n_dots = int(np.clip(_DOTS_OF_ALL / (1 + sum(len(own) for _, own in wanted)), *_DOTS))
    shapes = iter(link_shapes(findings, wanted, n_dots))
    panels = {
        view.regime: [graph.link_panel(link, next(shapes)) for link in view.drawn] for view in views
    }
    return {"charts": charts, "links": panels, "empty": graph.link_layouts()}
