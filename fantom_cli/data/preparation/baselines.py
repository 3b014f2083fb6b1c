"""Each subject's own level in a panel of recordings: the within transformation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fantom_cli.core.series import Series

_FEWEST_SUBJECTS = 4  # fewer recordings at their own levels are as likely to be regimes
# The spread of the subjects' means, in that which their own halves would give them, and in the
# deviation within a subject.
_BEYOND_CHANCE, _WORTHWHILE = 2.5, 0.3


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


def with_baselines(series: Series, names: list[str]) -> list[str]:
    """All or none, since an effect inherits its cause's baseline."""
    return names if any(_has_baselines(series, name) for name in names) else []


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
