"""Subjects' baselines beside given regimes, whose difference they must not absorb."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.baselines import Baseline, has_baselines
from fantom_cli.data.preparation.guess import describe
from fantom_cli.data.preparation.model import Preparation


def with_given_regimes(dataset: Dataset, are_stated: bool) -> Dataset:
    """With each baseline measured from its regimes' means. Guessed ones go if those explain them."""
    how, series, regimes = (
        Preparation.from_arrays(dataset.preparation),
        dataset.data,
        dataset.truth.regimes,
    )
    if not how.baselines or regimes is None or not isinstance(series, Series):
        return dataset
    table = pd.DataFrame(_moved(series, how.baselines, {}).values)
    within = replace(
        series, values=(table - table.groupby(regimes).transform("mean") + table.mean()).to_numpy()
    )
    remain = are_stated or any(has_baselines(within, name) for name in how.baselines)
    baselines = {name: Baseline.fit(within, name) for name in how.baselines if remain}
    new, grid = replace(how, baselines=baselines), dataset.grid
    return replace(
        dataset,
        data=_moved(series, how.baselines, baselines),
        grid=grid and grid._replace(series=_moved(grid.series, how.baselines, baselines)),
        preparation=new.arrays(),
        notes=tuple(
            note for note in dataset.notes if note not in {*describe(how)} - {*describe(new)}
        ),
    )


def _moved(series: Series, old: dict[str, Baseline], new: dict[str, Baseline]) -> Series:
    values = np.array(series.values)
    for baselines, sign in ((old, 1), (new, -1)):
        for name, baseline in baselines.items():
            values[:, series.names.index(name)] += sign * baseline.offsets(series)
    return replace(series, values=values)
