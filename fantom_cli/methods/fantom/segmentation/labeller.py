"""The fitted regimes as plain arrays, which can be saved and can label another recording."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.segmentation.departures import Departures
from fantom_cli.methods.fantom.segmentation.drift import running_baseline
from fantom_cli.methods.fantom.segmentation.gaps import bridged
from fantom_cli.methods.fantom.segmentation.innovations import Innovations
from fantom_cli.methods.fantom.segmentation.profile import Profile
from fantom_cli.methods.fantom.stats.fourier import calm_windows, without_cycles
from fantom_cli.methods.fantom.stats.outliers import without_wild_readings
from fantom_cli.methods.fantom.stats.paths import label_probability, switch_penalties, viterbi
from fantom_cli.methods.fantom.stats.scaling import Scaling

_CHUNK_ROWS = 2000  # few enough to stay in the processor's cache
_PARTS = {"scaling": Scaling, "shared": Innovations, "departures": Departures}


@dataclass(frozen=True)
class ProfileReader:
    profile: Profile
    stride: np.ndarray  # () the profile is that of every so many rows
    slopes: np.ndarray  # (features, regimes)
    offsets: np.ndarray  # (regimes,)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "ProfileReader":
        profile = Profile(*(arrays[f"profile_{own.name}"] for own in fields(Profile)))
        return cls(profile, *(arrays[f"profile_{own.name}"] for own in fields(cls)[1:]))

    def arrays(self) -> dict[str, np.ndarray]:
        parts = vars(self.profile) | vars(self)
        return {f"profile_{name}": value for name, value in parts.items() if name != "profile"}

    def log_density(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(rows, regimes) for `values` (rows, variables), standardised."""
        stride = int(self.stride)
        features = self.profile.features(values[::stride], rows[::stride])
        density = features @ self.slopes.astype(features.dtype) + self.offsets
        return density.repeat(stride, axis=0)[: len(rows)]


@dataclass(frozen=True)
class Labeller:
    names: np.ndarray  # (variables,)
    scaling: Scaling
    lags: np.ndarray  # ()
    drift_spans: np.ndarray  # (variables,) rows
    shared: Innovations
    departures: Departures
    filters: np.ndarray  # (regimes, columns, targets)
    switch_price: np.ndarray  # () nats
    min_length: np.ndarray  # () rows
    regime_numbers: np.ndarray  # (regimes,) what each is called in the results
    bridges_gaps: np.ndarray = field(default_factory=lambda: np.array(True))  # ()
    reader: ProfileReader | None = None  # a model of format 1 has none
    cycles: np.ndarray = field(default_factory=lambda: np.empty(0))  # (lines,) turns a row
    wild_limits: np.ndarray = field(default_factory=lambda: np.array(np.inf))  # (variables,)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Labeller":
        parts = {
            name: kind(*(arrays[f"{name}_{own.name}"] for own in fields(kind)))
            for name, kind in _PARTS.items()
        }
        # A model of format 1 lacks the fields that have defaults, and labels as it did.
        values: dict[str, Any] = {"bridges_gaps": np.array(False)} | arrays | parts
        values["reader"] = ProfileReader.from_arrays(arrays) if "profile_kept" in arrays else None
        return cls(**{own.name: values[own.name] for own in fields(cls) if own.name in values})

    def arrays(self) -> dict[str, np.ndarray]:
        own = {name: value for name, value in vars(self).items() if name not in _PARTS}
        if reader := own.pop("reader"):
            own |= reader.arrays()
        for part in _PARTS:
            own |= {f"{part}_{name}": value for name, value in vars(getattr(self, part)).items()}
        return own

    def label(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """Each row's regime, -1 where it is unusable, and the probability of that regime."""
        names, lags = self.names.tolist(), int(self.lags)
        if missing := [name for name in names if name not in series.names]:
            raise InputError(f"The recording lacks {', '.join(missing)}, which the model needs.")
        series = series.select(names)
        if self.bridges_gaps:  # what is shorter than any regime cannot pass for one
            series = bridged(series, lags, int(self.min_length))
        labels, probability = np.full(series.n_rows, -1), np.full(series.n_rows, np.nan)
        rows = series.usable_rows(lags)
        if not len(rows):
            return labels, probability
        series = without_wild_readings(series, self.wild_limits)
        values = self.scaling.apply(series.values[rows])
        baseline = running_baseline(without_cycles(values, rows, self.cycles), self.drift_spans)
        n_chunks = max(1, len(rows) // _CHUNK_ROWS)
        densities = []
        for chunk in np.array_split(np.arange(len(rows)), n_chunks):
            windows = self.scaling.apply(series.windows(rows[chunk], lags))
            windows = calm_windows(windows, rows[chunk], self.cycles)
            innovations = self.shared.transform(windows, baseline[chunk])
            densities.append(self.departures.log_density(innovations, self.filters))
        density = np.concatenate(densities)
        if self.reader:
            density += self.reader.log_density(values, rows)
        penalties = switch_penalties(rows, series.breaks, float(self.switch_price))
        path = viterbi(density, penalties, min(int(self.min_length), len(rows)))
        labels[rows] = self.regime_numbers[path]
        probability[rows] = label_probability(density, path)
        return labels, probability
