"""What the fit found besides the edges, as a table and in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.method import Table
from fantom_cli.core.series import Series
from fantom_cli.data.reading.columns import listing
from fantom_cli.methods.fantom.graph.bank import PER_SOURCE, SPANS, Bank
from fantom_cli.methods.fantom.graph.edges import Inferred
from fantom_cli.methods.fantom.graph.patterns import shared_patterns
from fantom_cli.methods.fantom.model.readings import Artefact
from fantom_cli.methods.fantom.stats.outliers import outlier_limits, without_outliers

_LIKELY = 0.8  # the probability of what is worth a word
_CLEAR_BURSTS = 0.1  # less is what a linear look makes of noise that follows a parent
_MOST_CYCLES, _MOST_DELAYS, _MOST_PATTERNS = 3, 3, 3  # that are named
_WORDS = {
    "memory": "a long memory",
    "trend": "a trend or drift",
    "hidden_driver": "an unrecorded driver",
    "shared_driver": "something unrecorded that moves many variables",
    "bursts": "bursts of variance",
    "sensor_noise": "sensor noise",
    "wild_readings": "wild readings",
}


def findings(
    found: Inferred, series: Series, artefacts: Mapping[int, Artefact]
) -> tuple[Table, tuple[str, ...]]:
    """The table `background` and its notes. Links beyond `max_lag` become a warning."""
    for warning in _late_warnings(found, series.names):
        found.searches.task.monitor.warn(warning)
    table = _background_table(found, series, artefacts)
    return table, (*_describe(table), *_doubts(found, series.names))


def _doubts(found: Inferred, names: tuple[str, ...]) -> Iterator[str]:
    """What the data cannot tell."""
    linked = np.max([own.arrows for own in found.beliefs], 0) > _LIKELY
    inputs = found.searches.task.inputs
    bank = found.searches.bank((*range(len(found.beliefs)),))
    patterns = shared_patterns(bank, np.logical_or(linked, np.transpose(linked)))
    for kind, variable, sharers in [p for p in patterns if p.variable not in inputs][
        :_MOST_PATTERNS
    ]:
        yield (
            f"{names[variable]} is a pure {kind}, and shares it with "
            f"{listing([names[own] for own in sharers])}. The data cannot tell whether it acts "
            "on them. To find out, step it at uneven times."
        )


def _background_table(found: Inferred, series: Series, artefacts: Mapping[int, Artefact]) -> Table:
    """A line for each regime, variable and thing found. `rows` is its length, where it has one."""
    searches, names = found.searches, series.names
    tame = without_outliers(series, outlier_limits(series.bridged(series.n_rows).values))
    is_wild = (np.abs(tame.values - series.values) > 0)[searches.excerpt.time]
    lines = set()
    for regime, nodes in enumerate(searches.nodes):
        beliefs = found.beliefs[regime]
        flags = {
            "hidden_driver": (beliefs.hidden - np.eye(len(names))).max(0) > _LIKELY,
            "shared_driver": beliefs.flaws[0] > _LIKELY,
            "sensor_noise": beliefs.flaws[1] > _LIKELY,
            "wild_readings": is_wild[searches.rows[regime]].any(0),
        }
        for bank, v in nodes:
            if (
                bank.live[v] and v not in searches.task.inputs
            ):  # what moves one is the user's to know
                own = [*_found(found, bank, v, artefacts.get(v, Artefact()))]
                own += [(kind, None) for kind, holds in flags.items() if holds[v]]
                lines |= {(regime, v, *line) for line in own}
    ordered = sorted(lines, key=lambda line: (*line[:3], line[3] or 0))
    table = pd.DataFrame(ordered, columns=["regime", "variable", "kind", "rows"])
    table["variable"] = [names[variable] for variable in table["variable"]]
    types = {"regime": "int64", "variable": str, "kind": str, "rows": float}
    return dict(table.astype(types).items())


def _found(
    found: Inferred, bank: Bank, variable: int, artefact: Artefact
) -> Iterator[tuple[str, Any]]:
    mechanisms, (trend, cycles) = found.mechanisms[bank], found.background(bank, variable)
    spans = bank.lags.copy()
    spans[: bank.n_near].reshape(-1, PER_SOURCE)[:, -len(SPANS) :] = SPANS
    is_clear = found.is_clear(bank, variable)
    if (longest := spans[is_clear & (bank.sources == variable)].max(initial=0)) >= len(
        found.graphs.kinds[0]
    ):
        yield "memory", longest
    if artefact.span or trend:
        yield "trend", round(2 * (artefact.span or bank.n_rows / trend))
    for frequency in (*cycles, *artefact.frequencies):
        yield "cycle", float(f"{1 / frequency:.3g}")
    if mechanisms.forms[variable, 2] > _CLEAR_BURSTS:
        yield "bursts", None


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


def _late_warnings(found: Inferred, names: tuple[str, ...]) -> list[str]:
    """On the likely links that act mainly at a delay that `max_lag` does not list."""
    max_lag, late = found.graphs.kinds.shape[1] - 1, {}
    for arrows, _, lags, *_ in found.beliefs:
        is_late = (arrows > _LIKELY) & (lags.argmax(0) > max_lag) & ~np.eye(len(names), dtype=bool)
        for cause, effect in np.argwhere(is_late).tolist():
            late[cause, effect, lags[:, cause, effect].argmax()] = arrows[cause, effect]
    if not late:
        return []
    named = sorted(late, key=lambda link: -late[link])[:_MOST_DELAYS]
    listed = ", ".join(f"'{names[e]}' follows '{names[c]}' at lag {lag}" for c, e, lag in named)
    more = f", and {len(late) - len(named)} more" if len(late) > len(named) else ""
    return [
        f"Links act later than max_lag={max_lag}: {listed}{more}. They were fitted but are not "
        f"listed. Try max_lag={max(lag for _, _, lag in late)} or max_lag=auto."
    ]
