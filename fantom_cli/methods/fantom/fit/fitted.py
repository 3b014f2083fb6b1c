"""From an estimate to the mechanisms that are stored, and to their refits without each fold."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from fantom_cli.methods.fantom.fit.design import Design, usable_rows
from fantom_cli.methods.fantom.fit.estimate import Estimate
from fantom_cli.methods.fantom.fit.outline import FOLDS, Outline, Recording
from fantom_cli.methods.fantom.fit.regression import PRICE
from fantom_cli.methods.fantom.model.basis import Basis
from fantom_cli.methods.fantom.model.mechanism import Mechanism, NearMisses
from fantom_cli.methods.fantom.model.noise import SCORES
from fantom_cli.methods.fantom.stats.dependence import autocorrelation_time
from fantom_cli.methods.fantom.stats.scaling import robust_deviation, sorted_quantiles
from fantom_cli.methods.fantom.workers import side_by_side

_FEWEST_ROWS = 5  # with fewer, a regime has no mechanism for the variable
_DITHER = 0.1  # deviations, or half the sensor's step: ties then take the middle of their scores
_FEWEST_BLOCKS = 10  # of the sandwich covariance
_WIDEST_SCALE = 0.002  # the share of the rows at either end, beyond which the scale is held


class Refit(NamedTuple):
    """A mechanism, and for each fold the same with weights that were fitted without it."""

    mechanism: Mechanism
    held_back: list[Mechanism]
    rows: np.ndarray  # that it was fitted to
    innovation: np.ndarray  # (rows,) in the data's units
    gradients: np.ndarray  # (terms, features) how its slopes follow its weights
    deviation: float  # of the readings in those rows


class Fitted:
    """One outline's posterior. Regimes differ in their level and their noise."""

    def __init__(self, estimate: Estimate) -> None:
        design, mean, scale = estimate.design, estimate.mean, estimate.scale
        self.outline, self.own_past, self.rows = design.outline, design.own_past, design.rows
        self.recording, self.memory = design.recording, estimate.memory
        count, unit = sum(design.basis.sizes), design.unit
        wanted = np.isin(range(count), [*mean.columns, *scale.columns])
        self.basis, kept = design.basis.keeping(wanted)
        cycles = [at for at in design.cycles if at in mean.columns]
        self.frequencies = design.frequencies[np.isin(design.cycles[::2], cycles)]
        # The stored weights, the regimes' levels and the cycles, from those that were fitted.
        places = np.array([*np.flatnonzero(kept), *design.levels, *cycles])
        to_stored = unit * (np.array(mean.columns)[:, None] == places)
        self.posteriors = [(w @ to_stored, root @ to_stored) for w, root in _posteriors(estimate)]
        self.levels = {k: design.centre + unit * shift for k, shift in estimate.shifts.items()}
        to_stored = np.array(scale.columns)[:, None] == places
        self.log_scale = (scale.weights @ to_stored)[: kept.sum()]
        self.innovation = unit * estimate.innovation
        self.row_weights, self.dependence = estimate.weights, estimate.dependence
        self.evidence = _evidence_of_optional(estimate)
        terms = self.recording.readings.lagged(self.basis.terms, self.rows)
        self.basis = self.basis.with_tails(terms, self.outline.variable)
        self.gradients = self.basis.gradients(terms, self.recording.readings.sensors)
        self.logs = self.log_scale @ estimate.columns[np.flatnonzero(kept)]

    def for_regimes(self, regimes: Sequence[int]) -> Refit | None:
        """The mechanism with one level and one noise for these regimes; None with few rows."""
        readings, variable = self.recording.readings, self.outline.variable
        inside = np.isin(labels := self.recording.labels[self.rows], regimes)
        if inside.sum() < _FEWEST_ROWS:
            return None
        rows, innovation, count = self.rows[inside], self.innovation[inside], len(self.log_scale)
        shares = np.array([np.mean(labels[inside] == regime) for regime in self.levels])
        raw, floor = readings.values[variable, rows], readings.sensors[variable].resolution
        bounds = sorted_quantiles(np.sort(self.logs[inside]), [_WIDEST_SCALE, 1 - _WIDEST_SCALE])
        size = np.exp(self.logs[inside].clip(*bounds))
        spread = max(float(robust_deviation(innovation / size)), floor / size.mean())
        noise, constant = innovation / size / spread, np.eye(count)[0]
        common = Mechanism(
            variable,
            self.basis,
            *self.posteriors[0],
            seed=hash((variable, self.outline.regimes[0])) % 2**32,
            log_scale=self.log_scale + math.log(spread) * constant,
            scale_bounds=bounds + math.log(spread),
            near_misses=no_near_misses(count),
            slopes=np.empty(0),
            span=np.array([raw.min(), raw.mean(), raw.max()]),
            memory=self.memory,
            frequencies=self.frequencies,
            noise=_flow(noise, raw, floor / size / spread),
            dependence=max(autocorrelation_time(noise), autocorrelation_time(np.abs(noise))),
        )
        pooled = np.vstack([np.eye(count), np.outer(shares[1:], constant)])
        level = shares @ [*self.levels.values()] * constant
        # The level is a plain mean, which errs beyond the weighted one that the posterior is of.
        unweighted = (1 - self.row_weights[inside] / self.row_weights[inside].mean()) * innovation
        level_error = math.sqrt(self.dependence * np.mean(unweighted**2) / len(rows))
        whole, *held_back = (
            common._replace(
                weights=(stored := weights[: len(pooled)] @ pooled + level),
                errors=np.vstack([root[:, : len(pooled)] @ pooled, level_error * constant]),
                slopes=self.gradients @ stored,
                amplitudes=weights[len(pooled) :],
            )
            for weights, root in self.posteriors
        )
        return Refit(whole, held_back, rows, innovation, self.gradients, float(raw.std()))


def fit_outlines(
    wanted: Sequence[Outline], recording: Recording, own_past: bool, varying_noise: bool = True
) -> Iterator[Fitted]:
    """Fits each outline, except those whose variable was hardly read."""

    def fitted(outline: Outline) -> Fitted | None:
        if len(rows := usable_rows(outline, recording, own_past)) < _FEWEST_ROWS:
            return None
        return Fitted(Estimate(Design(outline, recording, own_past, rows), varying_noise))

    return filter(None, side_by_side(fitted, wanted))


def no_near_misses(n_features: int) -> NearMisses:
    lines = Basis.of_lines([], np.empty((0, 1)))
    return NearMisses(lines, np.empty(0), np.empty((0, 0)), np.empty((0, n_features)))


def _posteriors(estimate: Estimate) -> list[tuple[np.ndarray, np.ndarray]]:
    """The weights and a root of their covariance: from all rows, and then without each fold.

    The covariance is a sandwich over blocks of rows that outlast the residuals' dependence
    (Liang and Zeger, 1986), with each residual corrected for its leverage.
    """
    design, found = estimate.design, estimate.mean
    columns, n_rows = estimate.columns[found.columns], len(design.rows)
    weighted = columns * (estimate.weights / estimate.dependence)
    leverage = np.minimum((found.covariance @ columns * weighted).sum(0), 0.9)
    scores = weighted * (estimate.residual / np.sqrt(1 - leverage))
    length = min(1 + round(4 * (estimate.dependence - 1)), math.ceil(n_rows / _FEWEST_BLOCKS))
    folds, parts = design.recording.folds[design.rows], []
    for fold in range(FOLDS):
        rows = np.flatnonzero(folds == fold)
        sums, part = scores.take(rows, 1), weighted.take(rows, 1)
        if length > 1:
            sums = np.add.reduceat(sums, np.arange(0, len(rows), length), axis=1)
        parts.append((part @ columns.take(rows, 1).T, part @ design.target[rows], sums @ sums.T))
    grams, pulls, meats = (
        np.concatenate([by_fold.sum(0, keepdims=True), by_fold.sum(0) - by_fold])
        for by_fold in map(np.stack, zip(*parts, strict=True))
    )
    inverses = np.linalg.inv(grams + np.diag(found.precision))
    meats = meats / (1 - length / n_rows) + found.variance * np.diag(found.precision)
    sizes, axes = np.linalg.eigh(meats)
    roots = (inverses @ axes * np.sqrt(sizes.clip(0))[:, None]).mT
    return list(zip((inverses @ pulls[..., None])[..., 0], roots, strict=True))


def _evidence_of_optional(estimate: Estimate) -> dict[int, float]:
    """The log-odds of each optional cause that the mean follows, against the fit without it."""
    basis, found = estimate.design.basis, estimate.mean
    uses, evidence = basis.uses, {}
    for source in estimate.design.outline.optional:
        features = np.flatnonzero(uses[:, basis.sources == source].any(1))
        if places := np.flatnonzero(np.isin(found.columns, features)).tolist():
            evidence[source] = found.evidence(places) - PRICE
    return evidence


def _flow(noise: np.ndarray, raw: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """(scores,) the quantiles of the `noise`, which is spread over a step where `raw` has ties."""
    _, places, counts = np.unique(raw, return_inverse=True, return_counts=True)
    reach = np.maximum(_DITHER, np.sqrt(3) * floor) * (counts[places] > 1)
    dither = reach * np.random.default_rng(0).uniform(-1, 1, len(noise))
    quantiles = sorted_quantiles(np.sort(noise + dither), ndtr(SCORES))
    quantiles -= np.average(quantiles, weights=np.exp(-(SCORES**2) / 2))
    return quantiles + 1e-3 * SCORES  # so that clipped ones still rise
