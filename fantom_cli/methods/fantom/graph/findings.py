"""What the fit found besides the edges, as a table and in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from fantom_cli.core.method import Table
from fantom_cli.core.series import Series
from fantom_cli.data.reading.columns import listing
from fantom_cli.methods.fantom.graph.batches import Node
from fantom_cli.methods.fantom.graph.edges import Inferred
from fantom_cli.methods.fantom.model.readings import Artefact
from fantom_cli.methods.fantom.stats.fourier import waves
from fantom_cli.methods.fantom.stats.outliers import outlier_limits, without_outliers
from fantom_cli.methods.fantom.stats.regression import partialled

_LIKELY = 0.8  # the probability from which a finding is reported
_CLEAR_BURSTS = 0.1  # a smaller weight also comes of noise whose size follows a parent
_MOST_NAMED = 3  # of the cycles, of the delays and of the patterns
_PURE, _SHARED = 0.98, 0.25  # shares of a variable's variance that a cycle or a trend explains
_ROWS_PER_TERM = 10
_WORDS = {
    "memory": "a long memory",
    "trend": "a trend or drift",
    "hidden_driver": "an unrecorded driver",
    "shared_driver": "something unrecorded that moves many variables",
    "bursts": "bursts of variance",
    "sensor_noise": "sensor noise",
    "wild_readings": "outliers",
}


def findings(
    found: Inferred, series: Series, artefacts: Mapping[int, Artefact]
) -> tuple[Table, tuple[str, ...]]:
    """The table `background` and its notes. Links beyond `max_lag` become a warning."""
    _warn_of_late_links(found, series.names)
    table = _background_table(found, series, artefacts)
    patterns = islice(_shared_patterns(found, series.names), _MOST_NAMED)
    return dict(table.items()), (*_describe(table), *patterns)


def _shared_patterns(found: Inferred, names: Sequence[str]) -> Iterator[str]:
    """A note on each pure cycle or trend that other variables share without a link to it."""
    linked = np.max([beliefs.arrows for beliefs in found.beliefs], 0) > _LIKELY
    apart = ~(linked | linked.T | np.eye(len(names), dtype=bool))
    bank = found.searches.bank(tuple(range(len(found.beliefs))))
    values, time = bank.standard[:, bank.rows], bank.excerpt.time[bank.rows]
    one, trend = np.ones(len(time)), (time / (time.max() + 1)) ** np.c_[1:3]
    for kind, basis in {"trend": trend, "cycle": waves(bank.offer.cycles, time)}.items():
        if not 0 < _ROWS_PER_TERM * len(basis) <= len(time):
            continue
        left, named = partialled(values, np.vstack([one, basis])), set()
        for variable in np.argsort(left.var(1)).tolist():
            if variable in named or left[variable].var() >= (1 - _PURE) * values[variable].var():
                continue
            design = [one, pattern := values[variable] - left[variable]]
            if kind == "cycle":
                design.append(np.gradient(pattern))  # with which it fits any phase
            rest = partialled(values, np.array(design)).var(1)
            sharers = np.flatnonzero((rest < (1 - _SHARED) * values.var(1)) & apart[variable])
            named.update(sharers.tolist())
            if len(sharers) and variable not in found.searches.task.inputs:
                yield (
                    f"{names[variable]} is a pure {kind}, and shares it with "
                    f"{listing([names[v] for v in sharers.tolist()])}. The data cannot tell "
                    "whether it acts on them. To find out, step it at uneven times."
                )


def _background_table(
    found: Inferred, series: Series, artefacts: Mapping[int, Artefact]
) -> pd.DataFrame:
    """A line for each regime, variable and thing found. `rows` is its length, where it has one."""
    searches, lines = found.searches, set()
    calm = without_outliers(series, outlier_limits(series.bridged(series.n_rows).values))
    is_outlier = (np.abs(calm.values - series.values) > 0)[searches.excerpt.time]
    for regime, beliefs in enumerate(found.beliefs):
        flags = {
            "hidden_driver": (beliefs.hidden - np.eye(series.n_variables)).max(0) > _LIKELY,
            "shared_driver": beliefs.flaws[0] > _LIKELY,
            "sensor_noise": beliefs.flaws[1] > _LIKELY,
            "wild_readings": is_outlier[searches.rows[regime]].any(0),
        }
        for v, node in enumerate(searches.nodes[regime]):
            if node.is_live and v not in searches.task.inputs:
                parts = _of_node(found, node, artefacts.get(v, Artefact()))
                lines |= {(regime, v, *part) for part in parts}
                lines |= {(regime, v, kind, None) for kind, holds in flags.items() if holds[v]}
    ordered = sorted(lines, key=lambda line: (*line[:3], line[3] or 0))
    types = {"regime": "int64", "variable": str, "kind": str, "rows": float}
    table = pd.DataFrame(ordered, columns=list(types))
    return table.assign(variable=[series.names[v] for v in table["variable"]]).astype(types)


def _of_node(found: Inferred, node: Node, artefact: Artefact) -> Iterator[tuple[str, float | None]]:
    """The kind and the length of each part of its mechanism that is no edge."""
    (bank, variable), (trend, cycles) = node, found.background(node)
    memory = bank.reach[found.is_clear(node) & (bank.sources == variable)].max(initial=0)
    if memory >= found.graphs.kinds.shape[1]:
        yield "memory", memory
    if artefact.span or trend:
        yield "trend", round(2 * (artefact.span or bank.n_rows / trend))
    for frequency in (*cycles, *artefact.frequencies):
        yield "cycle", float(f"{1 / frequency:.3g}")
    if found.statistics[bank].forms[variable, 2] > _CLEAR_BURSTS:
        yield "bursts", None


def _describe(table: pd.DataFrame) -> Iterator[str]:
    """One sentence on the table, or none if it is empty."""
    periods = table[table["kind"] == "cycle"].groupby("rows")["variable"].unique()
    commonest = sorted(periods.items(), key=lambda item: (-len(item[1]), -item[0]))
    parts = [f"a cycle of {rows:g} rows in {_who(who)}" for rows, who in commonest[:_MOST_NAMED]]
    if len(commonest) > _MOST_NAMED:
        parts.append(f"{len(commonest) - _MOST_NAMED} more of other lengths")
    for kind, words in _WORDS.items():
        if len(who := table.loc[table["kind"] == kind, "variable"].unique()):
            parts.append(f"{words} in {_who(who)}")
    if parts:
        yield f"Modelled as background, not as causes: {'; '.join(parts)}."


def _who(variables: Sequence[str]) -> str:
    return variables[0] if len(variables) == 1 else f"{len(variables)} variables"


def _warn_of_late_links(found: Inferred, names: Sequence[str]) -> None:
    """Names the likely links that act mainly at a delay that `max_lag` does not list."""
    max_lag, late = found.graphs.kinds.shape[1] - 1, {}
    for arrows, _, lags, *_ in found.beliefs:
        is_late = (arrows > _LIKELY) & (lags.argmax(0) > max_lag) & ~np.eye(len(names), dtype=bool)
        for cause, effect in np.argwhere(is_late).tolist():
            late[cause, effect, lags[:, cause, effect].argmax()] = arrows[cause, effect]
    if named := sorted(late, key=lambda link: -late[link])[:_MOST_NAMED]:
        listed = ", ".join(f"'{names[e]}' follows '{names[c]}' at lag {lag}" for c, e, lag in named)
        more = f", and {len(late) - len(named)} more" if len(late) > len(named) else ""
        found.searches.task.monitor.warn(
            f"Links act later than max_lag={max_lag}: {listed}{more}. They were fitted but are not "
            f"listed. Try max_lag={max(lag for _, _, lag in late)} or max_lag=auto."
        )
