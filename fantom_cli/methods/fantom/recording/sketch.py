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
_MOST_SWINGS = 3  # of its clearest cycles, that the size of a variable's noise may follow
_ROWS_PER_TERM = 12  # for each of memory, cycles and parents
_INPUT_PENALTY = 7.0  # nats, about what the search asks of a link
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
    inputs: Sequence[Parent],
    lines: Sequence[float],
    own_lags: int,
    without: Collection[str],
) -> Sketch:
    """Parents are chosen under the fullest background, which is then cut to what they leave.

    A trend or a cycle can mimic `inputs` that were stepped or ramped, so these are also tried in
    its place, and the briefer account wins. Up to `own_lags`, the variable's own past counts as
    parents and not as memory.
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
    inputs = [parent for parent in inputs if not sample.flat[parent.cause]][: 2 * room]
    listed = list(dict.fromkeys([*candidates, *inputs]))
    parts = [
        regime_levels(sample, rows),
        full.location(sample, variable, rows),
        sample.columns(listed, rows),
    ]
    design, target = np.vstack(parts), sample.target(variable, rows)
    sizes = [len(parts[0]), full.memory, full.trend, 2 * len(full.cycles)]
    levels, memory, trend, waves, others = (
        part.tolist() for part in np.split(np.arange(len(design)), np.cumsum(sizes))
    )
    fit, every = Regression(design, target), _Terms(levels, memory, trend, waves, [], [])
    chosen = fit.eliminate(every.columns, others[: len(candidates)], _KEPT)
    terms = _needed(fit, every._replace(causes=chosen), own_lags)
    if inputs:
        offered = [others[listed.index(parent)] for parent in inputs]
        chosen = [at for at in chosen if at not in offered]
        stepped = fit.select(levels + memory, offered, _INPUT_PENALTY)
        rival = _needed(fit, every._replace(causes=stepped + chosen), own_lags)
        rest = rival._replace(causes=[]).columns
        rival = rival._replace(causes=fit.eliminate(rest, rival.causes, _KEPT))
        terms = min(terms, rival, key=lambda own: fit.cost(own.columns))
    parents = [Parent(variable, memory.index(at) + 1) for at in terms.own]
    parents += [listed[others.index(at)] for at in terms.causes]
    cycles = tuple(
        line for line, at in zip(full.cycles, waves[::2], strict=True) if at in terms.waves
    )
    background = Background(len(terms.memory), len(terms.trend), cycles)
    coefficients = fit.coefficients(kept := terms.columns)
    if "bursts" not in without:
        residual, known = target - coefficients @ design[kept], parts[0]
        swings = design[terms.waves[: 2 * _MOST_SWINGS]]
        if len(swings) and _follows(residual, known, swings):
            background = replace(background, swings=cycles[:_MOST_SWINGS])
            known = np.vstack([known, swings])
        recent = Background(bursts=True).recent_sizes(sample, variable, rows)
        background = replace(background, bursts=_follows(residual, known, recent))
    return Sketch(variable, background, tuple(parents), coefficients)


class _Terms(NamedTuple):
    """Places among a design's columns."""

    levels: list[int]
    memory: list[int]
    trend: list[int]
    waves: list[int]  # a sine and a cosine for each cycle, the clearest first
    own: list[int]  # lags that count as parents
    causes: list[int]

    @property
    def columns(self) -> list[int]:
        return [at for part in self for at in part]


def _needed(fit: Regression, terms: _Terms, own_lags: int) -> _Terms:
    """As much of the background as the causes leave to be explained."""
    near, far = terms.memory[:own_lags], terms.memory[own_lags:]
    terms = terms._replace(trend=fit.leading(terms._replace(trend=[]).columns, terms.trend))
    far = fit.leading(terms._replace(memory=near).columns, far)
    terms = terms._replace(memory=near + far)
    # Of two cycles that sparse readings confuse, the clearer stays.
    for pair in np.reshape(terms.waves, (-1, 2)).tolist()[::-1]:
        rest = terms._replace(waves=[at for at in terms.waves if at not in pair])
        if fit.gains(rest.columns, pair)[-1] < fit.term_penalty * 2:
            terms = rest
    if far:
        return terms
    terms = terms._replace(memory=[])
    return terms._replace(own=fit.eliminate(terms.columns, near, _KEPT))


def _follows(residual: np.ndarray, known: np.ndarray, further: np.ndarray) -> bool:
    """Whether the size of `residual` (rows,) follows the `further` terms, beside the `known`."""
    size = np.abs(residual)
    fit = Regression(np.vstack([known, further]), np.log(size + 0.5 * size.mean() + 1e-12), 0)
    terms = list(range(len(known) + len(further)))
    gain = fit.gains(terms[: len(known)], terms[len(known) :])[-1]
    return bool(gain > len(further) * fit.term_penalty + GROUP_PENALTY)
