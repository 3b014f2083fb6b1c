"""Sequences of regimes for given densities: the Viterbi path, and the forward-backward pass."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate

import numpy as np

from fantom_cli.methods.fantom.stats.dependence import autocorrelation_time


def viterbi(log_density: np.ndarray, penalty: np.ndarray, min_length: int) -> np.ndarray:
    """(steps,) the path that maximises `log_density` (steps, regimes) less its switches.

    A switch into step t costs `penalty[t]`, and every segment lasts `min_length` steps or more.
    That minimum lets a whole run of `min_length` steps be solved at once.
    """
    n_steps, n_regimes = log_density.shape
    totals = np.vstack([np.zeros(n_regimes), log_density.cumsum(0)])
    penalty = np.append(penalty, 0.0)
    # opening[t, k]: the best score of a path that opens a segment of k at t, less totals[t, k].
    opening = np.full((n_steps + 1, n_regimes), -np.inf)
    opening[0] = 0
    best_opening = np.full((n_steps + 1, n_regimes), -np.inf)  # over segments that may end here
    for first in range(min_length, n_steps + 1, min_length):
        ends = slice(first, min(first + min_length, n_steps + 1))
        ready = np.maximum.accumulate(opening[first - min_length : ends.stop - min_length])
        best_opening[ends] = np.maximum(ready, best_opening[first - 1])
        closed = (best_opening[ends] + totals[ends]).max(1)
        opening[ends] = (closed - penalty[ends])[:, None] - totals[ends]

    path, end = np.zeros(n_steps, dtype=int), n_steps
    while end >= min_length:
        regime = int((best_opening[end] + totals[end]).argmax())
        start = int(best_opening[: end + 1, regime].searchsorted(best_opening[end, regime]))
        path[start - min_length : end], end = regime, start - min_length
    return path


def filtered(log_density: np.ndarray, rate: float) -> np.ndarray:
    """(steps, regimes) each regime's probability given the steps so far: the forward pass.

    At each step the regime is drawn afresh with probability `rate`. Blocks of steps are run side
    by side, first from every regime and then from where the block before them ends.
    """
    n_steps, n_regimes = log_density.shape
    length = math.isqrt(n_steps) + 1
    likelihood = np.ones((length * length, n_regimes))
    likelihood[:n_steps] = np.exp(log_density - log_density.max(1, keepdims=True))
    steps = likelihood.reshape(length, length, 1, n_regimes).swapaxes(0, 1)

    def advance(state: np.ndarray, step: np.ndarray) -> np.ndarray:
        state = ((1 - rate) * state + rate * state.mean(-1, keepdims=True)) * step
        return state / state.sum((1, 2), keepdims=True)

    starts = [np.ones((1, n_regimes))]
    for transfer in reduce(advance, steps, np.eye(n_regimes))[:-1]:
        starts.append((end := starts[-1] @ transfer) / end.sum())
    states = list(accumulate(steps, advance, initial=np.array(starts)))[1:]
    return np.hstack(states).reshape(-1, n_regimes)[:n_steps]


def smoothed(log_density: np.ndarray, rate: float) -> np.ndarray:
    """(steps, regimes) each regime's probability given all steps (Rabiner, 1989)."""
    later = np.ones_like(log_density)
    later[:-1] = filtered(log_density[::-1], rate)[::-1][1:]
    both = filtered(log_density, rate) * ((1 - rate) * later + rate / later.shape[1])
    return both / both.sum(1, keepdims=True)


def segment_edges(labels: np.ndarray) -> list[int]:
    """The first step of each segment, then the number of steps."""
    return [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]


def switch_penalties(rows: np.ndarray, breaks: Sequence[int], penalty: float) -> np.ndarray:
    """(len(rows),) the cost in nats of a switch into each row.

    `penalty` is the cost of naming one row among all. Few rows follow a break, so they cost less.
    """
    after_break = np.diff(np.searchsorted(sorted(breaks), rows, side="right"), prepend=0) > 0
    share = np.log(2 + after_break.sum()) / np.log(2 + len(rows))
    return np.where(after_break, share * penalty, penalty)


def shortest_segment(labels: np.ndarray) -> int:
    return int(np.diff(segment_edges(labels)).min())


def leads(log_density: np.ndarray, labels: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """For each switch, the log-likelihood ratio (steps,) over its two segments, and a temperature.

    The variance of a true log-likelihood ratio equals the difference of its means on the two
    sides. That of a misspecified model is larger, and the factor from 0 to 1 makes up for it.
    """
    edges = segment_edges(labels)
    for start, switch, stop in zip(edges, edges[1:], edges[2:], strict=False):
        lead = log_density[start:stop, labels[start]] - log_density[start:stop, labels[switch]]
        sides = np.split(lead, [switch - start])
        rest = np.concatenate([side - side.mean() for side in sides])
        gap, variance = sides[0].mean() - sides[1].mean(), rest.var() * autocorrelation_time(rest)
        yield lead, float(np.clip(gap / (variance + 1e-300), 0, 1))


def place_switches(
    log_density: np.ndarray, penalty: np.ndarray, labels: np.ndarray, min_length: int
) -> np.ndarray:
    """`labels` (steps,) with each switch at its best step, within a quarter of either stay."""
    placed, edges = labels.copy(), segment_edges(labels)
    for start, switch, end in zip(edges, edges[1:], edges[2:], strict=False):
        back, on = (min(n // 4, (n - min_length) // 2) for n in (switch - start, end - switch))
        near = slice(switch - back, switch + on)
        lead = log_density[near, labels[start]] - log_density[near, labels[switch]]
        gains = np.append(0, lead.cumsum()) - penalty[near.start : near.stop + 1]
        before = np.arange(back + on) < gains.argmax()
        placed[near] = np.where(before, labels[start], labels[switch])
    return placed
