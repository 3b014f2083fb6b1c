"""The likelihood ratio of two sets of mechanisms, deflated by its variance between blocks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from fantom_cli.methods.fantom.fitting.density import flow_knots
from fantom_cli.methods.fantom.fitting.fitter import Estimate, Fitter
from fantom_cli.methods.fantom.stats.dependence import FEWEST_BLOCKS, block_sums

PARAMETER_COST = 2.0  # nats
_CHANCE_INFLATION = 1.6  # 30 blocks of independent rows pass this once in 50 times
# Bartlett's correction, for a noise whose shape is fitted too. Without it, 40 unrelated rows of
# five variables give about two edges.
_BARTLETT_ROWS = 30
_SHARP = 0.03  # nats a row by which a flow beats the kernel; on smooth noise it gains a third


class Change(NamedTuple):
    fitter: Fitter
    old: Estimate
    new: Estimate
    old_fitter: Fitter | None = None  # where the background changes too


class Evidence(NamedTuple):
    raw: float  # nats of likelihood gained
    variance: float  # of that sum, as its blocks of time show it
    n_parameters: float  # gained

    @property
    def inflation(self) -> float:
        """Were the model exact and the rows independent, the variance would be twice the gain."""
        return max(1.0, self.variance / (2 * abs(self.raw) + 1) / _CHANCE_INFLATION)

    @property
    def gain(self) -> float:
        return self.raw / self.inflation - PARAMETER_COST * self.n_parameters

    @property
    def log_odds(self) -> float:
        """For two models of which neither holds the other: that the gain's sign would repeat."""
        net = self.raw - PARAMETER_COST * self.n_parameters
        z = abs(net) / math.sqrt(self.variance + 1e-9)
        return math.copysign(min(abs(net), float(log_ndtr(z) - log_ndtr(-z))), net)


def cost(estimate: Estimate) -> float:
    return estimate.losses.sum() + PARAMETER_COST * estimate.n_parameters


def weigh(gains: np.ndarray, n_parameters: float, blocks: bool = True) -> Evidence:
    """`gains` (rows,) are each row's, in time order."""
    if len(gains) < FEWEST_BLOCKS:
        return Evidence(0.0, 0.0, n_parameters)
    sums = block_sums(gains - gains.mean())
    variance = float(sums @ sums) * len(sums) / (len(sums) - 1) if blocks else 0.0
    shrinkage = len(gains) / (len(gains) + _BARTLETT_ROWS)
    return Evidence(shrinkage * float(gains.sum()), shrinkage**2 * variance, n_parameters)


def compare(changes: Sequence[Change], blocks: bool = True, flow: bool = False) -> Evidence:
    """New against old. A row counts only if every cause in question was really read there."""
    losses = [(old.losses, new.losses) for _, old, new, _ in changes]
    if flow:
        shaped = [
            ((before or fitter).losses_by_shape(old), fitter.losses_by_shape(new))
            for fitter, old, new, before in changes
        ]
        shape = max(_needed_shape(side) for sides in shaped for side in sides)
        losses = [(old[shape], new[shape]) for old, new in shaped]
    excerpt = changes[0].fitter.sample.excerpt
    gains, counted = np.zeros(len(excerpt.time)), np.zeros(len(excerpt.time), dtype=bool)
    for (fitter, old, new, _), (before, after) in zip(changes, losses, strict=True):
        known = fitter.comparable({*old.parents, *new.parents}, {*old.parents} ^ {*new.parents})
        gains += np.bincount(fitter.rows, np.where(known, before - after, np.nan), len(gains))
        counted[fitter.rows] = True
    n_parameters = sum(new.n_parameters - old.n_parameters for _, old, new, _ in changes)
    return weigh(gains[counted & ~np.isnan(gains)], n_parameters, blocks)


def _needed_shape(losses: np.ndarray) -> int:
    """The simplest of the (3, rows) shapes of noise that the flow does not clearly beat.

    A freer shape than is needed would break the tie between two directions by chance.
    """
    n_rows = losses.shape[1]
    normal, kernel, _ = (losses - losses[2]).sum(1) - flow_knots(n_rows)
    return 0 if normal < 0 else 1 if kernel < _SHARP * n_rows else 2
