"""A variable's robust linear regression, in which evidence chooses background and parents."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from fantom_cli.methods.fantom.recording.background import Background, regime_levels
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample

LONGEST_MEMORY = 24
_ROWS_PER_COSINE, _MOST_COSINES = 50, 64
_ROWS_PER_TERM = 12  # for each of memory, cycles and parents
_SWITCH_PENALTY = 4.0  # nats that a part of the background must gain beyond its terms' BIC penalty
_KEPT = 9.0  # the squared t of a parent that the nonlinear search is to look at
_TAIL_FREEDOM = 5.0
_LOCAL_ROWS = 51


class Sketch(NamedTuple):
    variable: int
    background: Background
    parents: tuple[Parent, ...]
    coefficients: np.ndarray  # of the regimes' levels, the background and the parents

    def predict(self, sample: Sample, rows: np.ndarray) -> np.ndarray:
        """(rows,) on the sample's scale. Any row of the excerpt can be asked for."""
        fitted = sample.seen_rows(self.variable)
        levels = regime_levels(sample, fitted)[:, np.searchsorted(fitted[:-1], rows)]
        background = self.background.location(sample, self.variable, rows)
        columns = np.vstack([levels, background, sample.columns(self.parents, rows)])
        return self.coefficients @ columns


def sketch(
    sample: Sample,
    variable: int,
    candidates: Sequence[Parent],
    lines: Sequence[float],
    own_lags: int,
    without: Collection[str],
) -> Sketch:
    """Parents are chosen under the fullest background, which is then cut to what they leave.

    Up to `own_lags`, the variable's own past counts as parents and not as memory.
    """
    rows = sample.seen_rows(variable)
    room = len(rows) // _ROWS_PER_TERM
    own_lags = min(own_lags, room)
    full = Background(
        own_lags if "memory" in without else max(own_lags, min(LONGEST_MEMORY, room)),
        0 if "trend" in without else min(_MOST_COSINES, len(rows) // _ROWS_PER_COSINE),
        tuple(lines[: room // 2]),
    )
    candidates = [parent for parent in candidates if not sample.flat[parent.cause]][:room]
    parts = [
        regime_levels(sample, rows),
        full.location(sample, variable, rows),
        sample.columns(candidates, rows),
    ]
    design, target = np.vstack(parts), sample.target(variable, rows)
    sizes = [len(parts[0]), full.memory, full.trend, 2 * len(full.cycles)]
    levels, memory, trend, waves, others = (
        part.tolist() for part in np.split(np.arange(len(design)), np.cumsum(sizes))
    )
    fit = Regression(design, target)
    chosen = fit.eliminate(levels + memory + trend + waves, others)
    near, far = memory[:own_lags], memory[own_lags:]
    trend = fit.leading(levels + chosen + memory + waves, trend)
    far = fit.leading(levels + chosen + near + waves + trend, far)
    cycles = dict(zip(full.cycles, np.reshape(waves, (-1, 2)).tolist(), strict=True))
    for frequency in reversed(
        full.cycles
    ):  # of two that sparse readings confuse, the clearer stays
        rest = [at for at in waves if at not in cycles[frequency]]
        gain = fit.gains(levels + chosen + near + far + trend + rest, cycles[frequency])[-1]
        if gain < fit.term_penalty * 2:
            waves = rest
            del cycles[frequency]
    base = levels + (near + far if far else []) + trend + waves
    own = [] if far else fit.eliminate(base + chosen, near)
    parents = [Parent(variable, near.index(at) + 1) for at in own]
    parents += [candidates[others.index(at)] for at in chosen]
    kept = base + own + chosen
    background = Background(len(near + far) if far else 0, len(trend), tuple(cycles))
    coefficients = fit.coefficients(kept)
    if "bursts" not in without:
        recent = Background(bursts=True).scale(sample, variable, rows)
        residual = target - coefficients @ design[kept]
        background = replace(background, bursts=_has_bursts(residual, parts[0], recent))
    return Sketch(variable, background, tuple(parents), coefficients)


def local_size(residual: np.ndarray) -> np.ndarray:
    """(rows,) the deviation of the noise round each row."""
    size = np.abs(residual)
    usual = size.mean() + 1e-12
    return 1.25 * uniform_filter1d(np.minimum(size, 10 * usual), _LOCAL_ROWS) + 0.1 * usual


def _has_bursts(residual: np.ndarray, levels: np.ndarray, recent: np.ndarray) -> bool:
    size = np.abs(residual)
    fit = Regression(np.vstack([levels, recent]), np.log(size + 0.5 * size.mean() + 1e-12), 0)
    terms = list(range(len(levels) + len(recent)))
    gain = fit.gains(terms[: len(levels)], terms[len(levels) :])[-1]
    return bool(gain > len(recent) * fit.term_penalty + _SWITCH_PENALTY)


class Regression:
    """Weighted least squares on any of the columns. Stormy stretches and wild rows weigh less."""

    def __init__(self, design: np.ndarray, target: np.ndarray, reweightings: int = 2) -> None:
        self.n_rows, self.term_penalty = len(target), math.log(len(target)) / 2
        columns = np.vstack([design, target])
        self._weigh(columns)
        for _ in range(reweightings):
            residual = target - self.coefficients(list(range(len(design)))) @ design
            variance = local_size(residual) ** 2
            self._weigh(columns / np.sqrt(_TAIL_FREEDOM * variance + residual**2))

    def _weigh(self, columns: np.ndarray) -> None:
        self.gram = columns @ columns.T
        self.gram += 1e-10 * (self.gram.diagonal().max() + 1) * np.eye(len(columns))

    def coefficients(self, terms: list[int]) -> np.ndarray:
        return np.linalg.solve(self.gram[np.ix_(terms, terms)], self.gram[terms, -1])

    def gains(self, base: list[int], further: list[int]) -> np.ndarray:
        """(further + 1,) the nats that none, the first, the first two, ... add to `base`."""
        order = [*base, *further, -1]
        steps = np.linalg.cholesky(self.gram[np.ix_(order, order)])[-1, len(base) :] ** 2
        left = steps[::-1].cumsum()[::-1]
        return (self.n_rows - len(order)) / 2 * np.log(left[0] / left)

    def leading(self, base: list[int], further: list[int]) -> list[int]:
        """None unless some are clearly needed, and then as many as predict best."""
        gains, counts = self.gains(base, further), np.arange(len(further) + 1)
        if (gains - self.term_penalty * counts).max() < _SWITCH_PENALTY:
            return []
        return further[: int((gains - counts).argmax())]

    def eliminate(self, base: list[int], doubtful: list[int], bar: float = _KEPT) -> list[int]:
        """What remains of `doubtful` when the weakest is dropped while its t² is under `bar`."""
        order = [*base, *doubtful, -1]
        factor = np.linalg.cholesky(self.gram[np.ix_(order, order)])[len(base) :, len(base) :]
        variance = factor[-1, -1] ** 2 / max(1, self.n_rows - len(order))
        root = np.linalg.inv(factor[:-1, :-1])
        covariance, weights, kept = root.T @ root, factor[-1, :-1] @ root, list(doubtful)
        while kept:
            squares = weights**2 / covariance.diagonal() / variance
            if squares[at := int(squares.argmin())] > bar:
                break
            pull, rest = covariance[at] / covariance[at, at], np.arange(len(kept)) != at
            weights = (weights - pull * weights[at])[rest]
            covariance = (covariance - np.outer(pull, covariance[at]))[np.ix_(rest, rest)]
            del kept[at]
        return kept
