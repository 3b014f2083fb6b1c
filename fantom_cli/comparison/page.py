"""A sweep's table in words and figures, for Markdown and LaTeX."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from fantom_cli.comparison.markup import Bold, Document, Grid, Section
from fantom_cli.comparison.rows import Row, gather, is_of_the_fit
from fantom_cli.comparison.scores import OF_THE_PARTITION, Estimate, by_run, difference, mean_of
from fantom_cli.comparison.table import SweepTable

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


def document(table: SweepTable, picture: str, notes: tuple[str, ...] = ()) -> Document:
    legend = LEGEND.format("cases (each a mean over its seeds)" if table.by_case else "seeds")
    sections = [Section("Scores", (legend, *notes, *_notes(table)), (_scores(table),), None)]
    if ranked := [metric for metric in table.shown if table.ranks[metric]]:
        sections.append(Section("Mean ranks", (RANKING,), (_ranks(table, ranked),), None))
    if table.references and table.shown:
        sections.append(_differences(table))
    if table.has_plot:
        against = f" against {table.plotted}" * bool(table.plotted)
        sections.append(Section(f"Plot{against}", (), (), picture))
    if table.by_case:
        sections.append(
            Section("By case", (LEGEND.format("seeds"),), (_scores(table.by_case),), None)
        )
    return Document("Sweep table", (), tuple(sections))


def _scores(table: SweepTable) -> Grid:
    lines = tuple(
        (
            *(row.settings[key] for key in table.axes),
            row.runs_text(),
            *(_score_text(table, row, metric) for metric in table.shown),
        )
        for row in table.rows
    )
    return Grid("", (*table.axes, "runs", *table.shown), lines, len(table.axes))


def _ranks(table: SweepTable, metrics: list[str]) -> Grid:
    lines = tuple(
        (
            *(row.settings[key] for key in table.axes),
            *(f"{table.ranks[m][row]:.2f}" if row in table.ranks[m] else "n/a" for m in metrics),
        )
        for row in table.rows
    )
    return Grid("", (*table.axes, *metrics), lines, len(table.axes))


def _digits(table: SweepTable, metric: str) -> int:
    """Three decimals for a share, fewer for large numbers, and more for tiny ones."""
    largest = max(abs(t.metrics.get(metric, 0)) for row in table.rows for t in row.trials.values())
    if 0 < largest < 1e-3:
        return 1 - math.floor(math.log10(largest))
    return 1 if largest >= 100 else 2 if largest >= 10 else 3


def _score_text(table: SweepTable, row: Row, metric: str) -> str:
    found, digits = mean_of(row, metric), _digits(table, metric)
    if found is None:
        given = metric in OF_THE_PARTITION and any(trial.given for trial in row.trials.values())
        return "" if not row.n_finished else "given" if given else "n/a"
    count = len(by_run(row, metric))
    text = _estimate_text(found, f"z.{digits}f") + f" (n={count})" * (count != row.n_finished)
    return Bold(text) if row in table.best[metric] else text


def _estimate_text(found: Estimate, form: str) -> str:
    ends = " to ".join(format(end, form) for end in found.interval or ())
    return format(found.mean, form) + f" ({ends})" * bool(ends)


def _differences(table: SweepTable) -> Section:
    of_fit = list(filter(is_of_the_fit, table.axes))
    names = {row: other.label(of_fit) for row, other in table.references.items()}
    one = len(set(names.values())) == 1
    lines, tests = [], []
    for row, other in table.references.items():
        found = [difference(row, other, metric) for metric in table.shown]
        pairs = max((each.count for each in found if each), default=0)
        line = [*(row.settings[key] for key in table.axes), *[names[row]] * (not one), str(pairs)]
        chances = (each and each.p_value for each in found)
        tests.append((*line, *("n/a" if p is None else f"{p:.2g}" for p in chances)))
        for metric, each in zip(table.shown, found, strict=True):
            text = _estimate_text(each, f"+z.{_digits(table, metric)}f") if each else "n/a"
            line.append(text + f" (n={each.count})" if each and each.count != pairs else text)
        lines.append(tuple(line))
    labels = (*table.axes, *["minus"] * (not one))
    grid = Grid("", (*labels, "pairs", *table.shown), tuple(lines), len(labels))
    heading = f"Differences from {next(iter(names.values()))}" if one else "Paired differences"
    return Section(
        heading, (PAIRING,), (grid, replace(grid, heading="p-values", lines=tuple(tests))), None
    )


def _notes(table: SweepTable) -> Iterator[str]:
    first = table.rows[0]
    others = [key for key in first.settings if key not in table.axes]
    shared = [k for k in others if all(row.settings[k] == first.settings[k] for row in table.rows)]
    if text := first.label(shared):
        yield f"In every run: {text}"
    places = [key for key in table.axes if not is_of_the_fit(key)] + ["method"]
    own = [key for key in others if key not in shared]
    yield from dict.fromkeys(
        f"{row.label(places)}: {row.label(own)}" for row in table.rows if row.label(own)
    )
    for row in table.rows:
        trials, label = row.trials.values(), row.label(table.axes)
        ends = Counter((t.status, t.reason) for t in trials if t.status != "finished")
        for (status, reason), count in ends.items():
            yield f"{label}, {count} {status.replace('_', ' ')}: {reason}"
        if len({str(t.record.get("code")) for t in trials if t.record and t.metrics}) > 1:
            yield f"{label}: its seeds were fitted by different code."
    yield from _rows_and_lags(table)
    if table.tuning:
        yield _tuning_note(table)
    if table.superseded:
        yield f"Left out for a later run with the same settings and seed: {table.superseded}."


def _rows_and_lags(table: SweepTable) -> Iterator[str]:
    """Methods get the same prepared columns, but not all look as far back, or can fit gaps."""
    told = {}
    for row in table.rows:
        records = [t.record for t in row.trials.values() if t.record.get("max_lag") is not None]
        if records:
            lags = _span(str(lag) for lag in sorted(own["max_lag"] for own in records))
            shares = sorted(own["rows_given"] for own in records if "rows_given" in own)
            rows = f", and could use {_span(f'{share:.0%}' for share in shares)} of the rows"
            told[row] = f"looked back {lags} row(s){rows * bool(shares)}"
    if len({(row.data, text) for row, text in told.items()}) > len({row.data for row in told}):
        yield from (f"{row.label(table.axes)} {text}." for row, text in told.items())


def _span(rising: Iterable[str]) -> str:
    texts = [*rising]
    return " to ".join(dict.fromkeys(texts[:1] + texts[-1:]))


def _tuning_note(table: SweepTable) -> str:
    trials = [trial.in_suite() for trial in table.tuning]
    held = dict.fromkeys(t.case or f"seed {t.seed}" for t in trials)
    counts = Counter(row.settings.get("method", "the method") for row in gather(trials))
    tried = ", ".join(f"{method} {count}" for method, count in counts.items())
    return (
        f"Settings were chosen by {trials[0].objective or 'the objective'} on {', '.join(held)}, "
        f"which these figures leave out. Distinct settings tried: {tried}. Any other method has "
        "its defaults."
    )
