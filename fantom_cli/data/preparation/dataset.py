"""A data set as it was written, turned into the one that methods get, with notes on how."""

from dataclasses import replace

import numpy as np

from fantom_cli.core.dataset import Dataset, OnGrid
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.grid import source_rows
from fantom_cli.data.preparation.guess import with_baselines
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.reading.codes import codes_warning
from fantom_cli.data.reading.columns import listing

_A_STEP_HOLDS = {
    "row": "a row that was lost is empty",
    "mean": "each is a mean",
    "last": "each holds the last readings",
}


def prepared(
    dataset: Dataset, how: Preparation, logged: np.ndarray, pivoted: bool = False
) -> Dataset:
    """The data set keeps the input's rows, unless the input was `pivoted` or is resampled."""
    written, labels = dataset.data, dataset.truth.regimes
    assert isinstance(written, Series)
    cleaned = how.without_codes(written)
    gridded, places = how.on_grid(cleaned, logged)
    series = how.transformed(gridded)
    notes = [*dataset.notes, *_describe(how)]
    warnings = [*dataset.warnings, *_missing_warnings(how, written, cleaned)]
    dataset = replace(dataset, data=series, as_written=gridded, preparation=how.arrays())
    if how.grid and places is not None:
        if not pivoted and how.grid.holds != "mean":
            breaks = tuple(np.searchsorted(places, series.breaks).tolist())
            rows = replace(written, values=series.values[places], breaks=breaks)
            dataset = replace(dataset, data=rows, as_written=cleaned, grid=OnGrid(series, places))
        elif labels is not None:
            truth = replace(dataset.truth, regimes=labels[source_rows(places)])
            dataset = replace(dataset, truth=truth)
        notes.append(
            f"The {written.n_rows:,} rows are put on a grid of {series.n_rows:,}, one every "
            f"{how.grid.text()}: {_A_STEP_HOLDS[how.grid.holds]}, and results count the "
            f"{'old' if dataset.grid else 'new'} rows. dataset.resample sets another step."
        )
        if series.breaks and not dataset.grid:
            count = len(series.breaks)
            warnings.append(
                f"The grid breaks at {count:,} gap(s) or restart(s); no lag crosses one."
            )
    return replace(dataset, notes=tuple(notes), warnings=tuple(warnings))


def with_given_regimes(dataset: Dataset, are_stated: bool) -> Dataset:
    """With the baselines guessed and measured anew, once the true regimes' levels are taken out."""
    old = Preparation.from_arrays(dataset.preparation)
    series, regimes, grid = dataset.data, dataset.truth.regimes, dataset.grid
    if "id_column" not in old.roles or regimes is None or not isinstance(series, Series):
        return dataset
    plain = _with_offsets(series, old, +1)
    new = with_baselines(old, plain, [*old.baselines] if are_stated else None, regimes)
    if grid:
        grid = grid._replace(series=_with_offsets(_with_offsets(grid.series, old, +1), new, -1))
    outdated = {*_describe(old)} - {*_describe(new)}
    notes = tuple(n for n in dict.fromkeys([*dataset.notes, *_describe(new)]) if n not in outdated)
    series = _with_offsets(plain, new, -1)
    return replace(dataset, data=series, grid=grid, preparation=new.arrays(), notes=notes)


def _with_offsets(series: Series, how: Preparation, sign: int) -> Series:
    offsets = {name: sign * baseline.offsets(series) for name, baseline in how.baselines.items()}
    return series.with_columns({name: series.column(name) + offsets[name] for name in offsets})


def _missing_warnings(how: Preparation, written: Series, cleaned: Series) -> list[str]:
    columns = zip(written.names, written.values.T, cleaned.values.T, strict=True)
    coded = {name: old[np.isnan(new) & ~np.isnan(old)] for name, old, new in columns}
    warnings = codes_warning(coded, bool(how.stated_codes))
    if new := [*map(repr, how.unseen_words(written))]:
        warnings.append(f"Words that the fit never saw are read as empty cells: in {listing(new)}.")
    return warnings


def _describe(how: Preparation) -> list[str]:
    """A sentence for each kind of column that was found."""
    notes = []

    def tell(opening: str, columns: list[str], setting: str = "") -> None:
        if columns:
            advice = f"; dataset.{setting} overrides that" if setting else ""
            notes.append(f"{opening}: {listing(columns)}{advice}.")

    totals = [repr(name) for name in how.totals if name not in how.angles]
    tell("Running totals, modelled by their increase a row", totals, "totals")
    angles = [f"{name!r} ({angle.unit})" for name, angle in how.angles.items()]
    tell("Angles, modelled without their jump at a full turn", angles, "angles")
    states = [f"{name!r} ({', '.join(how.words(name)) or 'numbers'})" for name in how.states]
    tell("States, whose words count from 0", states, "states")
    derived = [f"{n!r} = {d.formula()}" if d.weights else repr(n) for n, d in how.derived.items()]
    tell("Derived from other columns, and left without edges", derived, "derived")
    held = [*map(repr, how.held)]
    tell("Held or interpolated between readings, of which only the real ones count", held, "held")
    tell("Measured from each recording's own mean", [*map(repr, how.baselines)], "baselines")
    tell("Inputs, which are set from outside", [*map(repr, how.inputs)])
    tell("Logged on change, so that a value stands until the next", [*map(repr, how.on_change)])
    return notes
