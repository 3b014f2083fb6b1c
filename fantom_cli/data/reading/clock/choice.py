"""Which column is a table's clock, and whether it is sure enough to put the rows in order."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading.clock.candidates import (
    SURE_TIME_NAME,
    Candidate,
    Kind,
    find_candidates,
)
from fantom_cli.data.reading.clock.stamps import Spelt, Stamps, parse_stamps
from fantom_cli.data.reading.clock.steps import is_even, usual_step
from fantom_cli.data.reading.columns import listing

EPOCH_SECONDS = 1e8  # a smaller count from 1970 would end before 1974


@dataclass(frozen=True)
class Clock:
    names: tuple[str, ...]
    stamps: Stamps
    sorts: bool  # whether it may change the order of the rows
    echoes: tuple[str, ...] = ()  # other columns that tell the time too


@dataclass(frozen=True)
class Choice:
    clock: Clock | None
    warnings: tuple[str, ...] = ()


def named_clock(frame: pd.DataFrame, name: str, groups: np.ndarray, spelt: Spelt) -> Choice:
    """The user's own choice, which is always sure. `frame` holds it and the other free columns."""
    if spelt.time_format and frame[name].dtype.kind in "Mm":
        raise InputError(f"dataset.time_format is set, but {name!r} holds times already.")
    others = find_candidates(frame.drop(columns=name).select_dtypes("number"), groups, Spelt())
    stamps = parse_stamps(frame[name], spelt, groups)
    return Choice(Clock((name,), stamps, True, _echoes([o for o in others if len(o.names) == 1])))


def recognise_clock(frame: pd.DataFrame, groups: np.ndarray, spelt: Spelt) -> Choice:
    """The column that advances in the file's own order; failing that, the only sure clock."""
    candidates = find_candidates(frame, groups, spelt)
    if spelt.time_format and not candidates:
        raise InputError(
            f"No column is written as dataset.time_format says, {spelt.time_format!r}: correct "
            "it, or name the column in dataset.time_column."
        )
    advancing = max(filter(_advances, candidates), key=_merit, default=None)
    sure = [candidate for candidate in candidates if _is_sure(candidate)]
    if advancing and not any(_overrules(other, advancing) for other in sure):
        chosen, sorts = advancing, advancing.trend.back > 0 and advancing.even_once_sorted
    elif sure:
        chosen, sorts = _sole(sure), True
    else:
        return Choice(None, tuple(filter(None, map(_doubt, candidates))))
    others = [other for other in candidates if not set(other.names) & set(chosen.names)]
    warnings = [
        f"The rows follow {chosen.names[0]!r}. By {other.names[0]!r} they would go in another "
        "order; dataset.time_column chooses between them."
        for other in sure
        if chosen is advancing and other.names != chosen.names
    ]
    echoes = _echoes(others, sure)
    return Choice(Clock(chosen.names, chosen.stamps, sorts, echoes), tuple(warnings))


def _advances(candidate: Candidate) -> bool:
    trend = candidate.trend
    if candidate.kind != Kind.NAMED:
        return trend.advances
    # A measurement can rise on most steps, or stand still and jump.
    may_rest = len(candidate.names[0]) > 1
    return trend.forward > 0.95 * (trend.forward + trend.back if may_rest else trend.total)


def _merit(candidate: Candidate) -> tuple[bool, bool, bool, Kind, bool, int]:
    trend = candidate.trend
    return (
        candidate.kind != Kind.COUNTER,
        trend.forward > 0.9 * trend.total,
        trend.back == 0,
        candidate.kind,
        candidate.stamps.fault is None,
        trend.forward,
    )


def _is_sure(candidate: Candidate) -> bool:
    """Whether a column that does not advance is a clock all the same, in rows out of order."""
    trend = candidate.trend
    if trend.advances or not trend.back:
        return False
    if candidate.kind == Kind.NAMED and trend.falls:
        return _is_dated_number(candidate)
    if candidate.kind == Kind.DATE and not trend.forward:
        return True  # nothing but a log, newest first, falls like this
    return candidate.even_once_sorted


def _is_dated_number(candidate: Candidate) -> bool:
    """Years, or days or seconds since some epoch. A countdown comes near zero instead."""
    earliest = candidate.stamps.values.min()
    if earliest > EPOCH_SECONDS:
        return True
    far_from_zero = earliest > max(1000, np.nanmax(candidate.ticks))
    return bool(far_from_zero and _has_time_name(candidate) and candidate.even_once_sorted)


def _has_time_name(candidate: Candidate) -> bool:
    return bool(SURE_TIME_NAME.fullmatch(candidate.names[0].strip()))


def _is_bare(candidate: Candidate) -> bool:
    """Numbers that may as well be a measurement or a row's number."""
    return candidate.kind <= Kind.NAMED and not _has_time_name(candidate)


def _overrules(sure: Candidate, advancing: Candidate) -> bool:
    """Rows are numbered, and given their age, after they have been put in another order."""
    renumbered = usual_step(advancing.steps) == 1 and _has_time_name(sure)
    return _is_bare(advancing) and not _is_bare(sure) and (sure.trend.falls or renumbered)


def _sole(sure: list[Candidate]) -> Candidate:
    """Columns that give the same order, as a start and an end do, count as one."""
    sure = [candidate for candidate in sure if not _is_bare(candidate)] or sure
    best = max(sure, key=lambda candidate: (candidate.stamps.values.nunique(), candidate.kind))
    order = np.lexsort((best.ticks, best.groups))
    same_group = np.diff(best.groups[order]) == 0
    if any((np.diff(other.ticks[order])[same_group] < 0).mean() > 0.01 for other in sure):
        raise InputError(
            f"The rows may follow any of {listing([repr(other.names[0]) for other in sure])}, "
            "which differ in order: set dataset.time_column to one of them, or to none."
        )
    return best


def _doubt(candidate: Candidate) -> str | None:
    """For a column that was passed over, in a table that is left without a clock."""
    name, trend = candidate.names[0], candidate.trend
    advice = "set dataset.time_column to it to sort by it, or to none to keep the order"
    if candidate.kind == Kind.NAMED:
        if not (trend.falls and is_even(-candidate.steps)):
            return None
        problem = "falls evenly, so it counts down or the newest row comes first"
    elif not trend.back:
        return None
    else:
        problem = "neither advances nor is evenly spaced once sorted"
    if _has_time_name(candidate) and candidate.kind != Kind.CLOCK:
        raise InputError(candidate.stamps.fault or f"{name!r} {problem}: {advice}.")
    return f"{name!r} {problem}. It is not taken as time, unless dataset.time_column names it."


def _echoes(others: list[Candidate], sure: list[Candidate] | None = None) -> tuple[str, ...]:
    """Counters are left to the reader, which knows them by their values in the final order."""
    return tuple(
        name
        for other in others
        if (other.kind >= Kind.CLOCK and (other.trend.advances or other.trend.falls))
        or (other.kind == Kind.NAMED and _has_time_name(other) and _advances(other))
        or (not _is_bare(other) and any(other is clock for clock in sure or ()))
        for name in other.names
    )
