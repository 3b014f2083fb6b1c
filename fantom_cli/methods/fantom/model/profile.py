"""What a variable looks like around each row: its level, and its rhythm and shape at each scale."""

from collections.abc import Iterator
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.model.readings import SILENT
from fantom_cli.methods.fantom.stats.fourier import without_cycles
from fantom_cli.methods.fantom.stats.outliers import local_median, usual_leap
from fantom_cli.methods.fantom.stats.scaling import Scaling

LEVEL, RHYTHM, SHAPE = range(3)
_MOST_BANDS = 7  # the slowest holds swings of about 250 rows
_FLOOR = 0.03  # of a band's mean energy: added before the log, so that all silences look alike
_FURTHEST = 3.0  # usual leaps: readings are clipped here, so that one shock cannot dominate a band
_MOST_FEATURES = 400
_HARMONICS = 4  # a wave's energy and skew repeat at its harmonics, so these are removed too


class Profile(NamedTuple):
    """A variable's features are its level, then for each band an energy and two skews."""

    leaps: np.ndarray  # (variables,) the furthest that a reading may stand from its neighbours
    sizes: np.ndarray  # (variables, bands, 2) the deviation of each band, and of its slope
    kept: np.ndarray  # (variables, 1 + 3 * bands) the features in use
    cycles: np.ndarray  # (lines,) frequencies that are taken out of every feature, in turns a row

    @classmethod
    def fit(cls, values: np.ndarray, lines: np.ndarray, step: int = 1) -> "Profile":
        """`values` is (rows, variables), standardised, of every `step`th row.

        `lines` are the frequencies of its cycles, the clearest first.
        """
        n_bands = int(np.clip(np.log2(len(values) / 64), 1, _MOST_BANDS))
        leaps = _FURTHEST * usual_leap(values)
        sizes = [
            [(band.std(), np.gradient(band).std()) for band in _bands(column, n_bands)]
            for column in _clipped(values, leaps).T
        ]
        kept = np.ones((len(leaps), 1 + 3 * n_bands), dtype=bool)
        overtones = np.outer(np.arange(2, _HARMONICS + 1), lines[:_HARMONICS]).ravel()
        overtones = overtones[overtones * step < 0.5]  # a faster one would alias into a slow change
        whole = cls(leaps, np.array(sizes) + 1e-6, kept, np.append(lines, overtones))
        if kept.size <= _MOST_FEATURES:
            return whole
        lasting = np.array([_lasting_share(np.array(part)) for part in whole._by_variable(values)])
        return whole._replace(kept=lasting >= np.sort(lasting, axis=None)[-_MOST_FEATURES])

    @property
    def views(self) -> np.ndarray:
        """(features,) LEVEL, RHYTHM or SHAPE."""
        kinds = np.array([LEVEL, *[RHYTHM, SHAPE, SHAPE] * self.sizes.shape[1]])
        return kinds[self.kept.nonzero()[1]]

    def features(self, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(rows, features + levels) of `values` (rows, variables), read at `times` (rows,).

        The features are without the cycles. The levels follow again with them, since regimes that
        take turns fairly evenly look like a cycle too.
        """
        count, levels = len(self.views), np.flatnonzero(self.views == LEVEL)
        features = np.empty((len(values), count + len(levels)), np.float32, order="F")
        for feature, column in enumerate(chain.from_iterable(self._by_variable(values))):
            features[:, feature] = column
        features[:, count:] = features[:, levels]
        if len(self.cycles):
            calm = features[:, :count]
            calm[:] = without_cycles(calm, times, self.cycles)
            # Near either end, a band sees a mirrored wave, which would remain as a brief regime.
            reach = np.append(0, 4 * 2 ** np.arange(self.sizes.shape[1]).repeat(3))
            for feature, rows in enumerate(reach[self.kept.nonzero()[1]]):
                if 0 < 4 * rows < len(calm):
                    calm[:rows, feature] = calm[rows : 2 * rows, feature].mean()
                    calm[-rows:, feature] = calm[-2 * rows : -rows, feature].mean()
        return features

    def _by_variable(self, values: np.ndarray) -> Iterator[list[np.ndarray]]:
        """Yields each variable's kept features, each (rows,)."""
        clipped = _clipped(values.astype(np.float32, order="F"), self.leaps.astype(np.float32))
        for variable in np.flatnonzero(self.kept.any(1)):
            features = [clipped[:, variable]]
            bands = _bands(clipped[:, variable], self.sizes.shape[1])
            for index, band in enumerate(bands):
                size, slope = self.sizes[variable, index].tolist()
                energy = _mean_over(np.square(band / size), 4 * 2**index + 1)
                rise = np.gradient(band) if len(band) > 1 else band
                features += [np.log(energy + _FLOOR), np.tanh(band / size), np.tanh(rise / slope)]
            yield list(compress(features, self.kept[variable]))


class ProfileModel(NamedTuple):
    """Each regime's profile as a linear discriminant, for what one step cannot show: a gait."""

    names: np.ndarray  # (variables,)
    scaling: Scaling
    profile: Profile
    stride: int  # the profile is that of every so many rows
    slopes: np.ndarray  # (features, regimes)
    offsets: np.ndarray  # (regimes,)

    def log_density(self, series: Series) -> np.ndarray:
        """(rows, regimes), and 0 in a gap that is too long to bridge."""
        series = series.select(self.names.tolist()).bridged(SILENT)
        rows, density = series.usable_rows(0), np.zeros((series.n_rows, len(self.offsets)))
        if len(rows):
            density[rows] = self.of_rows(self.scaling.apply(series.values[rows]), rows)
        return density

    def of_rows(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(rows, regimes) for `values` (rows, variables), standardised."""
        features = self.profile.features(values[:: self.stride], rows[:: self.stride])
        density = features @ self.slopes.astype(features.dtype) + self.offsets
        return density.repeat(self.stride, axis=0)[: len(rows)]


def _clipped(values: np.ndarray, leaps: np.ndarray) -> np.ndarray:
    median = np.apply_along_axis(local_median, 0, values)
    return median + (values - median).clip(-leaps, leaps)


def _mean_over(values: np.ndarray, span: int) -> np.ndarray:
    return ndimage.uniform_filter1d(values, span, mode="reflect")


def _bands(values: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """What each of `count` ever wider smoothings takes out of `values` (rows,)."""
    for index in range(count):
        if index:
            span = 2 * 2**index + 1
            smooth = _mean_over(_mean_over(values, span), span)
        else:
            smooth = ndimage.correlate1d(values, [0.25, 0.5, 0.25])
        yield values - smooth
        values = smooth


def _lasting_share(features: np.ndarray) -> np.ndarray:
    """(features,) the variance between long stretches, over that between short neighbours."""
    n_cells = min(features.shape[1] // 4, 64) * 4
    size = features.shape[1] // n_cells
    short = features[:, : n_cells * size].reshape(len(features), n_cells, size).mean(2)
    long = short.reshape(len(features), -1, 4).mean(2)
    return long.var(1) / (np.diff(short).var(1) + 1e-9)
