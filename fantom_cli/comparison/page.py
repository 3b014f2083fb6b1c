"""A sweep's table in words and figures, for Markdown and LaTeX."""

import math
from collections import Counter
from collections.abc import Iterator

from fantom_cli.comparison.markup import Bold, Document, Grid, Section
from fantom_cli.comparison.rows import Row, is_of_the_fit
from fantom_cli.comparison.scores import OF_THE_PARTITION, difference, mean_of
from fantom_cli.comparison.table import SweepTable

LEGEND = (
    "A cell is the mean ± the sample deviation over the seeds that finished. Bold is the best mean "
    "among the rows on the same data."
)
PAIRING = (
    "A cell is the row's score minus the other's on the same data and seed: the mean, with its 95% "
    "interval by Student's t. The intervals are not corrected for their number."
)


def document(table: SweepTable, picture: str, notes: tuple[str, ...] = ()) -> Document:
    sections = [Section("Scores", (LEGEND, *notes, *_notes(table)), (_scores(table),), None)]
    if table.references and table.shown:
        sections.append(_differences(table))
    if table.plotted:
        sections.append(Section(f"Against {table.plotted}", (), (), picture))
    return Document("Sweep table", (), tuple(sections))


def _scores(table: SweepTable) -> Grid:
    lines = tuple(
        (
            *(row.settings[key] for key in table.axes),
            _runs_text(row),
            *(_score_text(table, row, metric) for metric in table.shown),
        )
        for row in table.rows
    )
    return Grid("", (*table.axes, "runs", *table.shown), lines, len(table.axes))


def _runs_text(row: Row) -> str:
    gaps = ", ".join(f"{count} {state}" for state, count in row.gaps.items())
    return f"{row.n_finished} of {len(row.trials)} ({gaps})" if gaps else str(row.n_finished)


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
    numbers = (number for number in (found.mean, found.deviation) if number is not None)
    text = " ± ".join(f"{number:z.{digits}f}" for number in numbers)
    text += f" (n={found.count})" * (found.count != row.n_finished)
    return Bold(text) if row in table.best[metric] else text


def _differences(table: SweepTable) -> Section:
    of_fit = list(filter(is_of_the_fit, table.axes))
    names = {row: other.label(of_fit) for row, other in table.references.items()}
    one = len(set(names.values())) == 1
    lines = []
    for row, other in table.references.items():
        found = [difference(row, other, metric) for metric in table.shown]
        pairs = max((each.count for each in found if each), default=0)
        line = [*(row.settings[key] for key in table.axes), *[names[row]] * (not one), str(pairs)]
        for metric, each in zip(table.shown, found, strict=True):
            form = f"+z.{_digits(table, metric)}f"
            text = format(each.mean, form) if each else "n/a"
            if each and each.interval:
                text += f" ({each.interval[0]:{form}} to {each.interval[1]:{form}})"
            line.append(text + f" (n={each.count})" if each and each.count != pairs else text)
        lines.append(tuple(line))
    labels = (*table.axes, *["minus"] * (not one))
    grid = Grid("", (*labels, "pairs", *table.shown), tuple(lines), len(labels))
    heading = f"Differences from {next(iter(names.values()))}" if one else "Paired differences"
    return Section(heading, (PAIRING,), (grid,), None)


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
    if table.superseded:
        yield f"Left out for a later run with the same settings and seed: {table.superseded}."
