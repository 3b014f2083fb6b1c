"""What the regimes are read from: each searched row's surprises, and its profile."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.model.profile import Profile
from fantom_cli.methods.fantom.segmentation.deviations import (
    PLAIN_KINDS,
    Deviations,
    Moments,
    Tally,
)
from fantom_cli.methods.fantom.segmentation.dispersion import measure_dispersion
from fantom_cli.methods.fantom.segmentation.drift import running_baseline, wanders
from fantom_cli.methods.fantom.segmentation.innovations import Innovations
from fantom_cli.methods.fantom.stats.dependence import running_mean
from fantom_cli.methods.fantom.stats.fourier import calm_windows, spectral_lines
from fantom_cli.methods.fantom.stats.paths import switch_penalties
from fantom_cli.methods.fantom.stats.scaling import Scaling

_RESPONSE = 10  # rows over which a slow effect follows its input


@dataclass(frozen=True)
class Views:
    scaling: Scaling
    window: int  # searched rows over which slow change counts as drift
    cycles: np.ndarray  # (lines,) frequencies that the mechanisms are fitted without
    wandering: np.ndarray  # (variables,) whether the level lost its running median
    shared: Innovations
    innovations: np.ndarray  # (rows, columns)
    profile: Profile
    features: np.ndarray  # (rows, features + levels)
    turns: np.ndarray  # (lines,) of each of the profile's cycles
    switch_shares: np.ndarray  # (rows,) of its penalty, that a switch into the row pays
    muted: np.ndarray  # (variables,) whether it gives no evidence itself
    inputs: np.ndarray  # (rows, 2 * inputs) each, and then each as a slow effect follows it

    @classmethod
    def gather(
        cls,
        series: Series,
        rows: np.ndarray,
        lags: int,
        window: int,
        inputs: list[int],
        filled: np.ndarray,
    ) -> "Views":
        """`filled` (variables,) is whether many of its rows are drawn over gaps."""
        scaling = Scaling.fit(series.values[rows])
        step = int(np.diff(rows).min())  # between the rows of a thinned series
        lines = spectral_lines(Series(series.values[::step], series.names))
        windows = scaling.apply(series.windows(rows, lags))
        values = windows[:, 0]
        # A shared cycle is a hidden cause, whereas one variable's own wave may be its mechanism.
        windows = calm_windows(windows, rows, cycles := lines.shared / step)
        wandering = np.array([wanders(level) for level in windows[:, 0].T])
        baseline = running_baseline(windows[:, 0], window * wandering)
        shared = Innovations.fit(windows, baseline)
        # Neither a rare event is a regime, nor an input's move.
        muted = np.isinf(scaling.low) | np.isin(np.arange(series.n_variables), inputs)
        outside = values.T[inputs]
        if inputs:
            outside = np.vstack([outside, running_mean(outside, _RESPONSE)])
        values = np.where(muted, 0, values)
        profile = Profile.fit(values, lines.every / step, step)
        profile.kept[filled, 1:] = False  # a straight line over a gap has a rhythm of its own
        return cls(
            scaling,
            window,
            cycles,
            wandering,
            shared,
            _of_unit_variance(shared.transform(windows, baseline)),
            profile,
            np.ascontiguousarray(profile.features(values, rows)),
            profile.cycles * np.ptp(rows),
            switch_penalties(rows, series.breaks, 1.0),
            muted,
            outside.T,
        )

    def departures(self, window: int, labels: np.ndarray | None = None) -> Deviations:
        """With drift judged between neighbouring stretches of `window` rows."""
        targets = self.shared.targets
        muted = np.tile(self.muted, (len(targets), 1))
        muted[-PLAIN_KINDS] |= self.wandering  # the profile can tell its steps from its drift
        dispersion = measure_dispersion(self.innovations, targets, window, labels)
        return Deviations(targets, dispersion * np.where(muted.ravel(), len(self.innovations), 1))

    @cached_property
    def whole(self) -> Tally:
        return Tally.undivided(self.innovations)

    def moments(self, labels: np.ndarray) -> Moments:
        return self.whole.under(labels, labels.max() + 1).moments


def _of_unit_variance(innovations: np.ndarray) -> np.ndarray:
    """With noise in each column that only repeats earlier ones, as the curves of a 0/1 value do."""
    idle = np.flatnonzero(np.square(innovations).mean(0) < 1 / 2)
    innovations[:, idle] = np.random.default_rng(0).standard_normal((len(innovations), len(idle)))
    return innovations
