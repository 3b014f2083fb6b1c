"""One variable's mechanism, which can predict, score and sample any rows."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz
from scipy.special import gammaln

from fantom_cli.methods.fantom.model.basis import Basis
from fantom_cli.methods.fantom.model.noise import SCORES, Memory, interpolated, lag_weights
from fantom_cli.methods.fantom.model.readings import SILENT, Readings, stretches
from fantom_cli.methods.fantom.stats.dependence import autoregression
from fantom_cli.methods.fantom.stats.fourier import tracked_waves, waves

_LARGEST_ROOT = 0.999  # of the variable's own lags, so that a departure cannot grow by itself
_UNSURE = 0.7  # the share of an extrapolation by which a curve may be off
_FREEDOM = 5.0  # of Student's t, under which rows are labelled
_MEMORY_FAILS = 0.05  # the chance that a row is better predicted without the memory
_CACHED_ROWS, _CHUNK_ROWS = 4000, 100_000  # whose features fit the cache, and terms the memory
_KEPT_ROWS = 6_000_000  # the size of the cache of predictions: 250 MB


class Prediction(NamedTuple):
    """Each is (rows,), in the data's units."""

    residual: np.ndarray  # the reading less its expected value; 0 where it is not `known`
    drift: np.ndarray  # the part of the residual that the earlier ones predict
    scale: np.ndarray  # of the noise
    doubt: np.ndarray  # the variance that is added by causes and cycles which were only forecast
    guess: np.ndarray  # how far the expected value may be off, out of range or without a past
    known: np.ndarray  # whether the variable was read, and has its past and no silent cause

    @property
    def standardised(self) -> np.ndarray:
        return (self.residual - self.drift) / np.sqrt(self.scale**2 + self.doubt)

    def at(self, rows: np.ndarray) -> "Prediction":
        return Prediction(*(field[rows] for field in self))


class NearMisses(NamedTuple):
    """Edges that are not listed, with the posterior that their weights would have if they were."""

    lines: Basis
    weights: np.ndarray  # (edges,)
    errors: np.ndarray  # (any, edges) a root of their covariance
    shifts: np.ndarray  # (edges, features) what a unit of each takes from the mechanism's weights


class Mechanism(NamedTuple):
    """x = weights · features + cycles + residual, residual = memory + scale · flow(z).

    The log of the scale is a weighted sum of the same features, and z is standard normal.
    """

    variable: int
    basis: Basis
    weights: np.ndarray  # (features,) in the data's units
    errors: np.ndarray  # (any, features) a root of the weights' covariance
    seed: int  # of its draws. Mechanisms that were fitted together share it, and so err together.
    log_scale: np.ndarray  # (features,)
    scale_bounds: np.ndarray  # (2,) the least and the largest log of the scale
    near_misses: NearMisses
    slopes: np.ndarray  # (terms,) the mean change for one unit of each
    span: np.ndarray  # (3,) the least, the mean and the largest of the fitted readings
    memory: Memory = Memory()
    frequencies: np.ndarray = np.empty(0)  # (cycles,) turns a row, of those that no calendar has
    amplitudes: np.ndarray = np.empty(0)  # (2 * cycles,) of each sine and cosine
    noise: np.ndarray = SCORES  # (scores,) quantiles, with a mean of 0 and a deviation near 1
    dependence: float = 1.0  # the integrated autocorrelation time of the noise, or of its size
    partners: np.ndarray = np.empty(0, dtype=int)  # variables whose noise it shares
    loadings: np.ndarray = np.empty(0)  # (partners,) of its normal score on theirs

    @property
    def links(self) -> list[tuple[int, int]]:
        """The cause and the lag of each term that is a variable, its own past included."""
        return [*dict.fromkeys(term[:2] for term in self.basis.terms if term.source >= 0)]

    @property
    def causes(self) -> set[int]:
        """The other variables that it follows."""
        return {cause for cause, _ in self.links} - {self.variable}

    def is_edge(self, cause: int, lag: int) -> np.ndarray:
        """(terms,) whether each term is the reading of `cause` at `lag`."""
        return (self.basis.sources == cause) & (self.basis.lags == lag) & (self.basis.spans == 1)

    def reach(self, cause: int, longest: int) -> np.ndarray:
        """(terms, 1 + longest) the weight of each term's slope in the cause's strength at each lag.

        A term that rose earlier lowered the residual then, and the noise's memory carries that on.
        """
        weights = lag_weights(self.basis.lags, self.basis.spans, longest)
        weights *= (self.basis.sources == cause)[:, None]
        if not len(self.memory.lags):
            return weights
        return weights - weights @ np.triu(toeplitz(self.memory.response(longest)))

    def strength(self, cause: int, lags: Collection[int]) -> float:
        """The mean change for one unit more of the `cause` at these lags, with all else held."""
        longest = max(lags, default=0)
        by_lag = self.slopes @ self.reach(cause, longest)
        if cause == self.variable:
            by_lag += self.memory.response(longest)
        return float(by_lag[list(lags)].sum())

    def terms(self, readings: Readings, rows: np.ndarray) -> np.ndarray:
        """(terms, rows) the values of its terms."""
        return readings.lagged(self.basis.terms, rows)

    def has_past(self, readings: Readings, rows: np.ndarray) -> np.ndarray:
        """(rows,) whether the variable was read, and its longest lag lies within the stretch."""
        longest = self.basis.lags[self.basis.spans == 1].max(initial=0)
        return readings.seen[self.variable, rows] & (rows - readings.start[rows] >= longest)

    def can_judge(self, readings: Readings, rows: np.ndarray) -> np.ndarray:
        """(rows,) whether it has its past, and no cause has fallen silent."""
        known = self.has_past(readings, rows)
        for cause, lag in self.links:
            if readings.is_doubtful[cause]:
                known &= readings.silence[cause, readings.earlier(rows, lag)] <= SILENT
        return known

    def moments(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows,) the expected value without cycles or memory, and the scale, from the terms."""
        both = np.array([self.weights, self.log_scale])
        chunks = np.array_split(terms, 1 + terms.shape[1] // _CACHED_ROWS, axis=1)
        expected, logs = np.hstack([both @ self.basis.features(chunk) for chunk in chunks])
        return expected, np.exp(logs.clip(*self.scale_bounds))

    def cycles(self, rows: np.ndarray) -> np.ndarray:
        """Its cycles at `rows`, of any shape, with the phase of the fitted recording."""
        return (self.amplitudes @ waves(self.frequencies, rows.ravel())).reshape(rows.shape)

    def predict(self, readings: Readings) -> Prediction:
        """Predicts every row from that row's causes and the rows before it."""
        if id(self) in readings.predicted:
            return readings.predicted[id(self)][1]
        every = np.arange(len(readings.start))
        residual, drift, scale, doubt, guess, known = self._untracked(readings, every)
        sizes = np.hypot(*self.amplitudes.reshape(-1, 2).T)
        for run in stretches(readings.start) if len(sizes) else ():
            reach = 2 * (sizes.sum() + SCORES[-1] * scale[run])  # unclipped, a fault would ring on
            clipped = residual[run].clip(-reach, reach)
            cycles, variance = tracked_waves(clipped, known[run], self.frequencies, sizes)
            residual[run] -= cycles
            doubt[run] += variance
        if len(self.memory.lags):
            drift = self.memory.weights @ self.memory.terms(residual, known, readings.start)
            doubt += scale**2 * self.memory.doubt(known, readings.start)
        prediction = Prediction(residual * known, drift * known, scale, doubt, guess, known)
        if len(readings.predicted) * len(every) < _KEPT_ROWS:
            readings.predicted[id(self)] = self, prediction  # held, so that the id is not reused
        return prediction

    def predict_at(self, readings: Readings, rows: np.ndarray) -> Prediction:
        """Predicts these rows. Only cycles or a memory make it predict the others too."""
        if len(self.frequencies) or len(self.memory.lags) or id(self) in readings.predicted:
            return self.predict(readings).at(rows)
        found = self._untracked(readings, rows)
        return found._replace(residual=found.residual * found.known)

    def log_prob(self, prediction: Prediction) -> np.ndarray:
        """(rows,) the log density under Student's t, so that no outlier decides; NaN if unknown."""
        variance = prediction.scale**2 + prediction.doubt + prediction.guess**2
        half = (_FREEDOM + 1) / 2
        constant = gammaln(half) - gammaln(_FREEDOM / 2) - np.log(np.pi * _FREEDOM) / 2
        # The memory also runs through the rows of other regimes, after which it may be wrong.
        misses = np.array([prediction.residual - prediction.drift, prediction.residual])
        fits = -half * np.log1p(misses**2 / variance / _FREEDOM)
        fit = np.logaddexp(fits[0] + np.log(1 - _MEMORY_FAILS), fits[1] + np.log(_MEMORY_FAILS))
        return np.where(prediction.known, constant + fit - np.log(variance) / 2, np.nan)

    def to_normal(self, noise: np.ndarray) -> np.ndarray:
        """The normal scores of standardised residuals: the flow."""
        return interpolated(noise, self.noise, SCORES)

    def from_normal(self, scores: np.ndarray) -> np.ndarray:
        """The flow's inverse. `SCORES` are evenly spaced, so it is faster than `interpolated`."""
        mean_rise = np.ptp(self.noise) / (len(SCORES) - 1)
        rises = np.r_[mean_rise, np.diff(self.noise), mean_rise]
        places = (scores - SCORES[0]) / (SCORES[1] - SCORES[0]) + 1
        pieces = places.astype(int)
        offsets = np.append(self.noise[0] - rises[0], self.noise) - rises * np.arange(len(rises))
        return offsets.take(pieces, mode="clip") + rises.take(pieces, mode="clip") * places

    def draws(self, count: int) -> np.ndarray:
        """(features, count) draws from the weights' posterior, in antithetic pairs."""
        shape = len(self.errors), (count + 1) // 2
        steps = self.errors.T @ np.random.default_rng(self.seed).standard_normal(shape)
        return self.weights[:, None] + np.dstack([steps, -steps]).reshape(len(steps), -1)[:, :count]

    def widened(self, wanted: np.ndarray) -> tuple["Mechanism", np.ndarray]:
        """Adds the `wanted` (edges,) of its near misses. Also returns the old weights, padded."""
        lines, weights, errors, shifts = self.near_misses
        at, count = 1 + len(self.basis.sources), int(wanted.sum())

        def padded(by_feature: np.ndarray) -> np.ndarray:
            return np.insert(by_feature, [at] * count, 0, axis=-1)

        moves = padded(-shifts[wanted])
        moves[:, at : at + count] = np.eye(count)
        wider = self._replace(
            basis=self.basis.with_lines(lines.keeping(np.append(True, wanted))[0]),
            weights=padded(self.weights) + weights[wanted] @ moves,
            errors=np.vstack([padded(self.errors), errors[:, wanted] @ moves]),
            log_scale=padded(self.log_scale),
            slopes=np.append(self.slopes, np.zeros(count)),
        )
        return wider, padded(self.weights)

    def accumulated(self, residual: np.ndarray, start: np.ndarray) -> np.ndarray:
        """(rows,) the residuals, filtered through the variable's own lags within each stretch."""
        is_past = self.basis.sources == self.variable
        feedback = np.bincount(self.basis.lags[is_past], -self.slopes[is_past], 1).astype(float)
        feedback[0] = 1
        root = np.abs(np.roots(feedback)).max(initial=_LARGEST_ROOT)
        feedback *= (_LARGEST_ROOT / root) ** np.arange(len(feedback))
        return np.concatenate([autoregression(residual[run], feedback) for run in stretches(start)])

    def _untracked(self, readings: Readings, rows: np.ndarray) -> Prediction:
        """Predicts from the terms alone, so the cycles and the memory stay in the residuals."""
        if len(rows) >= _CHUNK_ROWS:
            halves = (self._untracked(readings, half) for half in np.array_split(rows, 2))
            return Prediction(*map(np.concatenate, zip(*halves, strict=True)))
        basis, terms = self.basis, self.terms(readings, rows)
        expected, scale = self.moments(terms)
        # Where its causes have pushed a variable out of range, its restoring force is a guess too.
        pulls, is_past = np.abs(self.slopes), basis.sources == self.variable
        restoring = abs(1 - self.slopes[is_past].sum()) / max(1, is_past.sum())
        pulls[is_past] = restoring if self.causes else 0
        guess = _UNSURE * pulls @ np.abs(terms - terms.clip(*basis.ends[..., None]))
        doubt, known = readings.variance[self.variable, rows], self.can_judge(readings, rows)
        for at, (source, lag, span) in enumerate(basis.terms):
            slope = self.slopes[at]
            if span > 1:  # a running mean opens at a guess
                guess += abs(slope) * basis.units[at] * np.exp((readings.start[rows] - rows) / span)
            if source >= 0 and readings.is_doubtful[source]:
                doubt += slope**2 / span * readings.variance[source, readings.earlier(rows, lag)]
        residual = readings.values[self.variable, rows] - expected
        return Prediction(residual, 0 * scale, scale, doubt, guess, known)
