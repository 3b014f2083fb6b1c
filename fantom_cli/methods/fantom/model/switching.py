"""The mechanisms of all regimes, and the hidden Markov chain that switches between them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.model.calendar import Calendar
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.packing import pack, unpack
from fantom_cli.methods.fantom.model.profile import ProfileModel
from fantom_cli.methods.fantom.model.readings import Readings, Sensor
from fantom_cli.methods.fantom.stats.paths import smoothed, switch_penalties, viterbi
from fantom_cli.methods.fantom.workers import side_by_side


class Chain(NamedTuple):
    """The prior over sequences of regimes."""

    rate: float = 1 / 2  # switches a row
    penalty: float = 0.0  # nats a switch, in the one sequence that is reported
    shortest: int = 1  # rows of a segment
    weight: float = 1.0  # of the mechanisms' likelihood, beside the profile's
    shares: np.ndarray = np.empty(0)  # (regimes,) of the fitted rows
    leaving: np.ndarray = np.empty(0)  # (regimes,) the chance of a switch at each row

    def with_stays(self, labels: np.ndarray, count: int) -> "Chain":
        """Adds the shares and leaving rates of `labels` (rows,), under Jeffreys' prior."""
        labels = labels[labels >= 0]
        sizes = np.bincount(labels, minlength=count)
        ends = np.bincount(labels[:-1][np.diff(labels) != 0], minlength=count)
        leaving = (ends + 1 / 2) / (sizes + 1) if count > 1 else np.zeros(count)
        return self._replace(shares=sizes / sizes.sum(), leaving=leaving)

    def path(self, log_density: np.ndarray, breaks: tuple[int, ...]) -> np.ndarray:
        """(rows,) the likeliest regimes, from `log_density` (rows, regimes)."""
        if log_density.shape[1] == 1:
            return np.zeros(len(log_density), dtype=int)
        penalties = switch_penalties(np.arange(len(log_density)), breaks, self.penalty)
        return viterbi(log_density, penalties, min(self.shortest, len(log_density)))

    def probability(self, log_density: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """(rows,) the probability of each row's label, given all rows."""
        if log_density.shape[1] == 1:
            return np.ones(len(labels))
        return smoothed(log_density, self.rate)[np.arange(len(labels)), labels]


class SwitchingModel(NamedTuple):
    names: list[str]
    sensors: list[Sensor]
    mechanisms: list[Mechanism]  # each once, however many regimes share it
    places: np.ndarray  # (regimes, variables) in `mechanisms`; -1 where it was hardly read
    regime_numbers: np.ndarray  # (regimes,) what each is called in the results
    chain: Chain = Chain()
    inputs: np.ndarray = np.empty(0, dtype=int)  # the variables that are set from outside
    calendar: Calendar = Calendar()
    profile: ProfileModel | None = None

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "SwitchingModel":
        return cls(
            arrays["names"].tolist(),
            unpack("sensor", arrays, Sensor),
            unpack("mechanism", arrays, Mechanism),
            arrays["places"],
            arrays["regime_numbers"],
            unpack("chain", arrays, Chain)[0],
            arrays["inputs"],
            unpack("calendar", arrays, Calendar)[0],
            *unpack("profile", arrays, ProfileModel),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "names": np.array(self.names),
            **pack("sensor", self.sensors),
            **pack("mechanism", self.mechanisms),
            "places": self.places,
            "regime_numbers": self.regime_numbers,
            **pack("chain", [self.chain]),
            "inputs": self.inputs,
            **pack("calendar", [self.calendar]),
            **pack("profile", [self.profile] if self.profile else []),
        }

    def regime(self, place: int) -> dict[int, Mechanism]:
        """Its mechanisms, by variable."""
        return {v: self.mechanisms[at] for v, at in enumerate(self.places[place]) if at >= 0}

    def ranges(self) -> np.ndarray:
        """(2, variables) the least and the largest fitted reading; infinite where there is none."""
        spans = np.array([*(m.span for m in self.mechanisms), [np.nan] * 3])[self.places]
        low, high = np.fmin.reduce(spans[..., 0]), np.fmax.reduce(spans[..., 2])
        return np.where(np.isnan(low), [[-np.inf], [np.inf]], [low, high])

    def read(self, series: Series) -> Readings:
        if missing := [name for name in self.names if name not in series.names]:
            raise InputError(f"The recording lacks {', '.join(missing)}, which the model needs.")
        return Readings.of(series.select(self.names), self.sensors)

    def log_likelihood(self, readings: Readings) -> np.ndarray:
        """(rows, regimes) of each row given its past, up to a constant for each row.

        A variable counts only where all its mechanisms can judge it. Its part is divided by the
        autocorrelation time of its noise.
        """

        def of_variable(places: np.ndarray) -> np.ndarray | float:
            distinct, columns = np.unique(places, return_inverse=True)
            if len(distinct) == 1 or distinct[0] < 0:
                return 0.0
            rivals = [self.mechanisms[at] for at in distinct]
            scores = np.array([rival.log_prob(rival.predict(readings)) for rival in rivals])
            tempered = scores / np.mean([rival.dependence for rival in rivals])
            return np.nan_to_num(tempered - tempered.max(0))[columns]

        total = np.zeros((len(self.places), len(readings.start)))
        for part in side_by_side(of_variable, list(self.places.T)):
            total += part
        return total.T

    def label(self, series: Series, readings: Readings) -> tuple[np.ndarray, np.ndarray]:
        """(rows,) each row's place among the regimes, and the probability of that regime."""
        density = self.with_profile(self.log_likelihood(readings), series)
        path = self.chain.path(density, series.breaks)
        return path, self.chain.probability(density, path)

    def with_profile(self, log_likelihood: np.ndarray, series: Series) -> np.ndarray:
        """(rows, regimes) the mechanisms' `log_likelihood`, weighted, plus the profile's if any."""
        density = self.chain.weight * log_likelihood
        return density + self.profile.log_density(series) if self.profile else density

    def innovations(
        self, readings: Readings, labels: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """(rows, variables) normal scores, or NaN. `labels` are all rows' regimes, by place."""
        rows = np.arange(len(labels))[rows]
        scores = np.full((len(self.names), len(rows)), np.nan)
        for place, mechanism in enumerate(self.mechanisms):
            if (acts := self.places[labels[rows], mechanism.variable] == place).any():
                prediction = mechanism.predict_at(readings, rows[acts])
                normal = mechanism.to_normal(prediction.standardised)
                scores[mechanism.variable, acts] = np.where(prediction.known, normal, np.nan)
        return scores.T
