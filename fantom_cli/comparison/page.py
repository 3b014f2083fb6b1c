"""A sweep's table in words and figures, and its files."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fantom_cli.comparison.markup import Document, Grid, Section
from fantom_cli.comparison.scores import runs_text
from fantom_cli.comparison.table import SweepTable, is_of_the_fit
from fantom_cli.store.csv_text import plain, write_csv
from fantom_cli.store.record import replacing

TABLE = "sweep_table"
LEGEND = (
    "A cell is the mean over the {} that finished, with its 95% interval by Student's t. Bold is "
    "the best mean among the rows on the same data."
)
RANKING = "1 is best. Ties share their ranks, and a run without a result ranks last."
PAIRING = (
    "A cell is the row's score minus the other's on the same data and seed: the mean, with its 95% "
    "interval by Student's t, and below it the two-sided p-value of Wilcoxon's signed-rank test, "
    "which cannot fall under 0.05 with fewer than six pairs. Neither is corrected for their number."
)


def table_files(folder: Path, stem: str = TABLE) -> list[Path]:
    """The plot has a name of its own, since pdflatex writes the table's PDF."""
    plot = stem.replace("_table", "_plot")
    names = f"{stem}.md", f"{stem}.tex", f"{stem}.csv", f"{plot}.png", f"{plot}.pdf"
    return [folder / name for name in names]


def write_table(
    table: SweepTable, folder: Path, stem: str = TABLE, notes: Sequence[str] = ()
) -> list[Path]:
    """The files written, the Markdown first."""
    folder.mkdir(parents=True, exist_ok=True)
    markdown, latex, csv, png, pdf = files = table_files(folder, stem)
    document = Document("Sweep table", (), list(_sections(table, png.stem, notes)))
    document.write(markdown)
    document.write(latex)
    with replacing(csv) as draft:
        parts = [part.spreadsheet() for part in (table.by_case, table) if part]
        write_csv(plain(pd.concat(parts, ignore_index=True)), draft)
    if not table.has_plot:
        png.unlink(missing_ok=True)
        pdf.unlink(missing_ok=True)
        return files[:3]
    from fantom_cli.comparison.plot import save_plot, sweep_plot  # late, as matplotlib is slow

    save_plot(lambda: sweep_plot(table), png)
    return files


def _sections(table: SweepTable, picture: str, notes: Sequence[str]) -> Iterator[Section]:
    legend = LEGEND.format("cases (each a mean over its seeds)" if table.by_case else "seeds")
    yield Section("Scores", [_scores(table)], [legend, *notes, *_notes(table)])
    ranks = table.cells["rank"].unstack()[table.shown].dropna(axis=1, how="all")
    if not ranks.empty:
        texts = ranks.map("{:.2f}".format).mask(ranks.isna(), "n/a")
        yield Section("Mean ranks", [Grid(table.settings[table.axes], texts)], [RANKING])
    if table.references and table.shown:
        yield _differences(table)
    if table.has_plot:
        yield Section(f"Plot against {table.plotted}" if table.plotted else "Plot", picture=picture)
    if table.by_case:
        yield Section("By case", [_scores(table.by_case)], [LEGEND.format("seeds")])


def _scores(table: SweepTable) -> Grid:
    texts = table.runs.groupby("row")["status"].agg(runs_text).to_frame("runs")
    for metric in table.shown:
        cells, form = table.cells.xs(metric, level="metric"), _number_form(table, metric)
        texts[metric] = [_score_text(cell, form) for cell in cells.to_dict("records")]
    bold = table.cells["best"].unstack().reindex(columns=texts.columns, fill_value=False)
    return Grid(table.settings[table.axes], texts, bold=bold)


def _number_form(table: SweepTable, metric: str) -> str:
    """Three decimals for a share, fewer for large numbers, and more for tiny ones."""
    largest = max(abs(found.get(metric, 0)) for found in table.runs["metrics"])
    if 0 < largest < 1e-3:
        return f"z.{1 - math.floor(math.log10(largest))}f"
    return "z.1f" if largest >= 100 else "z.2f" if largest >= 10 else "z.3f"


def _score_text(cell: dict[str, Any], form: str) -> str:
    if not cell["runs"]:
        return "" if not cell["finished"] else "given" if cell["given"] else "n/a"
    return _mean_text(cell, form, cell["runs"], cell["finished"])


def _mean_text(cell: dict[str, Any], form: str, count: int, usual_count: int) -> str:
    text = f"{cell['mean']:{form}}" if count else "n/a"
    if cell["count"] > 1:
        text += f" ({cell['low']:{form}} to {cell['high']:{form}})"
    return text if count in (0, usual_count) else f"{text} (n={count})"


def _differences(table: SweepTable) -> Section:
    rows = list(table.references)
    labels, names = table.settings.loc[rows, table.axes], table.reference_labels()[rows]
    heading = f"Differences from {names.iloc[0]}"
    if names.nunique() > 1:
        heading, labels = "Paired differences", labels.assign(minus=names)
    pairs = table.differences["count"].unstack().loc[rows, table.shown].max(axis=1)
    means, tests = (pairs.astype(str).to_frame("pairs") for _ in range(2))
    for metric in table.shown:
        cells = table.differences.xs(metric, level="metric").loc[rows]
        form = "+" + _number_form(table, metric)
        records = cells.to_dict("index").items()
        means[metric] = [_mean_text(cell, form, cell["count"], pairs[row]) for row, cell in records]
        tests[metric] = ["n/a" if math.isnan(p) else f"{p:.2g}" for p in cells["p_value"]]
    return Section(heading, [Grid(labels, means), Grid(labels, tests, "p-values")], [PAIRING])


def _notes(table: SweepTable) -> Iterator[str]:
    others = table.settings.drop(columns=table.axes)
    shared = [key for key in others if others[key].nunique() == 1]
    if text := table.labels(shared)[0]:
        yield f"In every run: {text}"
    places = table.labels([*(key for key in table.axes if not is_of_the_fit(key)), "method"])
    settings = zip(places, table.labels(others.columns.drop(shared)), strict=True)
    yield from dict.fromkeys(f"{place}: {text}" for place, text in settings if text)
    for label, (_, runs) in zip(table.labels(), table.runs.groupby("row"), strict=True):
        is_finished = runs["status"] == "finished"
        endings = runs[~is_finished].groupby(["status", "reason"], sort=False).size()
        for (status, reason), count in endings.items():
            yield f"{label}, {count} {status.replace('_', ' ')}: {reason}"
        if len({str(record.get("code")) for record in runs["record"][is_finished] if record}) > 1:
            yield f"{label}: its seeds were fitted by different code."
    yield from _rows_and_lags(table)
    if table.tuning:
        yield _tuning_note(table)
    if table.superseded:
        yield f"Left out for a later run with the same settings and seed: {table.superseded}."


def _rows_and_lags(table: SweepTable) -> Iterator[str]:
    """Methods get the same prepared columns, but not all look as far back, or can fit gaps."""

    def span(values: Sequence[float], form: str) -> str:
        return " to ".join(dict.fromkeys(format(end, form) for end in (min(values), max(values))))

    told = {}
    for row, records in table.runs.groupby("row")["record"]:
        if records := [record for record in records if record.get("max_lag") is not None]:
            told[row] = f"looked back {span([record['max_lag'] for record in records], '')} row(s)"
            if shares := [record["rows_given"] for record in records if "rows_given" in record]:
                told[row] += f", and could use {span(shares, '.0%')} of the rows"
    if pd.Series(told).groupby(table.data).nunique().gt(1).any():
        labels = table.labels()
        yield from (f"{labels[row]} {text}." for row, text in told.items())


def _tuning_note(table: SweepTable) -> str:
    trials = [trial.in_suite() for trial in table.tuning]
    held = dict.fromkeys(trial.case or f"seed {trial.seed}" for trial in trials)
    distinct = {str(trial.settings): trial.settings for trial in trials}.values()
    counts = Counter(settings.get("method", "the method") for settings in distinct)
    tried = ", ".join(f"{method} {count}" for method, count in counts.items())
    return (
        f"Settings were chosen by {trials[0].objective or 'the objective'} on {', '.join(held)}, "
        f"which these figures leave out. Distinct settings tried: {tried}. Any other method has "
        "its defaults."
    )
