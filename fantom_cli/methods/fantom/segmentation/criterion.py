"""The one measure of a partition: its mechanisms' evidence and its profile's, less its switches.

Until there are graphs, regressions on all variables stand in for the mechanisms.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.methods.fantom.segmentation.deviations import Deviations
from fantom_cli.methods.fantom.segmentation.profile_evidence import ProfileEvidence, ProfileTest
from fantom_cli.methods.fantom.segmentation.views import Views
from fantom_cli.methods.fantom.segmentation.volatility import burst_gain, lingering, within_regimes
from fantom_cli.methods.fantom.stats.paths import segment_edges

# Times the nats that bursts still gain within the regimes. At 2, GARCH passes for regimes twice as
# often, and up to 20 nothing else changes.
_BURST_REACH = 5.0
# A real recording has states within states. This power prefers the coarse ones: a third regime in
# a stay of its own must raise the evidence by a fifth.
_COARSENESS = 0.25
_LASTING = 1 / 4  # of the rows: a stay so long is no state's lingering
_BLUR = 0.2  # of the profile's evidence, that may be lost where the rows place the switches


def profile_weight(labels: np.ndarray, long_memories: float) -> float:
    """The profile counts as far as the mechanisms could not make these stays (rows,) themselves.

    They could not where one step describes the variables badly, or where every stay is long.
    """
    edges = np.array(segment_edges(labels))
    stay = pd.Series(np.diff(edges)).groupby(labels[edges[:-1]]).mean().min() / len(labels)
    return float(min(1, max(long_memories, stay / _LASTING)) ** 2)


class Verdict(NamedTuple):
    """Evidence is in nats, against one regime."""

    labels: np.ndarray  # (rows,)
    switches: float  # their number, in which one at a gap or a join counts for less
    contrast: ProfileEvidence
    model: Deviations
    mechanisms: float = 0.0
    weight: float = 1.0  # of the profile

    @property
    def n_regimes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def n_segments(self) -> int:
        return 1 + int(np.count_nonzero(np.diff(self.labels)))

    @property
    def surprise(self) -> float:
        """Of one switch, which names a row and the next regime. The more of them, the less."""
        stay = len(self.labels) / max(1, self.n_segments - 1)
        return math.log(stay * max(1, self.n_regimes - 1))

    @property
    def switch_penalty(self) -> float:
        """Features that repeat each other pay again, or labels that follow the state would gain."""
        return self.surprise * (1 + self.contrast.redundancy / 2)

    @property
    def profile(self) -> float:
        """The profile's term, which has paid its own part of the switches."""
        return self.weight * self.contrast.gain - self.switches * (
            self.switch_penalty - self.surprise
        )

    @property
    def evidence(self) -> float:
        return self.mechanisms + self.profile - self.switches * self.surprise

    @property
    def intricacy(self) -> float:
        return float((self.n_regimes * self.n_segments) ** _COARSENESS * self.contrast.fineness)

    @property
    def score(self) -> float:
        """What is maximised. Of two partitions with like evidence, the plainer wins."""
        return min(self.evidence, self.evidence / self.intricacy)

    def keeps_profile_of(self, other: "Verdict") -> bool:
        """Whether it loses no more than slow cosines are blurred by."""
        return max(0, self.profile) > (1 - _BLUR) * other.profile - other.surprise


class Criterion:
    def __init__(self, evidence: Views, without: Collection[str] = ()) -> None:
        self.evidence, self.without = evidence, without
        self.contrasts = ProfileTest(
            evidence.features, evidence.profile.views, evidence.turns, evidence.inputs
        )
        self.model = evidence.departures(evidence.window)
        self._whole = evidence.whole.moments
        self._squares = np.square(evidence.innovations[:, evidence.shared.targets[0]])
        self._bursts = burst_gain(within_regimes(self._squares, np.zeros(len(self._squares), int)))

    def screen(self, labels: np.ndarray) -> Verdict:
        """Without the mechanisms, which take far longer to weigh."""
        contrast = self.contrasts.of(labels)
        if "profile" in self.without or not labels.any():
            contrast = contrast._replace(gain=0.0)
        switches = float(self.evidence.switch_shares[1:][np.diff(labels) != 0].sum())
        return Verdict(labels, switches, contrast, self.model)

    def judge(self, labels: np.ndarray, model: Deviations | None = None) -> Verdict:
        verdict, model = self.screen(labels), model or self.model
        if "mechanisms" in self.without or not labels.any():
            return verdict
        excess, n_kinds = within_regimes(self._squares, labels), len(model.targets)
        least = np.tile(lingering(excess, self.evidence.window), n_kinds)
        wary = Deviations(model.targets, np.maximum(model.dispersion, least))
        gains = (
            wary.by_target(self.evidence.moments(labels)).sum(0) - wary.by_target(self._whole)[0]
        )
        explained = np.tile((self._bursts - (left := burst_gain(excess))).clip(min=0), n_kinds)
        explained /= wary.dispersion
        # What bursts explain too is no evidence, as far as they go on within the regimes.
        void = min(np.minimum(explained, gains.clip(min=0)).sum(), _BURST_REACH * left.sum())
        # They also make a regime by chance, so each has a penalty where they explain anything.
        gain = gains.sum() - void - min(explained.sum(), 2 * labels.max() * math.log(len(labels)))
        return verdict._replace(mechanisms=float(gain), model=model)
