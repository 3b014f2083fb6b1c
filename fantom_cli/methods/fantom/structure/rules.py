"""Which parents a variable may have."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from fantom_cli.core.knowledge import Constraints
from fantom_cli.methods.fantom.recording.excerpt import Parent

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

    @cached_property
    def near_parents(self) -> list[Parent]:
        """Every variable at every near lag, and its noise."""
        causes = range(len(self.beyond))
        values = [Parent(cause, lag) for lag in range(self.near + 1) for cause in causes]
        return values + [Parent(cause, 0, True) for cause in causes]

    def candidates(
        self, effect: int, parents: Sequence[Parent], near: Sequence[Parent]
    ) -> list[Parent]:
        """Those of `near` that are allowed; and for a present link, its next lags and its noise."""
        further = set()
        for cause, lag, noise in parents:
            if not noise:
                further |= {Parent(cause, other) for other in (lag - 1, lag + 1) if other > 0}
            if lag > 0 and not noise and cause != effect:  # its own noise would hide its causes
                further.add(Parent(cause, lag, True))
            if lag == 0 and noise:
                further.add(Parent(cause, 1, True))
        listed = [*near, *sorted(further - {*near})]
        return [own for own in listed if own not in parents and self.allows(own, effect)]

    def places(self) -> dict[Place, np.ndarray]:
        """(effects,) how many links each place has room for."""
        allowed, others = self.constraints.allowed, ~np.eye(len(self.beyond), dtype=bool)
        return {
            "own": (allowed & ~others).sum((0, 1)),
            "present": allowed[0].sum(0),
            "near": (allowed[1:] & others).sum((0, 1)),
            "far": (self.beyond & others).sum(0) * max(1, self.longest - self.near),
        }

    def place(self, parent: Parent, effect: int) -> Place:
        if parent.cause == effect:
            return "own"
        return "present" if not parent.lag else "near" if parent.lag <= self.near else "far"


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
