"""The monitor: how unlike every known regime each row is, from that row and earlier ones."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.explain.charts import (
    LEVEL_SPAN,
    QUICK_SPAN,
    SLOW_SPAN,
    LevelChart,
    OutlierChart,
    ScoreChart,
)
from fantom_cli.methods.fantom.explain.cross_checks import CrossCheck, culprits, fit_cross_checks
from fantom_cli.methods.fantom.fit.outline import Recording
from fantom_cli.methods.fantom.model.mechanism import Mechanism, Prediction
from fantom_cli.methods.fantom.model.packing import pack, unpack
from fantom_cli.methods.fantom.model.readings import SILENT, Readings, Sensor, stretches
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.stats.dependence import run_lengths, running_mean
from fantom_cli.methods.fantom.stats.paths import filtered
from fantom_cli.methods.fantom.workers import side_by_side

_MOST_ROWS = 100_000  # the latest of a mechanism's, that its charts are fitted to
_SUSPICIOUS = 6.0  # nats, from which an outlier's effects are not held against their variables
_FAR = 3.0  # widths of the fitted range; at 2, the healthy drift of real pumps passes it


class Verdicts(NamedTuple):
    """Each is (rows,)."""

    surprise: np.ndarray  # 3 where one healthy row in 1,000 is as strange
    unfamiliar: np.ndarray
    suspect: np.ndarray  # a name, or empty where the row is familiar


class Charts(NamedTuple):
    """One mechanism's."""

    level: LevelChart
    size: ScoreChart
    leap: OutlierChart
    slow_size: ScoreChart = ScoreChart()
    gain: ScoreChart = ScoreChart()

    def surprise(self, level: np.ndarray, size: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """(rows,) of a lasting change. The quick chart has half of the false alarms."""
        slow = np.maximum(self.slow_size.surprise(size), self.gain.surprise(gain)) - np.log(8)
        return np.max([self.level.surprise(level), self.size.surprise(size) - np.log(2), slow], 0)


class Watch(NamedTuple):
    model: SwitchingModel
    charts: list[Charts]  # for each of the model's mechanisms
    checks: list[CrossCheck]
    false_alarms: float  # the share of healthy rows that may be flagged

    @classmethod
    def fit(
        cls, model: SwitchingModel, recording: Recording, places: np.ndarray, false_alarms: float
    ) -> "Watch":
        """`places` (rows,) are those of the regimes, and -1 for a row that is in none."""
        readings = recording.readings
        chance, every = false_alarms / len(model.names), np.arange(len(places))

        def charted(at: int) -> Charts:
            mechanism = model.mechanisms[at]
            own = (model.places[places, mechanism.variable] == at) & (places >= 0)
            rows = np.flatnonzero(own & mechanism.can_judge(readings, every))[-_MOST_ROWS:]
            if len(rows) < SILENT:  # the labels have moved away from the rows that it was fitted to
                rows = np.flatnonzero(mechanism.has_past(readings, every))
            prediction = mechanism.predict_at(readings, rows)
            # Akaike's final prediction error: new rows are missed by more than the fitted ones.
            used = min(1 / 2, np.count_nonzero(mechanism.weights) / len(rows))
            level, size, gain = _signs(mechanism, prediction, readings, rows)
            size *= np.sqrt((1 + used) / (1 - used))
            floor = model.sensors[mechanism.variable].resolution / prediction.scale.mean()
            return Charts(
                LevelChart.fit(level, floor, chance),
                ScoreChart.fit(size, floor, chance, QUICK_SPAN),
                OutlierChart.fit(size, floor),
                ScoreChart.fit(size, floor, chance, SLOW_SPAN),
                ScoreChart.fit(gain, floor, chance, SLOW_SPAN),
            )

        charts = list(side_by_side(charted, range(len(model.mechanisms))))
        return cls(model, charts, fit_cross_checks(recording, chance), false_alarms)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Watch":
        model, charts = SwitchingModel.from_arrays(arrays), unpack("chart", arrays, Charts)
        return cls(
            model, charts, unpack("check", arrays, CrossCheck), float(arrays["false_alarms"])
        )

    def arrays(self) -> dict[str, np.ndarray]:
        own = pack("chart", self.charts) | {"false_alarms": np.array(self.false_alarms)}
        return self.model.arrays() | own | pack("check", self.checks)

    @property
    def threshold(self) -> float:
        return float(-np.log10(self.false_alarms))

    @property
    def limit(self) -> float:
        """In nats, for each variable."""
        return float(np.log(len(self.model.names) / self.false_alarms))

    def judge(self, series: Series, readings: Readings) -> Verdicts:
        """Each recording on its own, so that no alarm is carried into the next."""
        parts = [] if series.recording is None else stretches(pd.factorize(series.recording)[0])
        if len(parts) < 2:
            return self._judge(series, readings)
        each = (series.between(own.start, own.stop) for own in parts)
        found = [self._judge(own, self.model.read(own)) for own in each]
        return Verdicts(*map(np.concatenate, zip(*found, strict=True)))

    def _judge(self, series: Series, readings: Readings) -> Verdicts:
        """By the mechanisms, the fitted range and the cross-checks."""
        names, limit = np.array(self.model.names), self.limit
        nats, blamed, size = self._by_mechanisms(series, readings)
        low, high = self.model.ranges()[..., None]
        beyond = np.abs(readings.values - readings.values.clip(low, high)) * readings.seen
        far = limit * (beyond / self.reaches[:, None]) ** 2
        blamed, size = np.where(nats > limit, blamed, far.argmax(0)), size * (nats > limit)
        nats = np.maximum(nats, far.max(0))
        if self.checks:
            means, shares = np.stack([check.strays(readings) for check in self.checks], 1)
            sizes = np.abs(means) / np.array([[check.spread] for check in self.checks])
            # A sensor is at fault, and not a mechanism, if that accounts for more.
            rows = np.flatnonzero((shares.max(0) > 1) & (sizes.max(0) > size))
            if len(rows):
                blamed[rows] = culprits(self.checks, readings, means, rows)
            nats = np.maximum(nats, limit * shares.max(0) ** 2)
        # The strangest of so many variables is less of a surprise.
        surprise = (nats / np.log(10) - np.log10(len(names))).clip(0).round(3)
        unfamiliar = surprise > self.threshold
        return Verdicts(surprise, unfamiliar, np.where(unfamiliar, names[blamed], ""))

    @property
    def reaches(self) -> np.ndarray:
        """(variables,) how far beyond its fitted range a reading is always flagged."""
        low, high = self.model.ranges()
        return _FAR * np.maximum(high - low, [sensor.deviation for sensor in self.model.sensors])

    def _by_mechanisms(
        self, series: Series, readings: Readings
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A row is familiar if any regime has held throughout, or the likeliest by then holds."""
        model = self.model
        columns = zip(model.sensors, series.select(model.names).values.T, strict=True)
        still = np.array([_stillness(sensor, column, self.limit) for sensor, column in columns])
        still[model.inputs] *= ~readings.seen[model.inputs]  # one may be held for any time
        accounts = [np.full(series.n_rows, place) for place in range(len(model.places))]
        if len(accounts) > 1:
            accounts.insert(0, filtered(model.log_likelihood(readings), model.chain.rate).argmax(1))
        every = np.array([self._strangeness(readings, places, still) for places in accounts])
        nats, blamed, size = np.take_along_axis(every, every[:, :1].argmin(0)[None], 0)[0]
        return nats, blamed.astype(int), size

    def _strangeness(
        self, readings: Readings, places: np.ndarray, still: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(rows,) under the regimes at these `places`: the nats, the variable most to blame, and
        the largest lasting departure in standard errors.

        `still` (variables, rows) has the nats of frozen and silent sensors.
        """
        nats, blame, watched = still.copy(), still.copy(), []
        distrusted, sizes = still > self.limit / 2, np.where(still > self.limit, np.inf, 0.0)
        for at, mechanism in enumerate(self.model.mechanisms):
            own = self.model.places[places, mechanism.variable] == at
            if own.any() and mechanism.variable not in self.model.inputs:
                prediction, charts = mechanism.predict(readings), self.charts[at]
                rows = np.flatnonzero(own & prediction.known)
                leaps = charts.leap.surprise(_jolts(prediction.standardised[rows], np.abs))
                distrusted[mechanism.variable, rows[leaps > _SUSPICIOUS]] = True
                watched.append((mechanism, charts, prediction, np.flatnonzero(own), rows, leaps))
        for mechanism, charts, prediction, own, rows, leaps in watched:
            variable, excused = mechanism.variable, np.zeros(len(rows), dtype=bool)
            for cause, lag in mechanism.links:
                if cause != variable:  # what a doubtful reading sets off is laid at its door
                    misled = distrusted[cause, rows - lag]
                    blame[cause, rows[misled]] += leaps[misled] + 1
                    excused |= misled
            nats[variable, rows] = np.maximum(nats[variable, rows], leaps)
            if len(rows := rows[~excused]):
                level, size, gain = _signs(mechanism, prediction.at(rows), readings, rows)
                lasting = charts.surprise(level, size, gain)
                # A row that cannot be judged keeps the last answer, for which the blame fades.
                latest = np.searchsorted(rows, own, side="right")
                surprise = np.append(0, lasting)[latest]
                nats[variable, own] = np.maximum(nats[variable, own], surprise)
                blame[variable, own] += surprise / (1 + own - rows[latest - 1]).clip(1)
                # The level's surprise has a ceiling, at which the larger departure is to blame.
                blame[variable, rows] *= 1 + np.abs(level - charts.level.centre) / charts.level.cut
                blame[variable, rows] += leaps[~excused]
                far = running_mean(level - charts.level.centre, LEVEL_SPAN) / charts.level.spread
                # A standing alarm doubles its distance, which is no evidence.
                sizes[variable, rows] += np.maximum(np.abs(far), np.sqrt(2 * lasting) / 2)
        return nats.max(0), blame.argmax(0), sizes.max(0)


def _signs(
    mechanism: Mechanism, prediction: Prediction, readings: Readings, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(rows,) the scores for a change in the level, the noise's size and the gain.

    The `prediction` is of these rows.
    """
    shocks = prediction.standardised
    expected = readings.values[mechanism.variable, rows] - prediction.residual
    swings = np.tanh(_jolts(expected - expected[0], np.positive) / prediction.scale)
    every = np.zeros(len(readings.start))
    size = np.sqrt(prediction.scale**2 + prediction.doubt)
    residual, unsure = prediction.residual, prediction.guess
    every[rows] = (residual - residual.clip(-unsure, unsure)) / size
    level = mechanism.accumulated(every, readings.start)[rows]
    return level, _jolts(shocks, np.abs), _jolts(shocks, np.tanh) * swings


def _jolts(values: np.ndarray, shape: np.ufunc) -> np.ndarray:
    """(rows,) a function of the values less their own running mean, which a drift leaves alone."""
    return shape(values - running_mean(values, QUICK_SPAN)) if len(values) else values


def _stillness(sensor: Sensor, readings: np.ndarray, limit: float) -> np.ndarray:
    """(rows,) nats, of a sensor that has frozen or fallen silent.

    A run reaches the `limit` at a little over twice the length of the longest fitted one.
    """
    repeats = run_lengths(np.append(False, readings[1:] == readings[:-1]))
    gaps = run_lengths(np.isnan(readings))
    shares = (
        repeats / (2 * sensor.longest_repeat + SILENT / 2),
        gaps / (2 * sensor.longest_gap + SILENT),
    )
    return limit * np.maximum(*shares) ** 2
