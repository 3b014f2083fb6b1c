"""A data set as it was written, turned into the one that methods get."""

from dataclasses import replace

import numpy as np

from fantom_cli.core.dataset import Dataset, OnGrid
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.grid import source_rows
from fantom_cli.data.preparation.guess import describe
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.reading.codes import codes_warning
from fantom_cli.data.reading.columns import listing


def prepared(
    dataset: Dataset, preparation: Preparation, logged: np.ndarray, pivoted: bool = False
) -> Dataset:
    """Its rows stay those of the input, unless that was `pivoted` or resampled."""
    written, grid, labels = dataset.data, preparation.grid, dataset.truth.regimes
    assert isinstance(written, Series)
    cleaned = preparation.without_codes(written)
    gridded, places = preparation.on_grid(cleaned, logged)
    series = preparation.transformed(gridded)
    notes = [*dataset.notes, *describe(preparation)]
    warnings = [*dataset.warnings, *_missing_warnings(preparation, written, cleaned)]
    dataset = replace(dataset, preparation=preparation.arrays())
    if grid is None or places is None:
        dataset = replace(dataset, data=series, as_written=gridded)
    elif pivoted or grid.holds == "mean":
        truth = replace(
            dataset.truth, regimes=None if labels is None else labels[source_rows(places)]
        )
        dataset = replace(dataset, data=series, as_written=gridded, truth=truth)
    else:
        breaks = tuple(np.searchsorted(places, series.breaks).tolist())
        at_rows = replace(written, values=series.values[places], breaks=breaks)
        dataset = replace(dataset, data=at_rows, as_written=cleaned, grid=OnGrid(series, places))
    if grid and places is not None:
        how = {"row": "a row that was lost is empty", "mean": "each is a mean"}.get(
            grid.holds, "each holds the last readings"
        )
        notes.append(
            f"The {written.n_rows:,} rows are put on a grid of {series.n_rows:,}, one every "
            f"{grid.text()}: {how}, and results count the {'old' if dataset.grid else 'new'} rows. "
            "dataset.resample sets another step."
        )
        if series.breaks and not dataset.grid:
            warnings.append(
                f"The grid breaks at {len(series.breaks):,} gap(s) or restart(s); no lag crosses "
                "one."
            )
    return replace(dataset, notes=tuple(notes), warnings=tuple(warnings))


def _missing_warnings(preparation: Preparation, written: Series, cleaned: Series) -> list[str]:
    columns = zip(written.names, written.values.T, cleaned.values.T, strict=True)
    coded = {name: old[np.isnan(new) & ~np.isnan(old)] for name, old, new in columns}
    warnings = codes_warning(coded, bool(preparation.stated_codes))
    if new := [*map(repr, preparation.unseen_words(written))]:
        warnings.append(f"Words that the fit never saw are read as empty cells: in {listing(new)}.")
    return warnings
