"""The first look at a recording: wild readings, cycles, delays, and a prediction for each gap."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.recording.delays import (
    NEAR_LAGS,
    horizon,
    input_lags,
    likely_parents,
)
from fantom_cli.methods.fantom.recording.excerpt import Excerpt, Parent, thinned
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.recording.sketch import LONGEST_MEMORY, Sketch, sketch
from fantom_cli.methods.fantom.stats.fourier import spectral_lines
from fantom_cli.methods.fantom.stats.scaling import local_size
from fantom_cli.methods.fantom.workers import side_by_side

FEWEST_ROWS = 10  # with fewer readings a variable has no mechanism
_POOLED_ROWS = 8000
# Of a background: a line that misses a dense system's curves takes a memory in their place. At 1,
# such a system of 40 variables can lose its first guess, and its search takes seven times as long.
_MEMORY_ALONE = 0.75
_FILLING_PASSES, _FILLING_SWEEPS = 3, 5
WILD, _REBOUND = 5.0, 3.0  # local deviations


@dataclass(frozen=True)
class Survey:
    excerpt: Excerpt
    lines: tuple[float, ...]  # frequencies of the cycles that any variable shows
    candidates: list[list[Parent]]  # for each effect
    inputs: list[list[Parent]]  # for each effect, the lags of steps and ramps
    wild: np.ndarray  # (variables, rows) readings that were set aside
    longest: int  # the longest delay that is looked for
    own_lags: int
    without: Collection[str]
    followers: float = 0.0  # the share of the variables whose level follows a background

    def sketch(self, sample: Sample, variable: int) -> Sketch:
        candidates = self.candidates[variable]
        given = self.inputs[variable], self.lines, self.own_lags, self.without
        return sketch(sample, variable, candidates, *given)


def survey(
    series: Series, rows: Sequence[np.ndarray], task: Task, without: Collection[str]
) -> Survey:
    """`rows` lists each regime's rows to fit."""
    longest = max(task.max_lag, NEAR_LAGS if "delays" in without else horizon(series.n_rows))
    excerpt = Excerpt.of(series, rows, max(longest, LONGEST_MEMORY))
    lines = () if "cycles" in without else tuple(spectral_lines(series).every.tolist())
    n_variables = series.n_variables
    own_lags = max(1, task.max_lag)
    alone: list[list[Parent]] = [[] for _ in range(n_variables)]
    tame = np.zeros_like(excerpt.seen)
    found = Survey(excerpt, lines, alone, alone, tame, longest, own_lags, without)
    pooled = thinned(excerpt.fitted, _POOLED_ROWS)

    def look_again(found: Survey) -> tuple[Survey, list[Sketch]]:
        sample = Sample(found.excerpt, pooled, task.seed)
        live = np.flatnonzero(~sample.flat).tolist()
        live = [variable for variable in live if len(sample.seen_rows(variable)) >= FEWEST_ROWS]
        stage = task.monitor, "surveying the recording"
        sketches = list(side_by_side(partial(found.sketch, sample), live, *stage))
        backgrounds = [own.background for own in sketches]
        counts = [bool(b.trend or b.cycles) or _MEMORY_ALONE * bool(b.memory) for b in backgrounds]
        followers = sum(counts) / max(1, len(sketches))
        return replace(found, excerpt=_predicted(sample, sketches), followers=followers), sketches

    found, sketches = look_again(found)
    if "wild" not in without and (wild := _wild_readings(found.excerpt, sketches)).any():
        values = np.where(wild, found.excerpt.values - found.excerpt.noise, found.excerpt.values)
        tamed = replace(found.excerpt, values=values, seen=excerpt.seen & ~wild)
        found, _ = look_again(replace(found, excerpt=tamed, wild=wild))
    shocks = np.array([_in_deviations(found.excerpt, v) for v in range(n_variables)])
    candidates = likely_parents(found.excerpt, shocks.clip(-4, 4), longest)
    found = replace(found, candidates=candidates, inputs=input_lags(excerpt, candidates, longest))
    for _ in range(1 if excerpt.seen.all() else _FILLING_PASSES):
        found, _ = look_again(found)
    return found


def _predicted(sample: Sample, sketches: list[Sketch]) -> Excerpt:
    """The excerpt with its noise, and its gaps filled from earlier rows alone.

    A value filled from its own row or later ones would carry the effect into the cause.
    """
    old = sample.excerpt
    excerpt = replace(old, values=old.values.copy(), noise=np.zeros_like(old.noise))
    sample = Sample(excerpt, sample.rows, sample.seed)

    def predict(own: Sketch, rows: np.ndarray) -> np.ndarray:
        scaling = sample.scaling(own.variable)
        return scaling.mean + scaling.deviation * own.predict(sample, rows)

    for _ in range(_FILLING_SWEEPS):  # each reaches one row further into a gap
        for own in sketches:
            if len(gaps := np.flatnonzero(~excerpt.seen[own.variable])):
                excerpt.values[own.variable, gaps] = predict(own, gaps)
                sample.refresh(own.variable)
    for own in sketches:
        rows = np.flatnonzero(excerpt.seen[own.variable])
        scaling = sample.scaling(own.variable)
        values = excerpt.values[own.variable, rows].clip(scaling.low, scaling.high)
        excerpt.noise[own.variable, rows] = values - predict(own, rows)
    return excerpt


def _in_deviations(excerpt: Excerpt, variable: int) -> np.ndarray:
    """(rows,) the variable's noise over its local size."""
    shocks, seen = np.zeros(len(excerpt.time)), excerpt.seen[variable]
    if (noise := excerpt.noise[variable, seen]).any():
        noise = noise / np.abs(noise).max()
        shocks[seen] = noise / local_size(noise)
    return shocks


def _wild_readings(excerpt: Excerpt, sketches: list[Sketch]) -> np.ndarray:
    """(variables, rows) leaps that the next row takes back, though the variable has a memory.

    A real shock lingers as the memory says. A wild reading was never the variable's value.
    """
    wild = np.zeros_like(excerpt.seen)
    for variable, *_ in sketches:
        shock, values = _in_deviations(excerpt, variable), excerpt.values[variable]
        leap, fall = values[1:-1] - values[:-2], values[1:-1] - values[2:]
        returns = np.abs(values[2:] - values[:-2]) < np.minimum(np.abs(leap), np.abs(fall)) / 2
        rebounds = -np.sign(shock[1:-1]) * shock[2:] > _REBOUND
        wild[variable, 1:-1] = (np.abs(shock[1:-1]) > WILD) & rebounds & returns
    return wild
