"""Labelled stretches of a recording: from TUSZ's label files, or from a user's table."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading.cells import as_text, parse_numbers
from fantom_cli.data.reading.table import load_table
from fantom_cli.data.reading.text import Spelling

BACKGROUND = "bckg"
SEIZURE = "seiz"
TUSZ_SUFFIXES = (".csv_bi", ".tse_bi", ".tse", ".csv")  # in order of preference
_TABLE_COLUMNS = {
    "start": ("start_s", "start", "start_time", "onset"),
    "stop": ("stop_s", "stop", "stop_time", "end", "end_s", "end_time"),
    "label": ("label", "description", "event"),
}


class Stretch(NamedTuple):
    """In seconds from the start of the file."""

    start: float
    stop: float
    label: str


def is_tusz_file(path: Path) -> bool:
    if path.suffix not in TUSZ_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix != ".csv" or b"channel,start_time,stop_time" in file.read(2000)


def tusz_file_beside(edf: Path) -> Path | None:
    return next(filter(is_tusz_file, map(edf.with_suffix, TUSZ_SUFFIXES)), None)


def read_tusz_file(path: Path) -> list[Stretch]:
    """The seizures, of any type and on any channel, merged where they overlap."""
    seizures: list[Stretch] = []
    for start, stop, label in sorted(_tusz_rows(path)):
        if label != SEIZURE and not label.endswith("sz"):
            continue
        if seizures and start <= seizures[-1].stop:
            start, stop = seizures[-1].start, max(stop, seizures.pop().stop)
        seizures.append(Stretch(start, stop, SEIZURE))
    return seizures


def seizure_types(edf: Path, start: float = 0, stop: float = float("inf")) -> list[str]:
    """The corpus's labels, such as absz, between those seconds. Only some label files have them."""
    files = filter(is_tusz_file, map(edf.with_suffix, (".tse", ".csv")))
    rows = (row for file in files for row in _tusz_rows(file) if row.label.endswith("sz"))
    return sorted({row.label for row in rows if row.start < stop and row.stop > start})


def _tusz_rows(path: Path) -> list[Stretch]:
    rows = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), start=1):
        if not line.strip() or line.startswith(("#", "version", "channel")):
            continue
        cells = line.split(",")[1:] if path.suffix.startswith(".csv") else line.split()
        try:
            rows.append(Stretch(float(cells[0]), float(cells[1]), cells[2].strip().lower()))
        except (ValueError, IndexError):
            raise InputError(f"Line {number} of {path.name} is no label: {line[:60]!r}.") from None
    return rows


def read_label_table(path: Path, files: Sequence[Path]) -> list[list[Stretch]]:
    """Each file's stretches. A file that the table does not name is background throughout."""
    table = load_table(path, Spelling(trusts_points=True)).frame.rename(columns=str.lower)
    if "duration" in table and (onset := {"onset", "start", "start_s"} & set(table)):
        table["stop"] = parse_numbers(table[min(onset)])[0] + parse_numbers(table["duration"])[0]
    found = [next((n for n in names if n in table), None) for names in _TABLE_COLUMNS.values()]
    if None in found or ("file" not in table and len(files) > 1):
        raise InputError(
            f"The header of {path.name} needs the columns file, start_s, stop_s and label: "
            "correct it, or set dataset.labels=none."
        )
    starts, stops = (parse_numbers(table[name])[0] for name in found[:2])
    labels = as_text(table[found[2]]).str.lower()
    wrong = ~(starts <= stops).to_numpy() | (labels == "").to_numpy(dtype=bool)
    if wrong.any():
        raise InputError(
            f"Data row {wrong.argmax() + 1} of {path.name} needs a start, a later stop and a label."
        )
    stretches = [Stretch(*row) for row in zip(starts, stops, labels, strict=True)]
    if "file" not in table:
        return [stretches]
    owners = [_stem(name) for name in as_text(table["file"])]
    return [
        [row for row, owner in zip(stretches, owners, strict=True) if owner == _stem(file.name)]
        for file in files
    ]


def _stem(name: str) -> str:
    return re.sub(r"^.*[/\\]|\.[eb]df$", "", name.lower())


def label_samples(
    seconds: Sequence[np.ndarray], stretches: Sequence[Sequence[Stretch]]
) -> tuple[np.ndarray, list[str]]:
    """(samples,) regimes over all clips, and their labels. Unlisted time is background."""
    names = [BACKGROUND, *sorted({row.label for row in chain(*stretches)} - {BACKGROUND})]
    codes = [np.zeros(len(times), dtype=int) for times in seconds]
    for clip, times, rows in zip(codes, seconds, stretches, strict=True):
        for start, stop, label in sorted(rows, key=lambda row: row.label != BACKGROUND):
            clip[slice(*np.searchsorted(times, [start, stop]))] = names.index(label)
    present, regimes = np.unique(np.concatenate(codes), return_inverse=True)
    return regimes, [names[code] for code in present]
