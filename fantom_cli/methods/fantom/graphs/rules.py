"""Which parents a variable may have, and the prior odds against each."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fantom_cli.core.knowledge import Constraints
from fantom_cli.methods.fantom.recording.excerpt import Parent

_CAUTION = 0.75  # nats on every edge: without it, doubtful ones are true less often than scored
_HIDDEN_CAUSE_PRICE = 3.0  # nats more than an edge, which wins where the two explain alike
_FURTHER_TERM_PRICE = 4.0  # nats for another lag of a link, or its noise: neither claims a link
_PRIOR_LINKS = 0.25  # weak links that each place is taken to have before any is seen

Place = Literal["own", "present", "near", "far"]


@dataclass(frozen=True)
class Rules:
    constraints: Constraints  # of the near lags, at which every pair is a candidate
    beyond: np.ndarray  # (cause, effect) whether the pair may be linked at longer delays
    longest: int
    without: Collection[str]

    @property
    def near(self) -> int:
        return len(self.constraints.allowed) - 1

    def allows(self, parent: Parent, effect: int) -> bool:
        cause, lag, noise = parent
        if noise and ("hidden" if lag == 0 else "sensor") in self.without:
            return False
        if lag > self.near:
            return lag <= self.longest and bool(self.beyond[cause, effect])
        return bool(self.constraints.allowed[lag, cause, effect])

    def needs(self, cause: int, effect: int) -> bool:
        """Whether the user requires this link, at any lag."""
        known = self.constraints
        at_a_lag = known.required[:, cause, effect].any()
        return bool(at_a_lag or known.required_at_some_lag[cause, effect])

    def is_required(self, parent: Parent, effect: int, parents: Iterable[Parent]) -> bool:
        """Whether the user's knowledge would be broken if `parent` left `parents`."""
        cause, lag, noise = parent
        if noise or lag > self.near:
            return False
        lags = [p for p in parents if p.cause == cause and not p.noise and p.lag <= self.near]
        needs_one = self.constraints.required_at_some_lag[cause, effect] and len(lags) == 1
        return bool(needs_one or self.constraints.required[lag, cause, effect])

    def candidates(self, effect: int, parents: Sequence[Parent]) -> list[Parent]:
        """Every near lag and shared noise; and for a present link, its next lags and its noise."""
        near = np.argwhere(self.constraints.allowed[:, :, effect]).tolist()
        listed = [Parent(cause, lag) for lag, cause in near]
        listed += [Parent(cause, 0, True) for lag, cause in near if lag == 0]
        further = set()
        for cause, lag, noise in parents:
            if not noise:
                further |= {Parent(cause, other) for other in (lag - 1, lag + 1) if other > 0}
            if lag > 0 and not noise:
                further.add(Parent(cause, lag, True))
            if lag == 0 and noise:
                further.add(Parent(cause, 1, True))
        listed += sorted(parent for parent in further - set(listed) if self.allows(parent, effect))
        return [p for p in listed if p not in parents and (not p.noise or self.allows(p, effect))]

    def place(self, parent: Parent, effect: int) -> Place:
        if parent.cause == effect:
            return "own"
        return "present" if not parent.lag else "near" if parent.lag <= self.near else "far"

    def prices(self, weak: Mapping[Place, float], driven: Collection[int] = ()) -> "Prices":
        """From how many `weak` links a regime has in each place.

        Strong links need no prior. Where all others are strong, a weak one is probably chance.
        """
        allowed, others = self.constraints.allowed, ~np.eye(len(self.beyond), dtype=bool)
        places: dict[Place, int] = {
            "own": (allowed & ~others).sum(),
            "present": allowed[0].sum(),
            "near": (allowed[1:] & others).sum(),
            "far": (self.beyond & others).sum() * max(1, self.longest - self.near),
        }
        odds = {at: (places[at] - weak[at] + 1) / (weak[at] + _PRIOR_LINKS) for at in places}
        return Prices(self, {at: math.log(max(math.e, odds[at])) + _CAUTION for at in odds}, driven)


@dataclass(frozen=True)
class Prices:
    rules: Rules
    by_place: dict[Place, float]  # nats
    driven: Collection[int]  # the variables that have a hidden driver

    def of(self, parents: Iterable[Parent], effect: int) -> float:
        total, linked = 0.0, set()
        for parent in sorted(parents):
            cause, lag, noise = parent
            if lag and (noise or cause in linked):
                total += _FURTHER_TERM_PRICE
                continue
            if noise and cause in self.driven and effect in self.driven:
                continue
            total += self.by_place[self.rules.place(parent, effect)] + noise * _HIDDEN_CAUSE_PRICE
            if lag:
                linked.add(cause)
        return total


def without_parents(parents: Sequence[Parent], lost: Collection[Parent]) -> tuple[Parent, ...]:
    """A lagged noise term leaves with the link or the shared noise that it belongs to."""
    kept = [parent for parent in parents if parent not in lost]
    return tuple(
        parent
        for parent in kept
        if not (parent.noise and parent.lag)
        or parent._replace(noise=False) in kept
        or (parent.lag == 1 and Parent(parent.cause, 0, True) in kept)
    )
