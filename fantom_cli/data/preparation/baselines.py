"""Each subject's own level in a panel of recordings: the within transformation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fantom_cli.core.series import Series

_FEWEST_SUBJECTS = 4  # fewer recordings at their own levels are as likely to be regimes
# The spread of the subjects' means, in that which their own halves would give them, and in the
# deviation within a subject.
_BEYOND_CHANCE, _WORTHWHILE = 2.5, 0.3
_SPANS = (1, 3, 10, 30)  # rows


@dataclass(frozen=True)
class Baseline:
    mean: float  # of all subjects, to which each is moved
    own: dict[str, float]

    @classmethod
    def fit(cls, series: Series, name: str) -> "Baseline":
        means = _by_subject(series, name).mean().dropna()
        return cls(float(means.mean()), means.to_dict())

    def offsets(self, series: Series) -> np.ndarray:
        """(rows,) what it takes from the readings of the fitted subjects."""
        return pd.Series(_subjects(series)).map(self.own).astype(float).to_numpy() - self.mean

    def apply(self, series: Series, name: str) -> np.ndarray:
        """(rows,). A subject that the fit never saw is measured from its mean so far."""
        groups = _by_subject(series, name)
        so_far = groups.expanding().mean().droplevel(0).sort_index()
        level = pd.Series(_subjects(series)).map(self.own).astype(float).fillna(so_far)
        return series.values[:, series.names.index(name)] - level.to_numpy() + self.mean


def fit_baselines(
    series: Series, names: Sequence[str], inputs: Sequence[str], are_stated: bool
) -> dict[str, Baseline]:
    """Of those `names` that need one: all or none, since an effect inherits its cause's baseline.

    A level that the `inputs` set is no baseline, so beside them each column is judged alone.
    """
    rest = _less_inputs(series, inputs) if inputs else series
    found = [name for name in names if are_stated or _has_baselines(rest, name)]
    return {name: Baseline.fit(rest, name) for name in (names if found and not inputs else found)}


def _less_inputs(series: Series, inputs: Sequence[str]) -> Series:
    """Less each column's regression on the inputs and on their running means."""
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
    means = groups.mean()
    spread = (means - means.median()).abs().median()
    return bool(spread > max(_BEYOND_CHANCE * halves.abs().median(), _WORTHWHILE * 0.67 * within))


def _subjects(series: Series) -> np.ndarray:
    return np.full(series.n_rows, "") if series.recording is None else series.recording


def _by_subject(series: Series, name: str) -> pd.api.typing.SeriesGroupBy:
    return pd.Series(series.values[:, series.names.index(name)]).groupby(_subjects(series))
