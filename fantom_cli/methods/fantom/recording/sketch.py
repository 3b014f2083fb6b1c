"""A variable's robust linear regression, in which evidence chooses background and parents."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fantom_cli.methods.fantom.recording.background import Background, regime_levels
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.stats.regression import GROUP_PENALTY, Regression

LONGEST_MEMORY = 24
_ROWS_PER_COSINE, _MOST_COSINES = 50, 64
_ROWS_PER_TERM = 12  # for each of memory, cycles and parents
_KEPT = 9.0  # the squared t of a parent that the nonlinear search is to look at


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
    chosen = fit.eliminate(levels + memory + trend + waves, others, _KEPT)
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
    own = [] if far else fit.eliminate(base + chosen, near, _KEPT)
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


def _has_bursts(residual: np.ndarray, levels: np.ndarray, recent: np.ndarray) -> bool:
    size = np.abs(residual)
    fit = Regression(np.vstack([levels, recent]), np.log(size + 0.5 * size.mean() + 1e-12), 0)
    terms = list(range(len(levels) + len(recent)))
    gain = fit.gains(terms[: len(levels)], terms[len(levels) :])[-1]
    return bool(gain > len(recent) * fit.term_penalty + GROUP_PENALTY)
