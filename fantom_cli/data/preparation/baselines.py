"""Each subject's level in a panel of recordings, which the within transformation removes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from fantom_cli.core.series import Series

_FEWEST_SUBJECTS = 4  # fewer recordings at different levels are as likely to be regimes
_BEYOND_CHANCE = 2.5  # the spread of the subjects' means, over that between a subject's halves
_WORTHWHILE = 0.3 * 0.67  # the same over the deviation within; 0.67 turns that into a median error
_SPANS = (1, 3, 10, 30)  # rows of the running means through which an input may act
_SWEEPS = 20  # of backfitting; one is exact if all recordings have the same shares of the regimes


@dataclass(frozen=True)
class Baseline:
    mean: float  # of all subjects, to which each is moved
    levels: Annotated[dict[str, float], Field(alias="own")]  # by subject; stored under the alias

    @classmethod
    def fit(cls, series: Series, name: str) -> "Baseline":
        levels = _by_subject(series, name).mean().dropna()
        return cls(float(levels.mean()), levels.to_dict())

    def offsets(self, series: Series) -> pd.Series:
        """(rows,) the subject's level less the mean; NaN for a subject that the fit never saw."""
        return pd.Series(_subjects(series)).map(self.levels).astype(float) - self.mean

    def apply(self, series: Series, name: str) -> np.ndarray:
        """(rows,). A subject that the fit never saw is measured from its mean so far."""
        so_far = _by_subject(series, name).expanding().mean().droplevel(0)
        return series.column(name) - self.offsets(series).fillna(so_far - self.mean).to_numpy()


def fit_baselines(
    series: Series, names: Sequence[str], inputs: Sequence[str], are_stated: bool
) -> dict[str, Baseline]:
    """If one of `names` has baselines, all get them, since an effect inherits its cause's.

    A level that the `inputs` explain is no baseline, so beside inputs each column is judged alone.
    """
    rest = _without_inputs(series, inputs) if inputs else series
    found = [name for name in names if are_stated or _has_baselines(rest, name)]
    return {name: Baseline.fit(rest, name) for name in (names if found and not inputs else found)}


def without_regime_levels(series: Series, regimes: np.ndarray) -> Series:
    """By two-way fixed effects. A regime that fills whole recordings takes their mean level."""
    table = pd.DataFrame(series.values)
    offsets = 0 * table
    for _ in range(_SWEEPS):
        within = table - (table - offsets).groupby(regimes).transform("mean")
        offsets = within.groupby(series.recording).transform("mean")
    return replace(series, values=(within + table.mean()).to_numpy())


def _without_inputs(series: Series, inputs: Sequence[str]) -> Series:
    """Each column less its regression on the running means of the inputs."""
    table = pd.DataFrame(series.select(inputs).values)
    groups = table.fillna(table.mean()).groupby(_subjects(series))
    design = np.hstack([groups.ewm(span=s).mean().droplevel(0).sort_index() for s in _SPANS])
    design, values = design - design.mean(0), np.array(series.values)
    for column in values.T:
        if (seen := np.isfinite(column)).any():
            column -= design @ np.linalg.lstsq(design[seen], column[seen] - column[seen].mean())[0]
    return replace(series, values=values)


def _has_baselines(series: Series, name: str) -> bool:
    """Whether most subjects differ in level. A few that stand out are left to be regimes."""
    groups = _by_subject(series, name)
    if groups.ngroups < _FEWEST_SUBJECTS or not (within := groups.std().median()) > 0:
        return False
    late = groups.cumcount() >= groups.transform("size") / 2
    halves = groups.obj.groupby([_subjects(series), late]).mean().groupby(level=0).diff() / 2
    spread = (groups.mean() - groups.mean().median()).abs().median()
    return bool(spread > max(_BEYOND_CHANCE * halves.abs().median(), _WORTHWHILE * within))


def _subjects(series: Series) -> np.ndarray:
    return np.full(series.n_rows, "") if series.recording is None else series.recording


def _by_subject(series: Series, name: str) -> pd.api.typing.SeriesGroupBy:
    return pd.Series(series.column(name)).groupby(_subjects(series))
