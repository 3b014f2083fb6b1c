"""The page of a run."""

from matplotlib.figure import Figure

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.result import Result
from fantom_cli.report import page_tables, splits
from fantom_cli.report.figures import build_figures, needs_matrix
from fantom_cli.report.findings import Findings
from fantom_cli.report.html import inline_svg, render
from fantom_cli.report.waves import render_wave_page


def render_page(
    result: Result, dataset: Dataset | None, figures: dict[str, Figure] | None = None
) -> str:
    """One offline page. Without the data set it lacks the traces and the truth's graphs.

    `figures` are those that `save_figures` returned, to save building them again.
    """
    if result.has_waves:
        return render_wave_page(result, dataset)
    findings = Findings.of(result, dataset)
    figures = figures or build_figures(findings)
    return render(
        "series.html",
        title="Regimes and causal graphs" if findings.graphs else "Regimes",
        run=result.run,
        metrics=result.metrics,
        variables=result.variables,
        findings=findings,
        as_matrix=needs_matrix(findings),
        figures={name: inline_svg(figure) for name, figure in figures.items()},
        regimes=page_tables.regimes(findings),
        segments=page_tables.segments(result),
        background=page_tables.background(result),
        origins=page_tables.origins(result),
        alarms=page_tables.alarms(result),
        changes=page_tables.changes(findings),
        mechanisms=page_tables.mechanisms(result),
        counts=page_tables.regime_counts(result),
        strips=splits.strips(result),
        clarity=splits.clarity(result),
        confidence=page_tables.confidence(findings),
        residuals=page_tables.residuals(result),
    )
