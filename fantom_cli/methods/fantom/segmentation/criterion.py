"""The measure of a proposal: the evidence in regressions and in the profile, less a penalty."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from fantom_cli.methods.fantom.segmentation.deviations import Deviations
from fantom_cli.methods.fantom.segmentation.profile_evidence import ProfileEvidence, ProfileTest
from fantom_cli.methods.fantom.segmentation.views import Views
from fantom_cli.methods.fantom.segmentation.volatility import burst_gain, lingering, within_regimes

# The profile's features overlap, so it counts for less than the mechanisms. At full weight a brief
# flicker in many variables outranks a lasting change.
_PROFILE_WEIGHT = 0.5
# Times the nats that bursts still gain within the regimes. At 2, GARCH passes for regimes twice as
# often, and up to 20 nothing else changes.
_BURST_REACH = 5.0
_COARSENESS = 0.3  # a third regime must raise the evidence by 13%, and a tenth by 3%


class Verdict(NamedTuple):
    labels: np.ndarray  # (rows,)
    evidence: float  # nats, against one regime
    contrast: ProfileEvidence
    model: Deviations

    @property
    def n_regimes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def score(self) -> float:
        """What is maximised. Of two partitions with like evidence, the plainer wins."""
        if self.evidence <= 0:
            return self.evidence
        return self.evidence / self.n_regimes**_COARSENESS / self.contrast.fineness

    @property
    def times_paid(self) -> float:
        """The mechanisms pay the penalty once, and the profile as often as it repeats itself.

        Otherwise labels that merely follow the state would gain.
        """
        return 1 + _PROFILE_WEIGHT * self.contrast.redundancy

    @property
    def switch_penalty(self) -> float:
        """For naming a row and the next regime. The more switches, the less surprising each is."""
        stay = len(self.labels) / max(1, int(np.count_nonzero(np.diff(self.labels))))
        return self.times_paid * math.log(stay * max(1, self.n_regimes - 1))


class Criterion:
    def __init__(self, evidence: Views, without: Collection[str] = ()) -> None:
        self.evidence, self.without = evidence, without
        self.contrasts = ProfileTest(evidence.features, evidence.profile.views, evidence.turns)
        self.model = evidence.departures(evidence.window)
        self._whole = evidence.whole.moments
        self._squares = np.square(evidence.innovations[:, evidence.shared.targets[0]])
        self._bursts = burst_gain(within_regimes(self._squares, np.zeros(len(self._squares), int)))

    def by_profile(self, labels: np.ndarray) -> Verdict:
        """Without the mechanisms, which take far longer to weigh."""
        verdict = Verdict(labels, 0.0, self.contrasts.of(labels), self.model)
        if not labels.any():
            return verdict
        switches = self.evidence.switch_shares[1:][np.diff(labels) != 0].sum()
        gain = 0.0 if "profile" in self.without else _PROFILE_WEIGHT * verdict.contrast.gain
        return verdict._replace(evidence=float(gain - switches * verdict.switch_penalty))

    def judge(self, labels: np.ndarray, model: Deviations | None = None) -> Verdict:
        verdict, model = self.by_profile(labels), model or self.model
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
        return verdict._replace(evidence=verdict.evidence + float(gain), model=model)
