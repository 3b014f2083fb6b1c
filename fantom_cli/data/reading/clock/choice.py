"""Chooses a table's clock, and decides whether it is sure enough to sort the rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading.clock.candidates import (
    Clock,
    Kind,
    candidates_in_format,
    find_candidates,
)
from fantom_cli.data.reading.clock.stamps import parse_stamps
from fantom_cli.data.reading.clock.steps import is_even, usual_step
from fantom_cli.data.reading.columns import listing

EPOCH_SECONDS = 1e8  # a smaller count from 1970 would end before 1974


def choose_clock(
    frame: pd.DataFrame,
    groups: np.ndarray,
    name: str | None,
    day_first: bool | None,
    time_format: str | None,
) -> tuple[Clock | None, list[str]]:
    """The column `name`, or the one that advances in the file's order, or the only sure clock.

    Returns the clock and warnings. `groups` (rows,) numbers the recordings.
    """
    if name is not None:
        if time_format and frame[name].dtype.kind in "Mm":
            raise InputError(f"dataset.time_format is set, but {name!r} holds times already.")
        found = find_candidates(frame.drop(columns=name).select_dtypes("number"), groups, None)
        others = [other.names[0] for other in found if len(other.names) == 1 and _tells_time(other)]
        stamps = parse_stamps(frame[name], groups, day_first, time_format)
        return Clock((name,), Kind.NAMED, stamps, groups, sorts=True, others=tuple(others)), []
    if not time_format:
        return _recognise(find_candidates(frame, groups, day_first))
    if candidates := candidates_in_format(frame, groups, time_format):
        return _recognise(candidates)
    raise InputError(
        f"No column is written as dataset.time_format says, {time_format!r}: correct it, or name "
        "the column in dataset.time_column."
    )


def _recognise(candidates: list[Clock]) -> tuple[Clock | None, list[str]]:
    best = max(filter(_advances, candidates), key=_merit, default=None)
    sure = [clock for clock in candidates if _is_sure(clock)]
    if best and not any(_overrules(other, best) for other in sure):
        sorts = best.trend.back > 0 and best.even_once_sorted
        warnings = [
            f"The rows follow {best.names[0]!r}. By {other.names[0]!r} they would go in another "
            "order; dataset.time_column chooses between them."
            for other in sure
            if other.names != best.names
        ]
    elif sure:
        best, sorts, warnings = _only_one(sure), True, []
    else:
        return None, [doubt for clock in candidates if (doubt := _doubt(clock))]
    others = [
        name
        for other in candidates
        if set(other.names).isdisjoint(best.names)
        if _tells_time(other) or (other in sure and not other.is_plain_number)
        for name in other.names
    ]
    return replace(best, sorts=sorts, others=tuple(others)), warnings


def _advances(clock: Clock) -> bool:
    """A measurement under a name like `time` can rise on most steps, so it must rise on 95%."""
    trend = clock.trend
    if clock.kind != Kind.NAMED:
        return trend.advances
    may_rest = len(clock.names[0]) > 1  # a `t` that stands still and jumps is a measurement
    return trend.forward > 0.95 * (trend.forward + trend.back if may_rest else trend.total)


def _tells_time(clock: Clock) -> bool:
    """Counters are not judged here, but later by their values in the final order of rows."""
    if clock.kind >= Kind.TIME_OF_DAY:
        return clock.trend.advances or clock.trend.falls
    return clock.kind == Kind.NAMED and clock.has_time_name and _advances(clock)


def _merit(clock: Clock) -> tuple[int, ...]:
    """The reasons to prefer a clock, from the weightiest."""
    trend = clock.trend
    return (
        clock.kind != Kind.COUNTER,
        trend.forward > 0.9 * trend.total,
        trend.back == 0,
        clock.kind,
        clock.stamps.fault is None,
        trend.forward,
    )


def _is_sure(clock: Clock) -> bool:
    """Whether a column that does not advance is a clock all the same, in rows out of order."""
    trend = clock.trend
    if trend.advances or not trend.back:
        return False
    if clock.kind == Kind.NAMED and trend.falls:
        # Years, or days or seconds since an epoch, stay far from zero, and a countdown does not.
        earliest = clock.stamps.values.min()
        far_from_zero = earliest > max(1000, np.nanmax(clock.ticks)) and clock.has_time_name
        return earliest > EPOCH_SECONDS or (far_from_zero and clock.even_once_sorted)
    newest_first = clock.kind == Kind.DATE and not trend.forward
    return newest_first or clock.even_once_sorted


def _overrules(sure: Clock, advancing: Clock) -> bool:
    """Whether the `advancing` column only numbers rows that were put in another order."""
    renumbered = usual_step(advancing.increments) == 1 and sure.has_time_name
    plainer = advancing.is_plain_number and not sure.is_plain_number
    return plainer and (sure.trend.falls or renumbered)


def _only_one(sure: list[Clock]) -> Clock:
    """Columns that give the same order, as a start and an end do, count as one."""
    sure = [clock for clock in sure if not clock.is_plain_number] or sure
    best = max(sure, key=lambda clock: (clock.stamps.values.nunique(), clock.kind))
    order = np.lexsort((best.ticks, best.groups))
    same_group = np.diff(best.groups[order]) == 0
    if any((np.diff(other.ticks[order])[same_group] < 0).mean() > 0.01 for other in sure):
        raise InputError(
            f"The rows may follow any of {listing([repr(other.names[0]) for other in sure])}, "
            "which differ in order: set dataset.time_column to one of them, or to none."
        )
    return best


def _doubt(clock: Clock) -> str | None:
    """Says why a column was not taken as time. For one that is named like time, it is an error."""
    name = clock.names[0]
    if clock.kind == Kind.NAMED and clock.trend.falls and is_even(-clock.increments):
        problem = f"{name!r} falls evenly, so it counts down or the newest row comes first"
    elif clock.kind != Kind.NAMED and clock.trend.back:
        problem = f"{name!r} neither advances nor is evenly spaced once sorted"
    else:
        return None
    if clock.has_time_name and clock.kind != Kind.TIME_OF_DAY:
        advice = "set dataset.time_column to it to sort by it, or to none to keep the order"
        raise InputError(clock.stamps.fault or f"{problem}: {advice}.")
    return f"{problem}. It is not taken as time, unless dataset.time_column names it."
