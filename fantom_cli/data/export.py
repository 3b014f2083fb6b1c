"""Writes a data set and its truth as a case that `dataset=folder` reads."""

from pathlib import Path

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset, TrueEdge
from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.folder import RECORDING


def export(dataset: Dataset, folder: Path) -> None:
    """Refuses to replace a file that has other content."""
    series, truth = dataset.as_written or dataset.data, dataset.truth
    if not isinstance(series, Series):
        raise InputError("export writes time series, but these data are waves of subjects.")
    frame = pd.DataFrame(series.values, columns=series.names)
    if series.breaks:
        frame.insert(0, RECORDING, np.searchsorted(sorted(series.breaks), frame.index, "right"))
    tables = {"series.csv": frame}
    if truth.edges is not None:
        edges = pd.DataFrame(truth.edges, columns=TrueEdge._fields)
        tables["edges.csv"] = edges.astype({"regime": "Int64", "lag": "Int64"})
    if truth.regimes is not None:
        regimes = pd.DataFrame({"row": frame.index, "regime": truth.regimes})
        tables["regimes.csv"] = regimes[truth.regimes >= 0]
    files = {folder / name: table.to_csv(index=False).encode() for name, table in tables.items()}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists with other content: export to another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
