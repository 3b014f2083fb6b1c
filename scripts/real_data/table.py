"""The outcomes as a table."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd

from fantom_cli.comparison import markup
from real_data.questions import FALSE_LINKS
from real_data.runs import Outcome, Run

LEGEND = (
    "A cell is the mean over a source's cases, and 'all' the mean over the sources. Bold is the "
    "best. A run without a result has the worst score, and a dash is a question that the method "
    "cannot answer."
)


def scored(outcomes: Sequence[tuple[Run, Outcome]]) -> pd.DataFrame:
    """A line for each run and figure."""
    lines = []
    for run, outcome in outcomes:
        suite, source = run.case.parts[-3:-1]
        for place, figure in enumerate(run.question.figures):
            score = outcome["scores"][place] if "scores" in outcome else worst(run, figure)
            status = "outdated" if outcome.get("outdated") else outcome["status"].replace("_", " ")
            where = {"suite": suite, "source": source, "case": run.case.stem, "figure": figure}
            lines.append(where | {"method": run.entrant.name, "score": score, "status": status})
    return pd.DataFrame(lines)


def worst(run: Run, figure: str) -> float:
    if figure != FALSE_LINKS:
        return 0
    columns = len(pd.read_csv(run.data, nrows=1).columns)
    return columns * (columns - 1)


def cells(lines: pd.DataFrame, methods: Sequence[str], figure: str) -> Iterator[str]:
    means = lines.groupby(["method", "source"])["score"].mean().groupby("method").mean().round(1)
    statuses = {name: Counter(own["status"]) for name, own in lines.groupby("method")}
    means = means[[name for name in means.index if "not run" not in statuses[name]]]
    best = means.min() if figure == FALSE_LINKS else means.max()
    for name in methods:
        ends = statuses.get(name, Counter())
        gaps = ", ".join(f"{count} {end}" for end, count in ends.items() if end != "finished")
        if name not in means or ends.keys().isdisjoint({"finished", "outdated"}):
            yield gaps or "-"
            continue
        text = f"{means[name]:z.1f}" + f" ({gaps})" * bool(gaps)
        yield markup.Bold(text) if means[name] == best and len(means) > 1 else text


def document(outcomes: Sequence[tuple[Run, Outcome]]) -> markup.Document:
    """A row for each figure and source, and a column for each method."""
    lines, rows = scored(outcomes), []
    methods = list(dict.fromkeys(lines["method"]))
    for (suite, figure), own in lines.groupby(["suite", "figure"]):
        parts = list(own.groupby("source"))
        for source, part in [*parts, *[("all", own)] * (len(parts) > 1)]:
            count = len(part.drop_duplicates(["source", "case"]))
            rows.append((suite, figure, source, str(count), *cells(part, methods, figure)))
    grid = markup.Grid("", ("Suite", "Figure", "Source", "Cases", *methods), tuple(rows), 3)
    section = markup.Section("Scores", (LEGEND, *notes_on(outcomes)), (grid,), None)
    return markup.Document("Recordings with known answers", (), (section,))


def notes_on(outcomes: Sequence[tuple[Run, Outcome]]) -> Iterator[str]:
    seconds: Counter[str] = Counter()
    reasons: dict[tuple[str, str], list[str]] = {}
    for run, outcome in outcomes:
        seconds[run.entrant.name] += outcome.get("seconds", 0)
        if "reason" in outcome:
            ended = (run.entrant.name, outcome["status"].replace("_", " "))
            reasons.setdefault(ended, []).append(outcome["reason"])
    yield f"Seconds in all: {', '.join(f'{name} {total:,.0f}' for name, total in seconds.items())}."
    for (name, status), said in reasons.items():
        yield f"{name}, {len(said)} {status}, such as: {said[0]}"
