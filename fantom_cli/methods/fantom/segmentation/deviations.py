"""How a regime departs from the shared model, target by target, and the evidence for it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

# A target has five options in a regime. It follows the shared model (0), changes its mean and noise
# (1), changes its whole regression by a little (2) or by much (3), or changes a few terms (4).
_LOG_PRIOR = np.log([0.7, *[0.075] * 4])
DENSE, _SPARSE = slice(2, 4), 4
_MEAN_PRIOR_ROWS = 10.0
_TAIL = 8.0  # degrees of freedom of the Student noise that rows are scored with
PLAIN_KINDS = 2  # the last kinds of target, level and amplitude, are regressed on nothing


class Moments(NamedTuple):
    gram: np.ndarray  # (groups, columns, columns)
    rows: np.ndarray  # (groups,)

    @classmethod
    def of(cls, groups: Iterable[np.ndarray]) -> "Moments":
        """From groups of innovations, each (rows, columns)."""
        grams, rows = zip(*((group.T @ group, len(group)) for group in groups), strict=True)
        return cls(np.array(grams, dtype=float), np.array(rows, dtype=float))


class Tally(NamedTuple):
    """The moments of a partition. Those of a similar one are updated from the rows that differ."""

    innovations: np.ndarray  # (rows, columns)
    labels: np.ndarray  # (rows,)
    moments: Moments

    @classmethod
    def undivided(cls, innovations: np.ndarray) -> "Tally":
        return cls(innovations, np.zeros(len(innovations), dtype=int), Moments.of([innovations]))

    def under(self, labels: np.ndarray, count: int) -> "Tally":
        """For `labels` of `count` regimes. An old regime passes to the new one with most of it."""
        shape = len(self.moments.rows), count
        overlap = np.bincount(self.labels * count + labels, None, math.prod(shape)).reshape(shape)
        grams = np.zeros((count, *self.moments.gram.shape[1:]))
        for old, heir in enumerate(overlap.argmax(1)):
            grams[heir] += self.moments.gram[old]
            for new in {*np.flatnonzero(overlap[old])} - {heir}:
                moved = self.innovations[(self.labels == old) & (labels == new)]
                grams[new] += (gram := moved.T @ moved)
                grams[heir] -= gram
        return Tally(self.innovations, labels, Moments(grams, overlap.sum(0, dtype=float)))


@dataclass(frozen=True)
class Deviations:
    """Conjugate regressions whose prior is a number of rows that follow the shared model."""

    targets: np.ndarray  # (kinds, variables) their columns
    dispersion: np.ndarray  # (kinds * variables,) how many rows are worth one independent row

    def options(self, moments: Moments) -> np.ndarray:
        """(options, groups, targets) log-evidence against the shared model, prior included."""
        fit, complexity = self.fit_and_complexity(moments)
        return fit / self.dispersion - complexity + _LOG_PRIOR[:, None, None]

    def evidence(self, moments: Moments) -> np.ndarray:
        """(groups,) the log-evidence against the shared model."""
        return self.by_target(moments).sum(1)

    def by_target(self, moments: Moments) -> np.ndarray:
        """(groups, targets) the same for each target."""
        return np.logaddexp.reduce(self.options(moments), axis=0)

    def fit_and_complexity(self, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
        """The likelihood gained and the Occam factor paid, each (options, groups, targets)."""
        targets, regressed, rows = self.targets.ravel(), self._regressed, moments.rows[:, None]
        squares = moments.gram[:, targets, targets]
        fit = np.zeros((len(_LOG_PRIOR), *squares.shape))
        complexity = np.full_like(fit, np.inf)

        def gain(remainder: np.ndarray, prior: float) -> np.ndarray:
            total = squares[:, : remainder.shape[1]]
            return (total - rows - (rows + prior) * np.log(remainder / (rows + prior))) / 2

        fit[1] = gain(self._mean_and_remainder(moments)[1], _MEAN_PRIOR_ROWS)
        complexity[0], complexity[1] = 0, np.log1p(rows / _MEAN_PRIOR_ROWS)
        for option, (prior, factor) in enumerate(self._factors(moments), start=2):
            remainders = factor.diagonal(axis1=1, axis2=2).astype(float) ** 2
            volume = np.log(remainders / prior).cumsum(1)[:, regressed - 1]
            fit[option, :, : len(regressed)] = gain(remainders[:, regressed], prior)
            complexity[option, :, : len(regressed)] = (volume + np.log1p(rows / prior)) / 2
        terms, penalties = self._changed_terms(factor, prior, rows)
        fit[_SPARSE, :, : len(regressed)] = gain(self._unexplained(moments, terms, prior), prior)
        complexity[_SPARSE, :, : len(regressed)] = penalties + np.log1p(rows / prior) / 2
        return fit, complexity

    def filters(self, moments: Moments, choice: np.ndarray) -> np.ndarray:
        """(groups, columns, targets): innovations times this are residuals of unit variance.

        `choice` (groups, targets) picks each target's option.
        """
        rows, regressed = moments.rows[:, None], self._regressed
        identity = np.eye(moments.gram.shape[1])
        filters = np.repeat(identity[None, :, self.targets.ravel()], len(rows), axis=0)
        mean, remainder = self._mean_and_remainder(moments)
        filters[:, 0] = np.where(choice == 1, -mean, 0)
        filters *= np.where(choice == 1, np.sqrt((rows + _MEAN_PRIOR_ROWS) / remainder), 1)[:, None]
        factors = self._factors(moments)
        size, chosen = factors[0][1].shape[1], choice[:, : len(regressed)]
        for option, (prior, factor) in enumerate([*factors, factors[-1]], start=2):
            groups, places = np.nonzero(chosen == option)
            if option == _SPARSE and len(groups):
                terms = self._changed_terms(factor, prior, rows)[0]
                left = self._unexplained(moments, terms, prior)
            for group in np.unique(groups):
                targets = places[groups == group]
                units = identity[:size, regressed[targets]]
                if option == _SPARSE:
                    slopes = _unwhitened(factor[group], terms[group, targets].T)
                    solved = (units - slopes) / np.sqrt(left[group, targets])
                else:
                    solved = _unwhitened(factor[group], units)
                filters[group][:size, targets] = solved * np.sqrt(rows[group] + prior)
        return filters.astype(np.float32)

    def log_density(self, innovations: np.ndarray, filters: np.ndarray) -> np.ndarray:
        """(rows, groups) up to a constant, with each target tempered by its dispersion."""
        split, size = len(self._regressed), int(self.targets[-PLAIN_KINDS, 0])
        tempering, densities = (1 / self.dispersion).astype(np.float32), []
        for weights in filters:
            plain = innovations[:, size:] * weights[size:, split:].diagonal() + weights[0, split:]
            density = np.hstack([innovations[:, :size] @ weights[:size, :split], plain])
            np.square(density, out=density)  # in place, since the search spends its time here
            density += _TAIL - 1
            np.log(density, out=density)
            density *= -(_TAIL + 1) / 2
            density += np.log(weights[self.targets.ravel()].diagonal())
            densities.append(density @ tempering)
        return np.array(densities, dtype=float).T

    @property
    def _regressed(self) -> np.ndarray:
        return self.targets[:-PLAIN_KINDS].ravel()

    def _mean_and_remainder(self, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
        targets = self.targets.ravel()
        sums = moments.gram[:, 0, targets]
        mean = sums / (moments.gram[:, :1, 0] + _MEAN_PRIOR_ROWS)
        return mean, moments.gram[:, targets, targets] + _MEAN_PRIOR_ROWS - mean * sums

    def _changed_terms(
        self, factor: np.ndarray, prior: float, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The factor's entries that pay for their place and size, with 0 for all others.

        They are (groups, regressed, columns), and their penalties follow as (groups, regressed).
        """
        regressed, pivots = self._regressed, factor.diagonal(axis1=1, axis2=2) ** 2
        terms = factor[:, regressed]
        terms[:, np.arange(len(regressed)), regressed] = 0
        penalties = np.log(regressed)[:, None] + np.log(pivots / prior)[:, None] / 2
        noise = pivots[:, regressed] / (rows + prior) * self.dispersion[: len(regressed)]
        pays = terms * terms > 2 * noise[..., None] * penalties
        return terms * pays, (penalties * pays).sum(2)

    def _unexplained(self, moments: Moments, terms: np.ndarray, prior: float) -> np.ndarray:
        """(groups, regressed) the squares that `terms` leave unexplained."""
        return moments.gram[:, self._regressed, self._regressed] + prior - (terms * terms).sum(2)

    def _factors(self, moments: Moments) -> list[tuple[float, np.ndarray]]:
        """For a strong and a weak prior, its rows and the posterior's Cholesky factors.

        One factor holds every target's regression on the columns before it.
        """
        size = int(self.targets[-PLAIN_KINDS, 0])
        priors = (20.0 * size + 100, size + 10.0)
        return [(prior, _cholesky(moments.gram[:, :size, :size], prior)) for prior in priors]


def _cholesky(grams: np.ndarray, prior: float) -> np.ndarray:
    """Of each of (groups, size, size) plus `prior` on its diagonal, factored in place.

    The innovations are white and the prior is strong, so single precision is ample.
    """
    factors = grams.astype(np.float32)
    for factor in factors:
        factor.flat[:: len(factor) + 1] += prior
        cholesky(factor.T, overwrite_a=True, check_finite=False)
    return factors


def _unwhitened(factor: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(columns, targets) the weights on the columns, from those on their whitened forms."""
    return solve_triangular(factor.T, weights, check_finite=False)
