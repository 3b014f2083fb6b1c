"""Tables with one row for each time and name, turned into one column for each name."""

import math
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.cells import as_text, first_row, parse_numbers
from fantom_cli.data.reading.clock.candidates import Clock
from fantom_cli.data.reading.clock.spellings import DAY
from fantom_cli.data.reading.clock.stamps import stamp_kind
from fantom_cli.data.reading.clock.steps import is_counter, is_even, steps_within, usual_step

SAMPLE_ROWS = 5_000
MIN_READINGS = 5  # a name, on average; a column with fewer holds remarks or measurements
MOST_KEYS = 4  # of the columns that might hold the names, the first few are tried
TYPO_SHARE = 0.1  # a spelling that is this much rarer than another of its name is a typo
FLAG_LEVELS = 5  # a quality flag beside a column called `value` has no more
_NAMES = re.compile(
    r"(?i)_?(?:(?:sensor|tag|variable|metric|channel|signal|parameter|series|field|entity|item)"
    r"[ _]?(?:name|id|no)?|name|key|topic|id)"
)
_VALUES = re.compile(r"(?i)_?(?:value|val|state|reading|wert|valeur|valor)")


class LongForm(NamedTuple):
    keys: tuple[str, ...]  # the columns that name a row's variable
    values: tuple[str, ...]  # the columns that hold its readings
    clock: Clock
    names: pd.Series  # (rows,) each row's variable


# It takes the columns to pass over and each row's group.
ClockFinder = Callable[[Collection[str], np.ndarray], Clock | None]


def named_long_form(
    frame: pd.DataFrame, keys: tuple[str, ...], recordings: np.ndarray, find_clock: ClockFinder
) -> LongForm:
    """`frame` holds the columns that have no other role."""
    names = _names(frame, keys)
    if (empty := names == "").any():
        raise InputError(f"The name column {keys[0]!r} is empty in data row {first_row(empty)}.")
    codes, distinct = pd.factorize(names)
    if not (clock := find_clock(keys, recordings * len(distinct) + codes)):
        raise InputError("dataset.name_column needs time stamps: name them in dataset.time_column.")
    others = frame.drop(columns=[*keys, *clock.names, *clock.others], errors="ignore")
    if not (values := _value_columns(others, clock.groups)):
        raise InputError(f"No column of numbers varies beside the names in {keys[0]!r}.")
    return LongForm(keys, values, clock, names)


def recognise_long_form(
    frame: pd.DataFrame, recordings: np.ndarray, find_clock: ClockFinder
) -> LongForm | None:
    """One column of values, whose names take turns over the same stretch of time."""
    sample = _sample(frame)
    fractional = [name for name in sample.select_dtypes("float") if (sample[name] % 1 > 0).any()]
    if sum(sample[name].nunique() > len(sample) / MIN_READINGS for name in fractional) > 2:
        return None  # more than a time and a value
    for keys in _possible_keys(frame):
        with suppress(InputError):  # a fault of the time is told when the table is read as it is
            form = named_long_form(frame, keys, recordings, find_clock)
            if len(form.values) == 1 and _take_turns(form, frame[form.values[0]], recordings):
                return form
    return None


def _sample(frame: pd.DataFrame) -> pd.DataFrame:
    """The stride is odd, so that two names that alternate are both met."""
    return frame.iloc[:: math.ceil(len(frame) / SAMPLE_ROWS) | 1]


def _possible_keys(frame: pd.DataFrame) -> list[tuple[str, ...]]:
    """Each column of few labels, then all together. Numbers count under a name like `sensor`."""
    sample, most = _sample(frame), min(limits.MAX_VARIABLES, len(frame) / MIN_READINGS)
    labels = [
        name
        for name, dtype in frame.dtypes.items()
        if dtype.kind == "O" or (dtype.kind in "iu" and _NAMES.fullmatch(name))
        if 1 < as_text(sample[name]).nunique() <= most and not stamp_kind(frame[name])
    ]
    words = [name for name in labels if parse_numbers(sample[name])[1].any()]
    ranked = sorted(words, key=lambda name: not _NAMES.fullmatch(name))
    ranked += [name for name in labels if name not in words and _NAMES.fullmatch(name)]
    singly: list[tuple[str, ...]] = [(name,) for name in ranked[:MOST_KEYS]]
    return [*singly, tuple(words[:MOST_KEYS])] if len(words) > 1 else singly


def _names(frame: pd.DataFrame, keys: tuple[str, ...]) -> pd.Series:
    """A rare spelling in another letter case is a typo, while T and t may be two sensors."""
    first, *more = (as_text(frame[key]) for key in keys)
    names = first.str.cat(more, sep=" ") if more else first
    counts = names.value_counts()
    alike = counts.groupby(counts.index.str.normalize("NFKC").str.casefold())
    typos = alike.transform("idxmax")[counts < TYPO_SHARE * alike.transform("max")]
    return names.replace(typos.to_dict())


def _value_columns(frame: pd.DataFrame, groups: np.ndarray) -> tuple[str, ...]:
    """Numbers that are neither a row's number nor a fixed property of its sensor."""
    levels: dict[str, int] = {}
    for name, cells in _sample(frame).items():
        numbers, is_text = parse_numbers(cells)
        if not _VALUES.fullmatch(name):  # only a column called `value` may hold states in words
            cells = numbers if numbers.count() > is_text.sum() else numbers[:0]
        varies = (cells.groupby(groups[cells.index]).nunique() > 1).any()
        is_whole = frame[name].dtype.kind in "iu"
        if varies and not (is_whole and is_counter(frame[name].to_numpy(float), 0 * groups)):
            levels[name] = numbers.nunique()
    if any(map(_VALUES.fullmatch, levels)):
        return tuple(n for n in levels if _VALUES.fullmatch(n) or levels[n] > FLAG_LEVELS)
    return tuple(levels)


def _take_turns(form: LongForm, values: pd.Series, recordings: np.ndarray) -> bool:
    """Whether the names are sensors, and not states or weekdays along a single series."""
    ticks, groups = form.clock.ticks, form.clock.groups
    by_name, pooled = (steps_within(ticks, by, sort=True) for by in (groups, recordings))
    if not len(by_name) or (by_name == 0).mean() > 0.1:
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
    levels_differ = numbers.groupby(groups).std().median() < numbers.std() / 3
    return not is_even(pooled) or bool(levels_differ and usual_step(pooled) < DAY)


def pivot(
    names: pd.Series, time: np.ndarray, recordings: np.ndarray, values: dict[str, pd.Series]
) -> tuple[pd.DataFrame, np.ndarray]:
    """The wide table in time order, and for each of its rows a row of the long one.

    An entry without a reading becomes `unavailable`, so that it differs from no entry.
    """
    column, distinct = pd.factorize(names)
    keys = pd.DataFrame({"recording": recordings, "time": time})
    # A stamp that a name repeats gets a row of its own, so that no reading is lost.
    keys["repeat"] = keys.groupby(["recording", "time", column]).cumcount()
    row = keys.groupby(list(keys)).ngroup().to_numpy()
    limits.require_size(int(row.max()) + 1, len(distinct) * len(values))
    parts = {}
    for value, cells in values.items():
        numbers, is_text = parse_numbers(cells)
        for place, rows in pd.Series(row).groupby(column):
            entries = numbers[rows.index]
            if is_text[rows.index].sum() > entries.count():
                entries = cells[rows.index]
            if entries.hasnans:
                entries = entries.astype(object).fillna("unavailable")
            name = f"{distinct[place]} {value}" if len(values) > 1 else distinct[place]
            parts[name] = entries.set_axis(rows).reindex(range(row.max() + 1))
    return pd.DataFrame(parts), np.unique(row, return_index=True)[1]
