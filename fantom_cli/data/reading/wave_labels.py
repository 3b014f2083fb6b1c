"""Which wave a row or a column belongs to, and in which order the waves come."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading.clock.stamps import parse_stamps, stamp_kind
from fantom_cli.data.reading.columns import listing

MAX_WAVES = 50

_NUMBERED = re.compile(r"(\D*?)((?:(?<!\w)-)?\d+(?:\.\d+)?)(\D*)")
_WORD = r"(?:wave|visit|week|month|year|time|period|[wvt])"
_EXPLICIT = r"(?P<column>.+)@(?P<wave>[^@]+)"
_SEPARATED = (
    rf"(?P<column>.+?)[ _.-](?:{_WORD}[ _.-]?)?(?P<wave>\d+)",
    rf"{_WORD}[ _.-]?(?P<wave>\d+)[ _.-](?P<column>.+)",
)
_JOINED = r"(?P<column>.*\D)(?P<wave>\d+)"


def tidy_label(label: object) -> str:
    """One spelling for 1, 01 and 1.0."""
    text = str(label).strip().replace("@", " ")
    return f"{float(text):.15g}" if re.fullmatch(r"-?\d+(\.\d+)?", text) else text


def order_waves(labels: Iterable[str], wanted: Sequence[object] | None) -> list[str]:
    """The distinct labels from first to last, whatever their letter case; or the `wanted` ones."""
    spellings = {label.casefold(): label for label in sorted(set(labels), reverse=True)}
    found = sorted(spellings.values())
    if wanted is not None:
        keys = [tidy_label(label).casefold() for label in wanted]
        if len(set(keys)) < len(keys) or not set(keys) <= set(spellings):
            raise InputError(f"dataset.wave_order must list each once, from: {listing(found)}.")
        found = [spellings[key] for key in keys]
    if not 2 <= len(found) <= MAX_WAVES:
        raise InputError(
            f"Between 2 and {MAX_WAVES} waves are needed, but there are {len(found):,}: "
            f"{listing(found, 8)}."
        )
    return found if wanted is not None else _in_evident_order(found)


def _in_evident_order(labels: list[str]) -> list[str]:
    parts = [match for label in labels if (match := _NUMBERED.fullmatch(label.casefold()))]
    dates = parse_stamps(column := pd.Series(labels), np.zeros(len(labels), dtype=int))
    if len(parts) == len(labels) and len({(part[1], part[3]) for part in parts}) == 1:
        places = [float(part[2]) for part in parts]
    elif stamp_kind(column) == "date" and not (
        dates.warnings or dates.values.hasnans or dates.fault
    ):
        places = dates.values.tolist()
    else:
        raise InputError(
            f"The order of the waves {listing(labels)} is not evident: "
            "list them from first to last in dataset.wave_order."
        )
    return [label for _, label in sorted(zip(places, labels, strict=True))]


def split_names(names: Sequence[str], known: Sequence[object] | None) -> dict[str, tuple[str, str]]:
    """(column, wave) for those names of a wide table that carry a wave.

    Without an @, a wave counts only if a column recurs in it: `phq_9` alone starts no wave 9.
    """
    if explicit := _matches(_EXPLICIT, names):
        return explicit
    labels = "|".join(re.escape(str(label)) for label in known or ())
    named = [rf"(?P<column>.+?)[ _.-](?P<wave>{labels})"] if labels else []
    for pattern in (*_SEPARATED, *named, _JOINED):
        parts = _matches(pattern, names)
        counts = Counter(column.casefold() for column, _ in parts.values())
        waves = {wave for column, wave in parts.values() if counts[column.casefold()] > 1}
        n_recurring = sum(count > 1 for count in counts.values())
        # X1, X2 and X3 are three variables far more often than one variable at three waves.
        if n_recurring >= (2 if pattern == _JOINED else 1):
            return {name: part for name, part in parts.items() if part[1] in waves}
    raise InputError(
        "The table's waves are not evident: for one row a visit, set dataset.id_column and "
        "dataset.wave_column; for one row a subject, name the columns like bp@1 and bp@2, "
        "or list each wave's columns in dataset.waves."
    )


def _matches(pattern: str, names: Sequence[str]) -> dict[str, tuple[str, str]]:
    found = ((name, re.fullmatch(pattern, name.strip(), re.IGNORECASE)) for name in names)
    return {name: (match["column"], tidy_label(match["wave"])) for name, match in found if match}
