"""Subjects' baselines beside given regimes, whose difference they must not absorb."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.baselines import Baseline, fit_baselines
from fantom_cli.data.preparation.guess import describe, may_have_baselines
from fantom_cli.data.preparation.model import Preparation

_SWEEPS = 20  # of backfitting, which is exact at once where all recordings have the same shares


def with_given_regimes(dataset: Dataset, are_stated: bool) -> Dataset:
    """With the baselines guessed and measured anew, once the regimes' levels are taken out."""
    how = Preparation.from_arrays(dataset.preparation)
    series, regimes, grid = dataset.data, dataset.truth.regimes, dataset.grid
    if "id_column" not in how.roles or regimes is None or not isinstance(series, Series):
        return dataset
    plain = _moved(series, how.baselines, {})
    names = list(how.baselines) if are_stated else may_have_baselines(how, plain)
    within = _without_levels(plain, regimes)
    new = replace(how, baselines=fit_baselines(within, names, how.inputs, are_stated))
    notes = [note for note in dataset.notes if note not in {*describe(how)} - {*describe(new)}]
    return replace(
        dataset,
        data=_moved(plain, {}, new.baselines),
        grid=grid and grid._replace(series=_moved(grid.series, how.baselines, new.baselines)),
        preparation=new.arrays(),
        notes=tuple(dict.fromkeys([*notes, *describe(new)])),
    )


def _without_levels(series: Series, regimes: np.ndarray) -> Series:
    """Two-way fixed effects. Where a regime fills whole recordings, their mean level is its own."""
    table = pd.DataFrame(series.values)
    offsets = 0 * table
    for _ in range(_SWEEPS):
        within = table - (table - offsets).groupby(regimes).transform("mean")
        offsets = within.groupby(series.recording).transform("mean")
    return replace(series, values=(within + table.mean()).to_numpy())


def _moved(series: Series, old: dict[str, Baseline], new: dict[str, Baseline]) -> Series:
    values = np.array(series.values)
    for baselines, sign in ((old, 1), (new, -1)):
        for name, baseline in baselines.items():
            values[:, series.names.index(name)] += sign * baseline.offsets(series)
    return replace(series, values=values)
