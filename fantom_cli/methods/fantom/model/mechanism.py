"""One variable's mechanism, which can be fitted to, predict, score and sample any rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, ndtr

from fantom_cli.methods.fantom.model.network import Network, bounded_log_scale
from fantom_cli.methods.fantom.model.readings import SILENT, Readings, stretches
from fantom_cli.methods.fantom.stats.dependence import (
    autocorrelation_time,
    autoregression,
    tracked_level,
)
from fantom_cli.methods.fantom.stats.fourier import tracked_waves, waves
from fantom_cli.methods.fantom.stats.regression import least_squares
from fantom_cli.methods.fantom.stats.scaling import TAIL_FREEDOM, Scaling, robust_deviation

SCORES = np.linspace(-3.3, 3.3, 133)  # the noise is held as its quantiles at these normal scores
_LARGEST_ROOT = 0.999  # of the memory, so that a departure cannot grow by itself
_DITHER = 0.1  # deviations, or half the sensor's step: ties then take the middle of their scores
_UNSURE = 0.7  # of an extrapolation, by which a curve may be off
_ROWS_AT_ONCE = 8000  # which stay in the cache

_KEPT_ROWS = 6_000_000  # of predictions that several answers ask for: 250 MB


class Prediction(NamedTuple):
    """Each is (rows,), in the data's units."""

    residual: np.ndarray  # the reading less its expected value; 0 where it is not `known`
    drift: np.ndarray  # the part of the residual that the earlier ones foretell
    scale: np.ndarray  # of the noise
    doubt: np.ndarray  # the variance that is added by inputs and cycles which were only forecast
    guess: np.ndarray  # how far the expected value may be off, beyond the fitted range
    known: np.ndarray  # whether the variable was read, and has its past and no silent cause

    @property
    def standardised(self) -> np.ndarray:
        return (self.residual - self.drift) / np.sqrt(self.scale**2 + self.doubt)

    def at(self, rows: np.ndarray) -> "Prediction":
        return Prediction(*(own[rows] for own in self))


class Mechanism(NamedTuple):
    """x = centre + unit · (location(terms) + exp(log_scale(terms)) · noise) + cycles + drift.

    A term is one cause at one lag. The networks take a constant and the standardised terms.
    """

    variable: int
    centre: float
    unit: float
    causes: np.ndarray  # (terms,)
    lags: np.ndarray  # (terms,)
    centres: np.ndarray  # (terms,)
    units: np.ndarray  # (terms,)
    location: Network
    log_scale: Network
    errors: np.ndarray  # (draws, weights) of the location, from Laplace's approximation
    frequencies: np.ndarray  # (cycles,) turns a row
    drift_span: float = 0.0  # rows over which its level is followed; 0 if it holds still
    # The rest comes from `fit`.
    amplitudes: np.ndarray = np.empty(0)  # (2 * cycles,) of each sine and cosine
    bounds: np.ndarray = np.empty((2, 0))  # (2, terms) the fitted range, standardised
    slopes: np.ndarray = np.empty(0)  # (terms,) of the nearest straight line, in the data's units
    tails: np.ndarray = np.empty((2, 0))  # (2, terms) standardised slopes beyond either bound
    noise: np.ndarray = SCORES  # (scores,) quantiles, with a mean of 0 and a deviation near 1
    skew: float = 0.0  # the noise's mean, through which a cause of the scale moves the variable too
    spread: float = 1.0  # what the scale is multiplied by, so that the noise has that deviation
    dependence: float = 1.0  # the integrated autocorrelation time of the noise, or of its size
    span: np.ndarray = np.zeros(3)  # the least, the mean and the largest of the fitted readings
    partners: np.ndarray = np.empty(0, dtype=int)  # variables whose noise it shares
    loadings: np.ndarray = np.empty(0)  # (partners,) of its normal score on theirs

    def fit(self, readings: Readings, rows: np.ndarray, floor: float) -> "Mechanism":
        """With the level, cycles and noise of these rows, which must have their past.

        The networks' shapes come from the search for the graph. No noise is finer than `floor`.
        """
        raw, terms = readings.values[self.variable, rows], self.terms(readings, rows)
        inputs = (terms - self.centres[:, None]) / self.units[:, None]
        bounds = np.array([inputs.min(1), inputs.max(1)])
        fitted = self._replace(bounds=bounds, tails=0 * bounds)
        expected, scale = fitted.moments(terms)
        usual = Scaling.fit(raw - expected)  # or one outlier would set the level
        residual = (raw - expected).clip(usual.low, usual.high)
        size = scale / scale.mean()
        basis = np.vstack([np.ones(len(rows)), size - 1, waves(self.frequencies, rows)])
        weights = least_squares(basis / size, residual / size, np.eye(len(basis))[1] / len(rows))
        residual -= weights @ basis
        noise = (residual - tracked_level(residual, basis[0], self.drift_span)) / scale
        spread = max(float(robust_deviation(noise)), floor / scale.mean())
        _, places, counts = np.unique(raw, return_inverse=True, return_counts=True)
        reach = np.maximum(_DITHER, np.sqrt(3) * floor / scale / spread) * (counts[places] > 1)
        dither = reach * np.random.default_rng(0).uniform(-1, 1, len(rows))
        quantiles = np.quantile(noise / spread + dither, ndtr(SCORES))
        quantiles -= np.average(quantiles, weights=np.exp(-(SCORES**2) / 2))
        linear = (
            self.location.linear + np.eye(1 + len(terms))[0] * (weights[0] - weights[1]) / self.unit
        )
        fitted = fitted._replace(
            location=self.location._replace(linear=linear),
            amplitudes=weights[2:],
            skew=weights[1] / scale.mean() / spread,
            noise=quantiles + 1e-3 * SCORES,  # so that clipped ones still rise
            spread=spread,
            dependence=max(autocorrelation_time(noise), autocorrelation_time(np.abs(noise))),
            span=np.array([raw.min(), raw.mean(), raw.max()]),
        )
        return fitted._replace(**fitted._straightened(terms))

    def terms(self, readings: Readings, rows: np.ndarray) -> np.ndarray:
        """(terms, rows). No lag crosses a break: the stretch's first row stands in."""
        return self._lagged(readings.values, readings, rows)

    def has_past(self, readings: Readings, rows: np.ndarray) -> np.ndarray:
        """(rows,) whether the variable was read, and its longest lag lies within the stretch."""
        reach = rows - readings.start[rows]
        return readings.seen[self.variable, rows] & (reach >= self.lags.max(initial=0))

    def can_judge(self, readings: Readings, rows: np.ndarray) -> np.ndarray:
        """(rows,) whether it has its past, and no cause has fallen silent."""
        known = self.has_past(readings, rows)
        if readings.is_doubtful[self.causes].any():
            known &= (self._lagged(readings.silence, readings, rows) <= SILENT).all(0)
        return known

    def moments(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(..., rows) the expected value without cycles, and the scale, from (..., terms, rows).

        Beyond the fitted range the location goes on in a straight line, and the scale stays.
        """
        inputs = (terms - self.centres[:, None]) / self.units[:, None]
        inside = np.ones((*terms.shape[:-2], 1 + len(self.causes), terms.shape[-1]))
        inside[..., 1:, :] = np.minimum(
            np.maximum(inputs, self.bounds[0, :, None]), self.bounds[1, :, None]
        )
        location = self.location.output(inside)
        if (beyond := inputs - inside[..., 1:, :]).any():
            location += self.tails[0] @ np.minimum(beyond, 0) + self.tails[1] @ np.maximum(
                beyond, 0
            )
        log_scale = bounded_log_scale(self.log_scale.output(inside))
        scale = self.unit * self.spread * np.exp(log_scale)
        return self.centre + self.unit * location + self.skew * scale, scale

    def predict(self, readings: Readings) -> Prediction:
        """Of every row, from that row's causes and the rows before it."""
        if id(self) in readings.predicted:
            return readings.predicted[id(self)][1]
        every = np.arange(len(readings.start))
        residual, drift, scale, doubt, guess, known = self._untracked(readings, every)
        sizes = np.hypot(*self.amplitudes.reshape(-1, 2).T)
        for own in stretches(readings.start) if len(sizes) else ():
            reach = 2 * (sizes.sum() + SCORES[-1] * scale[own])  # or a fault would ring on
            tame = residual[own].clip(-reach, reach)
            cycles, variance = tracked_waves(tame, known[own], self.frequencies, sizes)
            residual[own] -= cycles
            doubt[own] += variance
        for own in stretches(readings.start) if self.drift_span else ():
            drift[own] = tracked_level(residual[own], known[own], self.drift_span)
        prediction = Prediction(residual * known, drift * known, scale, doubt, guess, known)
        if len(readings.predicted) * len(every) < _KEPT_ROWS:
            readings.predicted[id(self)] = self, prediction  # held, so that its id stays its own
        return prediction

    def predict_at(self, readings: Readings, rows: np.ndarray) -> Prediction:
        """Of these rows. The others are needed only to follow cycles or a drift."""
        if len(self.frequencies) or self.drift_span or id(self) in readings.predicted:
            return self.predict(readings).at(rows)
        found = self._untracked(readings, rows)
        return found._replace(residual=found.residual * found.known)

    def log_prob(self, prediction: Prediction) -> np.ndarray:
        """(rows,) under Student's t, so that no outlier or tied value decides. NaN if not known."""
        variance = prediction.scale**2 + prediction.doubt + prediction.guess**2
        half = (TAIL_FREEDOM + 1) / 2
        constant = gammaln(half) - gammaln(TAIL_FREEDOM / 2) - np.log(np.pi * TAIL_FREEDOM) / 2
        # The drift is followed through other regimes' rows too, which may have misled it.
        square = np.minimum((prediction.residual - prediction.drift) ** 2, prediction.residual**2)
        misfit = half * np.log1p(square / variance / TAIL_FREEDOM)
        return np.where(prediction.known, constant - misfit - np.log(variance) / 2, np.nan)

    def to_normal(self, noise: np.ndarray) -> np.ndarray:
        """The normal scores of standardised residuals: the flow."""
        return _interpolated(noise, self.noise, SCORES)

    def from_normal(self, scores: np.ndarray) -> np.ndarray:
        """The flow's inverse."""
        return _interpolated(scores, SCORES, self.noise)

    def sample(self, terms: np.ndarray, time: np.ndarray, scores: np.ndarray | None) -> np.ndarray:
        """(rows,) from `terms` (terms, rows), the rows' places, and normal `scores` if any."""
        expected, scale = self.moments(terms)
        if len(self.frequencies):
            expected += self.amplitudes @ waves(self.frequencies, time)
        return expected if scores is None else expected + scale * self.from_normal(scores)

    def perturbed(self, step: float) -> "Mechanism":
        """With weights (1 + draws, ...): its own, then those moved by `step` times each error."""
        errors = np.vstack([np.zeros(self.errors.shape[1]), step * self.errors])
        errors = errors if step else errors[:1]
        return self._replace(location=self.location.with_weights(self.location.flat + errors))

    def draw(self, at: int) -> "Mechanism":
        """One of a `perturbed` mechanism's."""
        return self._replace(location=Network(*(weights[at] for weights in self.location)))

    def accumulated(self, residual: np.ndarray, start: np.ndarray) -> np.ndarray:
        """(rows,) the residuals as the variable's own lags carry them on, within each stretch."""
        own = self.causes == self.variable
        feedback = np.bincount(self.lags[own], -self.slopes[own], 1) + 0.0
        feedback[0] = 1
        root = np.abs(np.roots(feedback)).max(initial=_LARGEST_ROOT)
        feedback *= (_LARGEST_ROOT / root) ** np.arange(len(feedback))
        return np.concatenate([autoregression(residual[own], feedback) for own in stretches(start)])

    def _straightened(self, terms: np.ndarray) -> dict[str, Any]:
        """The nearest line's slopes, and those over the outer quarter of each cause's range.

        A network's own slope at a bound can be anything, above all for a quantised cause.
        """
        inputs = (terms - terms.mean(1, keepdims=True)) / self.units[:, None]
        expected = self.moments(terms)[0] / self.unit
        slopes = least_squares(inputs, expected - expected.mean())
        tails, some = np.array([slopes, slopes]), terms[:, :: 1 + terms.shape[1] // len(SCORES)]
        for term in np.flatnonzero((self.causes != self.variable) & (np.ptp(terms, axis=1) > 0)):
            places, moved = (
                np.linspace(terms[term].min(), terms[term].max(), 5),
                np.array([some] * 5),
            )
            moved[:, term] = places[:, None]
            rises = np.diff(self.moments(moved)[0].mean(1)) / np.diff(places)
            tails[:, term] = rises[[0, -1]] * self.units[term] / self.unit
        return {"slopes": slopes * self.unit / self.units, "tails": tails}

    def _lagged(self, table: np.ndarray, readings: Readings, rows: np.ndarray) -> np.ndarray:
        """(terms, rows) from `table` (variables, all rows)."""
        earlier = np.maximum(rows - self.lags[:, None], readings.start[rows])
        return table.take(earlier + table.shape[1] * self.causes[:, None])

    def _untracked(self, readings: Readings, rows: np.ndarray) -> Prediction:
        """With the cycles and the drift still in the residuals."""
        chunks = np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE)
        parts = zip(*(self._predict(readings, own) for own in chunks), strict=True)
        return Prediction(*map(np.concatenate, parts))

    def _predict(self, readings: Readings, rows: np.ndarray) -> Prediction:
        terms = self.terms(readings, rows)
        expected, scale = self.moments(terms)
        low, high = self.centres[:, None] + self.units[:, None] * self.bounds[..., None]
        # Where its causes have pushed a variable out of range, its restoring force is a guess too.
        pulls, own = np.abs(self.slopes), self.causes == self.variable
        pulls[own] = abs(1 - self.slopes[own].sum()) / max(1, own.sum()) * (not own.all())
        guess = _UNSURE * pulls @ np.abs(terms - terms.clip(low, high))
        doubt, known = readings.variance[self.variable, rows], self.can_judge(readings, rows)
        if readings.is_doubtful[self.causes].any():
            doubt += self.slopes**2 @ self._lagged(readings.variance, readings, rows)
        return Prediction(
            readings.values[self.variable, rows] - expected, 0 * scale, scale, doubt, guess, known
        )


def _interpolated(values: np.ndarray, knots: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Piecewise linear, and beyond the knots at their mean slope, so that it can be undone."""
    beyond = values - values.clip(knots[0], knots[-1])
    return np.interp(values, knots, images) + beyond * np.ptp(images) / np.ptp(knots)
