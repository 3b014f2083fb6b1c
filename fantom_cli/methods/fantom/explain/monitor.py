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
    """The control charts of one mechanism."""

    level: LevelChart
    size: ScoreChart
    leap: OutlierChart
    slow_size: ScoreChart = ScoreChart()
    gain: ScoreChart = ScoreChart()

    @classmethod
    def fit(
        cls, mechanism: Mechanism, readings: Readings, among: np.ndarray, chance: float
    ) -> "Charts":
        """To the healthy rows of the mask `among`, which may each raise an alarm by `chance`."""
        every = np.arange(len(among))
        rows = np.flatnonzero(among & mechanism.can_judge(readings, every))[-_MOST_ROWS:]
        if len(rows) < SILENT:  # the labels have moved away from the rows that it was fitted to
            rows = np.flatnonzero(mechanism.has_past(readings, every))
        prediction = mechanism.predict_at(readings, rows)
        level, size, gain = _statistics(mechanism, prediction, readings, rows)
        # Akaike's final prediction error: new rows are missed by more than the fitted ones.
        used = min(1 / 2, np.count_nonzero(mechanism.weights) / len(rows))
        size *= np.sqrt((1 + used) / (1 - used))
        floor = readings.sensors[mechanism.variable].resolution / prediction.scale.mean()
        return cls(
            LevelChart.fit(level, floor, chance),
            ScoreChart.fit(size, floor, chance, QUICK_SPAN),
            OutlierChart.fit(size, floor),
            ScoreChart.fit(size, floor, chance, SLOW_SPAN),
            ScoreChart.fit(gain, floor, chance, SLOW_SPAN),
        )

    def surprise(self, level: np.ndarray, size: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """(rows,) nats of a lasting change. The charts of the noise get fewer false alarms."""
        slow = np.maximum(self.slow_size.surprise(size), self.gain.surprise(gain)) - np.log(8)
        return np.max([self.level.surprise(level), self.size.surprise(size) - np.log(2), slow], 0)


class Watch(NamedTuple):
    """A model, with all that is needed to monitor new rows."""

    model: SwitchingModel
    charts: list[Charts]  # for each of the model's mechanisms
    checks: list[CrossCheck]
    false_alarms: float  # the share of healthy rows that may be flagged

    @classmethod
    def fit(
        cls, model: SwitchingModel, recording: Recording, places: np.ndarray, false_alarms: float
    ) -> "Watch":
        """`places` (rows,) are those of the regimes, and -1 for a row that is in none."""
        chance = false_alarms / len(model.names)

        def charted(at: int) -> Charts:
            among = rows_of_mechanism(model, at, places)
            return Charts.fit(model.mechanisms[at], recording.readings, among, chance)

        charts = list(side_by_side(charted, range(len(model.mechanisms))))
        return cls(model, charts, fit_cross_checks(recording, chance), false_alarms)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Watch":
        charts, checks = unpack("chart", arrays, Charts), unpack("check", arrays, CrossCheck)
        return cls(
            SwitchingModel.from_arrays(arrays), charts, checks, float(arrays["false_alarms"])
        )

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = self.model.arrays() | pack("chart", self.charts) | pack("check", self.checks)
        return arrays | {"false_alarms": np.array(self.false_alarms)}

    @property
    def threshold(self) -> float:
        """The surprise beyond which a row is unfamiliar."""
        return float(-np.log10(self.false_alarms))

    @property
    def limit(self) -> float:
        """The same for each single variable, in nats."""
        return float(np.log(len(self.model.names) / self.false_alarms))

    @property
    def reaches(self) -> np.ndarray:
        """(variables,) how far beyond its fitted range a reading is always flagged."""
        low, high = self.model.ranges()
        return _FAR * np.maximum(high - low, [sensor.deviation for sensor in self.model.sensors])

    def judge(self, series: Series, readings: Readings) -> Verdicts:
        """Each recording is judged alone, so that no alarm is carried into the next."""
        parts = [] if series.recording is None else stretches(pd.factorize(series.recording)[0])
        if len(parts) < 2:
            return self._judge(series, readings)
        recordings = (series.between(rows.start, rows.stop) for rows in parts)
        verdicts = [self._judge(part, self.model.read(part)) for part in recordings]
        return Verdicts(*map(np.concatenate, zip(*verdicts, strict=True)))

    def _judge(self, series: Series, readings: Readings) -> Verdicts:
        """By the mechanisms, then by the fitted range, and then by the cross-checks."""
        names, limit = np.array(self.model.names), self.limit
        nats, blamed, departure = self._by_likeliest_regime(series, readings)
        low, high = self.model.ranges()[..., None]
        beyond = np.abs(readings.values - readings.values.clip(low, high)) * readings.seen
        range_nats, is_alarm = limit * (beyond / self.reaches[:, None]) ** 2, nats > limit
        blamed, departure = np.where(is_alarm, blamed, range_nats.argmax(0)), departure * is_alarm
        nats = np.maximum(nats, range_nats.max(0))
        if self.checks:
            means, shares = np.stack([check.strays(readings) for check in self.checks], 1)
            sizes = np.abs(means) / np.array([[check.spread] for check in self.checks])
            # A sensor is at fault, and not a mechanism, if that accounts for more.
            rows = np.flatnonzero((shares.max(0) > 1) & (sizes.max(0) > departure))
            if len(rows):
                blamed[rows] = culprits(self.checks, readings, means, rows)
            nats = np.maximum(nats, limit * shares.max(0) ** 2)
        # Bonferroni's correction: the strangest of many variables is less of a surprise.
        surprise = (nats / np.log(10) - np.log10(len(names))).clip(0).round(3)
        unfamiliar = surprise > self.threshold
        return Verdicts(surprise, unfamiliar, np.where(unfamiliar, names[blamed], ""))

    def _by_likeliest_regime(self, series: Series, readings: Readings) -> tuple[np.ndarray, ...]:
        """`_strangeness` under the least surprising sequence of regimes, for each row.

        The sequences are the filtered regimes, and each regime holding throughout.
        """
        model = self.model
        columns = zip(model.sensors, series.select(model.names).values.T, strict=True)
        stuck = np.array([_stuck(sensor, column, self.limit) for sensor, column in columns])
        stuck[model.inputs] *= ~readings.seen[model.inputs]  # an input may be held for any time
        sequences = [np.full(series.n_rows, place) for place in range(len(model.places))]
        if len(sequences) > 1:
            sequences.insert(
                0, filtered(model.log_likelihood(readings), model.chain.rate).argmax(1)
            )
        every = np.array([self._strangeness(readings, places, stuck) for places in sequences])
        nats, blamed, departure = np.take_along_axis(every, every[:, :1].argmin(0)[None], 0)[0]
        return nats, blamed.astype(int), departure

    def _strangeness(
        self, readings: Readings, places: np.ndarray, stuck: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """(rows,) the nats, the variable to blame, and the largest departure in standard errors.

        `places` (rows,) are the regimes, and `stuck` (variables, rows) the nats of `_stuck`.
        """
        nats, blame, watched = stuck.copy(), stuck.copy(), []
        distrusted, departures = stuck > self.limit / 2, np.where(stuck > self.limit, np.inf, 0.0)
        # Single outliers come first, since they excuse what follows from them.
        for at, mechanism in enumerate(self.model.mechanisms):
            acting = np.flatnonzero(rows_of_mechanism(self.model, at, places))
            if len(acting) and mechanism.variable not in self.model.inputs:
                prediction, charts = mechanism.predict(readings), self.charts[at]
                rows = acting[prediction.known[acting]]
                leaps = charts.leap.surprise(np.abs(_detrended(prediction.standardised[rows])))
                distrusted[mechanism.variable, rows[leaps > _SUSPICIOUS]] = True
                watched.append((mechanism, charts, prediction, acting, rows, leaps))
        for mechanism, charts, prediction, acting, rows, leaps in watched:
            variable, excused = mechanism.variable, np.zeros(len(rows), dtype=bool)
            for cause, lag in mechanism.links:
                if cause != variable:  # a distrusted cause takes the blame for its effect
                    follows = distrusted[cause, rows - lag]
                    blame[cause, rows[follows]] += leaps[follows] + 1
                    excused |= follows
            nats[variable, rows] = np.maximum(nats[variable, rows], leaps)
            if not len(rows := rows[~excused]):
                continue
            level, size, gain = _statistics(mechanism, prediction.at(rows), readings, rows)
            lasting, offset = charts.surprise(level, size, gain), level - charts.level.centre
            # A row that cannot be judged keeps the last answer, for which the blame fades.
            latest = np.searchsorted(rows, acting, side="right")
            surprise = np.append(0, lasting)[latest]
            nats[variable, acting] = np.maximum(nats[variable, acting], surprise)
            blame[variable, acting] += surprise / (1 + acting - rows[latest - 1]).clip(1)
            # The level's surprise has a ceiling, at which the larger offset is to blame.
            blame[variable, rows] *= 1 + np.abs(offset) / charts.level.cut
            blame[variable, rows] += leaps[~excused]
            # A chart doubles its distance during an alarm, which is undone here.
            errors = np.abs(running_mean(offset, LEVEL_SPAN)) / charts.level.spread
            departures[variable, rows] += np.maximum(errors, np.sqrt(2 * lasting) / 2)
        return nats.max(0), blame.argmax(0), departures.max(0)


def rows_of_mechanism(model: SwitchingModel, at: int, places: np.ndarray) -> np.ndarray:
    """(rows,) whether the model's mechanism `at` acts, given the regimes' `places` or -1."""
    return (model.places[places, model.mechanisms[at].variable] == at) & (places >= 0)


def _statistics(
    mechanism: Mechanism, prediction: Prediction, readings: Readings, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(rows,) what shows a change in the level, in the noise's size and in the gain.

    The `prediction` is of these rows.
    """
    residual, unsure = prediction.residual, prediction.guess
    deviation = np.sqrt(prediction.scale**2 + prediction.doubt)
    sure = np.zeros(len(readings.start))
    sure[rows] = (residual - residual.clip(-unsure, unsure)) / deviation
    level = mechanism.accumulated(sure, readings.start)[rows]
    expected = readings.values[mechanism.variable, rows] - residual
    swings = np.tanh(_detrended(expected - expected[0]) / prediction.scale)
    shocks = _detrended(prediction.standardised)
    return level, np.abs(shocks), np.tanh(shocks) * swings


def _detrended(values: np.ndarray) -> np.ndarray:
    """(rows,) less their running mean, so that a drift does not show in them."""
    return values - running_mean(values, QUICK_SPAN) if len(values) else values


def _stuck(sensor: Sensor, readings: np.ndarray, limit: float) -> np.ndarray:
    """(rows,) the nats of a sensor that has frozen or fallen silent.

    A run reaches the `limit` at a little over twice the length of the longest fitted one.
    """
    repeats = run_lengths(np.append(False, readings[1:] == readings[:-1]))
    frozen = repeats / (2 * sensor.longest_repeat + SILENT / 2)
    silent = run_lengths(np.isnan(readings)) / (2 * sensor.longest_gap + SILENT)
    return limit * np.maximum(frozen, silent) ** 2
