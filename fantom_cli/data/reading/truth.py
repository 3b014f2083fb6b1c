"""True regimes and edges, from a label column or from a folder of CSV files."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset, TrueEdge, Truth
from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.cells import as_text, parse_numbers
from fantom_cli.data.reading.columns import find_column, listing
from fantom_cli.data.reading.table import read_table

TRUTH_FILES = ("edges.csv", "regimes.csv")


def encode_labels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """(rows,) regimes from 0, with -1 for an empty cell, and the label behind each regime."""
    numbers, is_text = parse_numbers(column)
    if is_text.any():
        text = as_text(column).str.lower()
        codes, distinct = pd.factorize(text.mask(text.isin(["", "nan", "na", "n/a"])))
        names = list(distinct)
    else:
        codes, distinct = pd.factorize(numbers, sort=True)
        names = [f"{number:.15g}" for number in distinct]
    if not 0 < len(names) <= limits.MAX_LABELS:
        raise InputError(
            f"{column.name!r} has {len(names):,} different values, and a column of regime labels "
            f"needs 1 to {limits.MAX_LABELS}."
        )
    return codes, names


def with_truth(dataset: Dataset, folder: Path, label_names: list[str] | None = None) -> Dataset:
    """Adds what `folder` holds. `label_names` are those of the regimes that `dataset` has."""
    data, regimes, edges, warnings = dataset.data, dataset.truth.regimes, None, dataset.warnings
    files = TRUTH_FILES if isinstance(data, Series) else ("edges.csv",)
    if not (found := [name for name in files if (folder / name).is_file()]):
        raise InputError(f"dataset.truth: {folder} is not a folder with {' or '.join(files)}.")
    if isinstance(data, Series) and "regimes.csv" in found:
        if regimes is not None:
            raise InputError(
                "Both dataset.label_column and regimes.csv in dataset.truth give the true regimes: "
                "exclude the column instead."
            )
        regimes, label_names = _read_regimes(folder / "regimes.csv", data)
    if "edges.csv" in found:
        listed, known = _read_edges(folder / "edges.csv", label_names), set(data.names)
        if not isinstance(data, Series):  # bp stands for bp@1, bp@2 and so on
            known |= {name.rpartition("@")[0] for name in data.names}
        edges = tuple(edge for edge in listed if {edge.cause, edge.effect} <= known)
        if absent := sorted({name for e in listed for name in (e.cause, e.effect)} - known):
            if not edges:
                raise InputError(
                    f"edges.csv names {listing(absent)}, which are not variables here."
                )
            warnings += (f"True edges of {listing(absent)} are not scored: no such variable.",)
    notes = (*dataset.notes, f"Truth, for scoring: {' and '.join(found)} in {folder}.")
    return replace(dataset, truth=Truth(edges, regimes), notes=notes, warnings=warnings)


def _read_regimes(path: Path, series: Series) -> tuple[np.ndarray, list[str]]:
    table = read_table(path).rename(columns=str.lower)
    codes, names = encode_labels(table[find_column(list(table), "regime", path.name)])
    if "row" not in table and len(table) != series.n_rows:
        raise InputError(f"{path.name} has {len(table):,} rows, and the data {series.n_rows:,}.")
    rows = parse_numbers(table["row"])[0] if "row" in table else pd.Series(range(len(table)))
    if not rows.isin(range(series.n_rows)).all() or rows.duplicated().any():
        raise InputError(f"{path.name} must list rows from 0 to {series.n_rows - 1}, each once.")
    regimes = np.full(series.n_rows, -1)
    regimes[rows.to_numpy(dtype=int)] = codes
    return regimes if series.source_rows is None else regimes[series.source_rows], names


def _read_edges(path: Path, label_names: list[str] | None) -> list[TrueEdge]:
    """`label_names` turns the file's regimes into numbers. All cells are read as text."""
    try:
        table = pd.read_csv(path, sep=None, engine="python", dtype=str, na_filter=False)
    except (ValueError, OSError, csv.Error) as error:
        raise InputError(f"{path.name} cannot be read: {error}.") from None
    table = table.rename(columns=lambda name: name.strip("\ufeff ").lower()).apply(as_text)
    if not {"cause", "effect"} <= set(table):
        raise InputError(
            f"{path.name} needs the columns cause and effect; regime and lag may join."
        )
    table = table[table["cause"] != ""].reindex(columns=TrueEdge._fields, fill_value="")
    return [
        TrueEdge(_regime_number(regime, label_names), cause, effect, _whole_number(lag, "lag"))
        for regime, cause, effect, lag in table.itertuples(index=False)
    ]


def _whole_number(cell: str, column: str) -> int | None:
    if not cell:
        return None
    if not cell.removesuffix(".0").isdecimal():
        raise InputError(f"edges.csv has the {column} {cell!r}, which is no whole number from 0.")
    return int(float(cell))


def _regime_number(cell: str, label_names: list[str] | None) -> int | None:
    if not cell or label_names is None:
        return _whole_number(cell, "regime")
    label = cell.lower().removesuffix(".0")
    if label not in label_names:
        raise InputError(f"edges.csv has the regime {cell!r}, not one of: {listing(label_names)}.")
    return label_names.index(label)
