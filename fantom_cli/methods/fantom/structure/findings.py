"""What the fit found besides the edges, as a table and in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.method import Table, Task
from fantom_cli.data.reading.columns import listing
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.model.readings import Artefact
from fantom_cli.methods.fantom.structure.patterns import shared_patterns
from fantom_cli.methods.fantom.structure.refinement import Refined

_CLEAR = 5.0  # log-odds of a term that is worth a word
_CLEAR_SLOPE = 4.0  # standard errors
_CLEAR_BURSTS = 0.1  # less is what a linear look makes of noise that follows a parent
_MOST_CYCLES, _MOST_DELAYS, _MOST_PATTERNS = 3, 3, 3  # that are named
_WORDS = {
    "memory": "a long memory",
    "trend": "a trend or drift",
    "hidden_driver": "an unrecorded driver",
    "bursts": "bursts of variance",
    "sensor_noise": "sensor noise",
    "wild_readings": "wild readings",
}


def findings(
    refined: Refined, names: tuple[str, ...], task: Task, artefacts: Mapping[int, Artefact]
) -> tuple[Table, tuple[str, ...]]:
    """The table `background` and its notes. Links beyond `max_lag` become a warning."""
    for warning in _late_warnings(refined, names):
        task.monitor.warn(warning)
    table = _background_table(refined, names, artefacts, task.inputs)
    return table, (*_describe(table), *_doubts(refined, names, task.inputs))


def _doubts(refined: Refined, names: tuple[str, ...], inputs: tuple[int, ...]) -> Iterator[str]:
    """What the data cannot tell."""
    if refined.is_confounded:
        yield (
            "The variables' noises swell together, as when something unrecorded drives them all. "
            "So weak links are left out, and only an arrow from a stepped input can be firm."
        )
    linked = refined.graphs.kinds.any((0, 1))
    patterns = shared_patterns(refined.survey, np.logical_or(linked, np.transpose(linked)))
    for kind, variable, sharers in [p for p in patterns if p.variable not in inputs][
        :_MOST_PATTERNS
    ]:
        yield (
            f"{names[variable]} is a pure {kind}, and shares it with "
            f"{listing([names[own] for own in sharers])}. The data cannot tell whether it acts "
            "on them. To find out, step it at uneven times."
        )


def _background_table(
    refined: Refined,
    names: tuple[str, ...],
    artefacts: Mapping[int, Artefact],
    inputs: tuple[int, ...],
) -> Table:
    """A line for each regime, variable and thing found. `rows` is its length, where it has one."""
    lines = {
        (regime, variable, kind, rows)
        for node in refined.odds
        for variable, kind, rows in _found(refined, node, artefacts.get(node.variable, Artefact()))
        for regime in node.regimes
        if variable not in inputs  # whatever moves it is the user's to know
    }
    ordered = sorted(lines, key=lambda line: (*line[:3], line[3] or 0))
    table = pd.DataFrame(ordered, columns=["regime", "variable", "kind", "rows"])
    table["variable"] = [names[variable] for variable in table["variable"]]
    types = {"regime": "int64", "variable": str, "kind": str, "rows": float}
    return dict(table.astype(types).items())


def _found(refined: Refined, node: Node, artefact: Artefact) -> Iterator[tuple[int, str, Any]]:
    background, variable = node.fitter.background, node.variable
    odds, strengths = refined.odds[node], refined.strengths[node]
    own = [
        parent.lag
        for parent, size in strengths.items()
        if parent.cause == variable and not parent.noise
        if abs(size.slope) > _CLEAR_SLOPE * size.error
    ]
    if max(own, default=0) >= refined.graphs.kinds.shape[1]:
        yield variable, "memory", max(own)
    if artefact.span:
        yield variable, "trend", round(2 * artefact.span)
    elif background.trend:
        yield variable, "trend", round(2 * len(node.fitter.sample.rows) / background.trend)
    for frequency in (*background.cycles, *artefact.frequencies):
        yield variable, "cycle", float(f"{1 / frequency:.3g}")
    if len(node.fitter.drivers):
        yield variable, "hidden_driver", None
    if refined.is_confounded:
        yield variable, "shared_driver", None
    if background.bursts and node.burst_size() > _CLEAR_BURSTS:
        yield variable, "bursts", None
    excerpt = node.fitter.sample.excerpt
    if refined.survey.wild[variable, excerpt.rows_of(node.regimes)].any():
        yield variable, "wild_readings", None
    for parent in node.parents:
        # Where a cause's latest news count for less than its past, they are partly its sensor's.
        value = strengths.get(parent._replace(noise=False))
        is_clear = parent.noise and parent.lag and odds[parent] > _CLEAR
        if is_clear and value and value.slope * strengths[parent].slope < 0:
            yield parent.cause, "sensor_noise", None


def _describe(background: Table) -> tuple[str, ...]:
    """One sentence on the table, or none if it is empty."""
    table = pd.DataFrame(background)
    periods = table[table["kind"] == "cycle"].groupby("rows")["variable"].unique()
    commonest = sorted(periods.items(), key=lambda item: (-len(item[1]), -item[0]))
    parts = [f"a cycle of {rows:g} rows in {_who(own)}" for rows, own in commonest[:_MOST_CYCLES]]
    if len(commonest) > _MOST_CYCLES:
        parts.append(f"{len(commonest) - _MOST_CYCLES} more of other lengths")
    for kind, words in _WORDS.items():
        if len(own := table.loc[table["kind"] == kind, "variable"].unique()):
            parts.append(f"{words} in {_who(own)}")
    return (f"Modelled as background, not as causes: {'; '.join(parts)}.",) if parts else ()


def _who(variables: Any) -> str:
    return variables[0] if len(variables) == 1 else f"{len(variables)} variables"


def _late_warnings(refined: Refined, names: tuple[str, ...]) -> list[str]:
    """On the links that were fitted, but act mainly at a delay that `max_lag` does not list."""
    max_lag, late = refined.graphs.kinds.shape[1] - 1, {}
    for node, odds in refined.odds.items():
        links = [p for p in node.parents if p.cause != node.variable and not p.noise]
        for cause in {parent.cause for parent in links}:
            clearest = max((p for p in links if p.cause == cause), key=odds.__getitem__)
            if clearest.lag > max_lag and odds[clearest] > _CLEAR:
                late[cause, node.variable, clearest.lag] = odds[clearest]
    if not late:
        return []
    named = sorted(late, key=lambda link: -late[link])[:_MOST_DELAYS]
    listed = ", ".join(f"'{names[e]}' follows '{names[c]}' at lag {lag}" for c, e, lag in named)
    more = f", and {len(late) - len(named)} more" if len(late) > len(named) else ""
    return [
        f"Links act later than max_lag={max_lag}: {listed}{more}. They were fitted but are not "
        f"listed. Try max_lag={max(lag for _, _, lag in late)} or max_lag=auto."
    ]
