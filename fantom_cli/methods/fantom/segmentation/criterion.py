"""The one measure of a partition: its mechanisms' evidence and its profile's, less its switches."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.methods.fantom.model.profile import Profile
from fantom_cli.methods.fantom.segmentation.deviations import Deviations
from fantom_cli.methods.fantom.segmentation.profile_evidence import ProfileEvidence, ProfileTest
from fantom_cli.methods.fantom.segmentation.sample import Sample
from fantom_cli.methods.fantom.stats.dependence import running_mean
from fantom_cli.methods.fantom.stats.paths import segment_edges

# A real recording has states within states. This power prefers the coarse ones: a third regime in
# one further stay must raise the evidence by a fifth.
_COARSENESS = 0.25
_LONG_STAY = 1 / 4  # of the rows: no mechanism lingers in one state for so long
_BLUR = 0.2  # of the profile's evidence, which may be lost when switches are placed row by row
_RESPONSE_ROWS = 10  # over which a slow effect follows its input


def switch_cost(n_rows: int, n_switches: int, n_regimes: int = 2) -> float:
    """The nats that it takes to name the row of one switch, and the regime that follows it."""
    return math.log(n_rows / max(1, n_switches) * max(1, n_regimes - 1))


def profile_weight(labels: np.ndarray, long_memories: float) -> float:
    """The profile counts as far as the mechanisms could not have made these stays (rows,).

    They could not where one step describes the variables badly, or where every stay is long.
    """
    edges = np.array(segment_edges(labels))
    stay = pd.Series(np.diff(edges)).groupby(labels[edges[:-1]]).mean().min() / len(labels)
    return float(min(1, max(long_memories, stay / _LONG_STAY)) ** 2)


class Verdict(NamedTuple):
    """A partition of the searched rows, and its evidence in nats against one regime."""

    labels: np.ndarray  # (rows,)
    n_regimes: int
    n_segments: int
    switches: float  # their number, in which one at a gap or a join counts for less
    contrast: ProfileEvidence
    mechanisms: float = 0.0  # their evidence
    model: Deviations | None = None  # that gave it, if that is not the usual one

    @property
    def switch_cost(self) -> float:
        return switch_cost(len(self.labels), self.n_segments - 1, self.n_regimes)

    @property
    def switch_penalty(self) -> float:
        """That cost, raised for redundant features. Else labels that track the state would gain."""
        return self.switch_cost * (1 + self.contrast.redundancy / 2)

    def profile(self, weight: float = 1.0) -> float:
        """The profile's gain, less what its redundancy adds to the cost of the switches."""
        surcharge = self.switch_penalty - self.switch_cost
        return weight * self.contrast.gain - self.switches * surcharge

    @property
    def evidence(self) -> float:
        return self.mechanisms + self.profile() - self.switches * self.switch_cost

    @property
    def complexity(self) -> float:
        return float((self.n_regimes * self.n_segments) ** _COARSENESS * self.contrast.fineness)

    @property
    def score(self) -> float:
        """What is maximised. Of two partitions with similar evidence, the simpler wins."""
        return min(self.evidence, self.evidence / self.complexity)

    def keeps_profile_of(self, other: "Verdict") -> bool:
        """Whether it has nearly as much of the profile's evidence as the `other` partition."""
        return max(0, self.profile()) > (1 - _BLUR) * other.profile() - other.switch_cost


class Criterion:
    """The terms of the profile and the switches. The mechanisms' term is added by the caller."""

    def __init__(self, sample: Sample, without: Collection[str]) -> None:
        self.switch_shares, self.uses_profile = sample.switch_shares, "profile" not in without
        values = sample.scaling.apply(sample.series.values[sample.rows])
        inputs = values.T[sample.inputs]
        if len(inputs):
            inputs = np.vstack([inputs, running_mean(inputs, _RESPONSE_ROWS)])
        values = np.where(sample.muted, 0, values)
        self.profile = Profile.fit(values, sample.lines.every / sample.step, sample.step)
        self.profile.kept[sample.has_gaps, 1:] = False  # interpolation makes a rhythm of its own
        features = np.ascontiguousarray(self.profile.features(values, sample.rows))
        turns = self.profile.cycles * np.ptp(sample.rows)
        self.test = ProfileTest(features, self.profile.views, turns, inputs.T)

    def screen(self, labels: np.ndarray) -> Verdict:
        """The verdict on `labels` (searched rows,) without the mechanisms' term."""
        contrast = self.test.of(labels)
        if not (self.uses_profile and labels.any()):
            contrast = contrast._replace(gain=0.0)
        shares = self.switch_shares[1:][np.diff(labels) != 0]
        n_regimes, n_segments = int(labels.max()) + 1, len(shares) + 1
        return Verdict(labels, n_regimes, n_segments, float(shares.sum()), contrast)
