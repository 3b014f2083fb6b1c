"""What the backtest allows: for each variable, how far ahead a what-if is answered."""

from collections import defaultdict
from typing import Any, NamedTuple

from fantom_cli.methods.fantom.model.trust import Failure
from fantom_cli.report.clock import Clock
from fantom_cli.report.findings import Findings
from fantom_cli.report.words import listed

_MOST_NAMES, _MOST_LIMITS = 8, 3  # in the one sentence
_IN_ROWS = Clock()
_FEW = 3  # variables, which are named even if all passed


class Verdict(NamedTuple):
    """Of a variable that is no input."""

    variable: str
    lines: dict[int, Any]  # of `backtest.csv`, by horizon; none if there were too few rows
    failure: Failure | None
    through: list[str]  # the variables that failed, and that carry a push on to this one

    @property
    def is_limited(self) -> bool:
        return bool(self.failure or self.through)


def verdicts(findings: Findings) -> list[Verdict]:
    """In the variables' order. There are none without a backtest."""
    table = findings.result.tables.get("backtest")
    if table is None or (model := findings.model) is None:
        return []
    from fantom_cli.methods.fantom.model.system import related  # late, as PyTorch is slow to load

    failed, through = findings.failures, defaultdict[str, set[str]](set)
    for mechanisms in map(model.regime, range(len(model.places))):
        # A what-if never passes through its own cause, nor so through one that has no causes.
        for variable in (v for v, mechanism in mechanisms.items() if mechanism.causes):
            if (name := model.names[variable]) in failed:
                for reached in related(mechanisms.values(), [variable], upstream=False):
                    through[model.names[reached]].add(name)
    lines: dict[str, dict[int, Any]] = defaultdict(dict)
    for line in table.itertuples():
        lines[line.variable][line.horizon] = line
    return [
        Verdict(name, lines[name], failed.get(name), sorted(through[name] - {name}))
        for name in model.names
        if name not in findings.inputs
    ]


def trust_sentence(found: list[Verdict], clock: Clock = _IN_ROWS) -> str:
    """The verdicts in one sentence, which is empty without any."""
    passed = [verdict for verdict in found if verdict.lines and not verdict.failure]
    clauses = []
    if clear := [verdict for verdict in passed if not verdict.through]:
        ahead = clock.span(min(max(verdict.lines) for verdict in clear))
        who = "every variable" if len(clear) == len(found) > _FEW else _names(clear)
        clauses.append(f"what-ifs about {who} can be trusted {ahead} ahead, as far as tested")
    if limits := _limits(found, clock):
        clauses.append(f"a what-if that reaches or passes through {limits}")
    if behind := [verdict for verdict in passed if verdict.through]:
        clauses.append(f"{_names(behind)} passed, but can be reached along such a path")
    if untested := [verdict for verdict in found if not verdict.lines]:
        clauses.append(f"there were too few rows to test {_names(untested)}")
    return f"By the backtest, {'; '.join(clauses)}." if clauses else ""


def _limits(found: list[Verdict], clock: Clock) -> str:
    """The variables that failed, grouped by the rows ahead for which they can still be trusted."""
    by_limit = defaultdict(list)
    for verdict in found:
        if verdict.failure:
            by_limit[verdict.failure.trusted].append(verdict)
    limits, parts = sorted(by_limit), []
    for rows in limits[:_MOST_LIMITS]:
        beyond = f" beyond {clock.span(rows)}" if rows else ""
        parts.append(f"{_names(by_limit[rows])} is refused{beyond}")
    if others := [verdict for rows in limits[_MOST_LIMITS:] for verdict in by_limit[rows]]:
        parts.append(f"{_names(others)} is refused further ahead")
    return ", and through ".join(parts)


def _names(found: list[Verdict]) -> str:
    return listed([verdict.variable for verdict in found], _MOST_NAMES)
