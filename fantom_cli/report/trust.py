"""What the backtest allows: for each variable, how far ahead a what-if is answered."""

from collections import defaultdict
from typing import NamedTuple

from fantom_cli.methods.fantom.model.trust import Failure
from fantom_cli.report.findings import Findings
from fantom_cli.report.words import counted, listed

_MOST_NAMES, _MOST_LIMITS = 8, 3  # in the one sentence
_FEW = 3  # variables, which are named even if all passed


class Verdict(NamedTuple):
    """Of a variable that is no input."""

    variable: str
    tested: int  # the longest run, in rows; 0 where there were too few rows for one
    failure: Failure | None
    through: list[str]  # the variables that failed, and that carry a push on to this one


def verdicts(findings: Findings) -> list[Verdict]:
    """In the variables' order. There are none without a backtest."""
    table = findings.result.tables.get("backtest")
    if table is None or (model := findings.model) is None:
        return []
    from fantom_cli.methods.fantom.model.system import related  # late, as PyTorch is slow to load

    failed, through = findings.failures, defaultdict[str, set[str]](set)
    for mechanisms in map(model.regime, range(len(model.places))):
        # A question never passes through its own cause, nor so through one that has no causes.
        for variable in (v for v, own in mechanisms.items() if own.causes):
            if (name := model.names[variable]) in failed:
                for reached in related(mechanisms.values(), [variable], upstream=False):
                    through[model.names[reached]].add(name)
    tested = table.groupby("variable")["horizon"].max()
    return [
        Verdict(name, int(tested.get(name, 0)), failed.get(name), sorted(through[name] - {name}))
        for name in model.names
        if name not in findings.inputs
    ]


def trust_sentence(found: list[Verdict]) -> str:
    """Empty without verdicts."""
    passed = [own for own in found if own.tested and not own.failure]
    clauses = []
    if clear := [own for own in passed if not own.through]:
        ahead = counted(min(own.tested for own in clear), "row")
        who = "every variable" if len(clear) == len(found) > _FEW else _names(clear)
        clauses.append(f"what-ifs about {who} can be trusted {ahead} ahead, as far as tested")
    if failed := [own for own in found if own.failure]:
        clauses.append(f"a what-if that reaches or passes through {_limits(failed)}")
    if behind := [own for own in passed if own.through]:
        clauses.append(f"{_names(behind)} passed, but can be reached along such a path")
    if untested := [own for own in found if not own.tested]:
        clauses.append(f"there were too few rows to test {_names(untested)}")
    return f"By the backtest, {'; '.join(clauses)}." if clauses else ""


def _limits(failed: list[Verdict]) -> str:
    by_limit = defaultdict(list)
    for own in failed:
        by_limit[own.failure.trusted if own.failure else 0].append(own)
    limits = sorted(by_limit)
    parts = [f"{_names(by_limit[rows])} is {refusal(rows)}" for rows in limits[:_MOST_LIMITS]]
    if others := [own for rows in limits[_MOST_LIMITS:] for own in by_limit[rows]]:
        parts.append(f"{_names(others)} is refused further ahead")
    return ", and through ".join(parts)


def refusal(trusted: int) -> str:
    return f"refused beyond {counted(trusted, 'row')}" if trusted else "refused"


def _names(found: list[Verdict]) -> str:
    return listed([own.variable for own in found], _MOST_NAMES)
