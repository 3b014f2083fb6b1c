"""Tables with one row for each time and name, turned into one column for each name."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.cells import as_text, parse_numbers
from fantom_cli.data.reading.clock.candidates import is_counter
from fantom_cli.data.reading.clock.choice import Clock
from fantom_cli.data.reading.clock.dials import DAY
from fantom_cli.data.reading.clock.stamps import holds_clock_times, holds_dates
from fantom_cli.data.reading.clock.steps import as_ticks, is_even, steps_within, usual_step

SAMPLE_ROWS = 5_000
MIN_READINGS = 5  # a name, on average; a column with fewer holds remarks or measurements
MOST_KEYS = 4  # of the columns that might hold the names, the first few are tried
SLIP_SHARE = 0.1
FLAG_LEVELS = 5  # a quality flag beside a column called `value` has no more
_NAMES = re.compile(
    r"(?i)_?(?:(?:sensor|tag|variable|metric|channel|signal|parameter|series|field|entity|item)"
    r"[ _]?(?:name|id|no)?|name|key|topic|id)"
)
_VALUES = re.compile(r"(?i)_?(?:value|val|state|reading|wert|valeur|valor)")


@dataclass(frozen=True)
class LongForm:
    keys: tuple[str, ...]  # the columns that name a row's variable
    values: tuple[str, ...]
    clock: Clock
    names: pd.Series  # (rows,)


ClockFinder = Callable[[list[str], np.ndarray], Clock | None]  # (columns to pass over, groups)


def named_long_form(
    frame: pd.DataFrame, key: str, recordings: np.ndarray, find_clock: ClockFinder
) -> LongForm:
    """`frame` holds the columns that have no other role."""
    names = _names(frame, (key,))
    if (names == "").any():
        row = int((names == "").to_numpy(dtype=bool).argmax()) + 1
        raise InputError(f"The name column {key!r} is empty in data row {row}.")
    groups = _groups(names, recordings)
    if not (clock := find_clock([key], groups)):
        raise InputError("dataset.name_column needs time stamps: name them in dataset.time_column.")
    if not (values := _value_columns(frame, (key,), clock, groups)):
        raise InputError(f"No column of numbers varies beside the names in {key!r}.")
    return LongForm((key,), values, clock, names)


def recognise_long_form(
    frame: pd.DataFrame, recordings: np.ndarray, find_clock: ClockFinder
) -> LongForm | None:
    """One column of values, whose names take turns over the same stretch of time."""
    sample = frame.iloc[:: -(-len(frame) // SAMPLE_ROWS) | 1]
    fractional = [name for name in sample.select_dtypes("float") if (sample[name] % 1 > 0).any()]
    if sum(sample[name].nunique() > len(sample) / MIN_READINGS for name in fractional) > 2:
        return None  # more than a time and a value
    for keys in _possible_keys(frame, sample):
        names = _names(frame, keys)
        groups = _groups(names, recordings)
        try:
            clock = None if (names == "").any() else find_clock(list(keys), groups)
        except InputError:  # what is wrong with the time is said when the table is read as it is
            continue
        if clock and len(values := _value_columns(frame, keys, clock, groups)) == 1:
            form = LongForm(keys, values, clock, names)
            if _take_turns(form, frame[values[0]], recordings, groups):
                return form
    return None


def _possible_keys(frame: pd.DataFrame, sample: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    """Each column of few labels, then all together. Numbers count under a name like `sensor`."""
    labels = [
        name
        for name in frame
        if frame[name].dtype.kind == "O"
        or (frame[name].dtype.kind in "iu" and _NAMES.fullmatch(name))
        if as_text(sample[name]).nunique() <= min(limits.MAX_VARIABLES, len(frame) / MIN_READINGS)
        and not (holds_dates(frame[name]) or holds_clock_times(frame[name]))
        and as_text(sample[name]).nunique() > 1
    ]
    words = [name for name in labels if parse_numbers(sample[name])[1].any()]
    ranked = [*words, *(name for name in labels if name not in words and _NAMES.fullmatch(name))]
    ranked.sort(key=lambda name: (name not in words, not _NAMES.fullmatch(name)))
    yield from ((name,) for name in ranked[:MOST_KEYS])
    if len(words) > 1:
        yield tuple(words[:MOST_KEYS])


def _names(frame: pd.DataFrame, keys: tuple[str, ...]) -> pd.Series:
    first, *more = (as_text(frame[key]) for key in keys)
    names = first.str.cat(more, sep=" ") if more else first
    # A rare spelling is a slip, while T and t may be two sensors.
    counts, slips = names.value_counts(), {}
    usual: dict[str, object] = {}
    for name, count in counts.items():
        common = usual.setdefault(unicodedata.normalize("NFKC", str(name)).casefold(), name)
        if count < SLIP_SHARE * counts[common]:
            slips[name] = common
    return names.replace(slips) if slips else names


def _groups(names: pd.Series, recordings: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(names)
    return recordings * len(distinct) + codes


def _value_columns(
    frame: pd.DataFrame, keys: tuple[str, ...], clock: Clock, groups: np.ndarray
) -> tuple[str, ...]:
    """Numbers that are neither a row's number nor a fixed property of its sensor."""
    levels: dict[str, int] = {}
    for name in frame.columns.difference([*keys, *clock.names, *clock.echoes], sort=False):
        numbers, is_text = parse_numbers(frame[name].iloc[:: -(-len(frame) // SAMPLE_ROWS) | 1])
        cells = frame[name][numbers.index] if _VALUES.fullmatch(name) else numbers
        varies = cells.groupby(groups[numbers.index]).nunique().max() > 1
        if varies and (numbers.count() > is_text.sum() or _VALUES.fullmatch(name)):
            counts = frame[name].dtype.kind in "iu" and is_counter(frame[name], groups * 0)
            levels |= {} if counts else {name: numbers.nunique()}
    if any(map(_VALUES.fullmatch, levels)):
        return tuple(n for n in levels if _VALUES.fullmatch(n) or levels[n] > FLAG_LEVELS)
    return tuple(levels)


def _take_turns(
    form: LongForm, values: pd.Series, recordings: np.ndarray, groups: np.ndarray
) -> bool:
    """Whether the names are sensors, and not states or weekdays along a single series."""
    ticks = as_ticks(form.clock.stamps.values)
    own, pooled = (steps_within(ticks, by, sort=True) for by in (groups, recordings))
    if not len(own) or (own == 0).mean() > 0.1:
        return False
    if (pooled == 0).mean() > 0.2:
        return True
    # The stamps differ. Those of a single series would be even, or hold each name for a while.
    changes = int(np.count_nonzero(np.diff(groups[np.lexsort((ticks, recordings))])))
    if _NAMES.fullmatch(form.keys[0]):
        return changes > MIN_READINGS * len(np.unique(groups))
    in_blocks = int(np.count_nonzero(np.diff(groups))) < changes / MIN_READINGS
    if in_blocks or changes < len(ticks) / 3:
        return in_blocks
    # Sensors that are polled in turn are even too, but each has a level of its own.
    numbers = parse_numbers(values)[0]
    own_levels = numbers.groupby(groups).std().median() < numbers.std() / 3
    return not is_even(pooled) or bool(own_levels and usual_step(pooled) < DAY)


def pivot(
    form: LongForm, time: np.ndarray, recordings: np.ndarray, values: dict[str, pd.Series]
) -> tuple[pd.DataFrame, np.ndarray]:
    """The wide table in time order, and for each of its rows a row of the long one.

    An entry without a reading becomes `unavailable`, so that it differs from no entry.
    """
    column, names = pd.factorize(form.names)
    keys = pd.DataFrame({"recording": recordings, "time": time})
    # A stamp that a name repeats gets a row of its own, so that no reading is lost.
    keys["repeat"] = keys.groupby(["recording", "time", column]).cumcount()
    row = keys.groupby(list(keys)).ngroup().to_numpy()
    limits.require_size(int(row.max()) + 1, len(names) * len(values))
    parts = {}
    for value, cells in values.items():
        numbers, is_text = parse_numbers(cells)
        for place, own in pd.Series(row).groupby(column):
            entries, text = numbers[own.index], is_text[own.index]
            if text.sum() > entries.count():
                entries = cells[own.index]
            if entries.hasnans:
                entries = entries.astype(object).fillna("unavailable")
            name = f"{names[place]} {value}" if len(values) > 1 else names[place]
            parts[name] = entries.set_axis(own).reindex(range(row.max() + 1))
    return pd.DataFrame(parts), np.unique(row, return_index=True)[1]
