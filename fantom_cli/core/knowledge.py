"""Prior knowledge: edges that are forbidden or required, by name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.graph import is_acyclic, leads_to, strongest_acyclic

ANY = "*"


@dataclass(frozen=True)
class EdgeRule:
    """Without a lag, a rule forbids the edge at every lag, or requires it at one lag at least."""

    cause: str = ANY
    effect: str = ANY
    lag: int | None = None

    def pairs(self, names: Sequence[str]) -> np.ndarray:
        """(cause, effect) booleans."""
        for name in (self.cause, self.effect):
            if name != ANY and name not in names:
                raise InputError(f"Prior knowledge names {name!r}, which is not a variable.")
        causes, effects = ([end in (ANY, n) for n in names] for end in (self.cause, self.effect))
        return np.outer(causes, effects)


@dataclass(frozen=True)
class Constraints:
    """Prior knowledge as booleans.

    Attributes:
        allowed: (max_lag + 1, cause, effect); never a variable to itself at lag 0.
        required: (max_lag + 1, cause, effect).
        required_at_some_lag: (cause, effect).
    """

    allowed: np.ndarray
    required: np.ndarray
    required_at_some_lag: np.ndarray

    def chosen(self, scores: np.ndarray, threshold: float) -> np.ndarray:
        """The edges chosen from `scores` (graphs, lags, cause, effect), acyclic at lag 0."""
        edges = (scores > threshold) & self.allowed | self.required
        for graph, score in zip(edges, scores, strict=True):
            graph[0] = strongest_acyclic(score[0] + 2 * self.required[0], graph[0])
            for cause, effect in np.argwhere(self.required_at_some_lag & ~graph.any(0)):
                open_lags = self.allowed[:, cause, effect].copy()
                open_lags[0] &= not leads_to(graph[0], effect, cause)
                lag = np.where(open_lags, score[:, cause, effect], -1).argmax()
                graph[lag, cause, effect] = True
        return edges


@dataclass(frozen=True)
class Knowledge:
    """The settings `forbid`, `require` and `instantaneous`."""

    forbid: tuple[EdgeRule, ...] = ()
    require: tuple[EdgeRule, ...] = ()
    instantaneous: bool = True

    def constraints(self, names: Sequence[str], max_lag: int) -> Constraints:
        """The rules as masks. Rules that cannot hold together are refused.

        Args:
            names: The variables, in the order of the masks.
            max_lag: Their last lag.

        Returns:
            Which edges are allowed, and which required.

        Examples:
            >>> rules = Knowledge(forbid=(EdgeRule("a", "b"),)).constraints(["a", "b"], 1)
            >>> rules.allowed[1].tolist()
            [[True, False], [True, True]]
        """
        for rule in self.forbid + self.require:
            if rule.lag is not None and not 0 <= rule.lag <= max_lag:
                raise InputError(f"Prior knowledge names lag {rule.lag}, but max_lag is {max_lag}.")
        others = ~np.eye(len(names), dtype=bool)
        allowed = np.ones((max_lag + 1, *others.shape), dtype=bool)
        allowed[0] = others & self.instantaneous
        for rule in self.forbid:
            allowed[slice(None) if rule.lag is None else rule.lag] &= ~rule.pairs(names)

        required, at_some_lag = np.zeros_like(allowed), np.zeros_like(others)
        for rule in self.require:
            pairs = rule.pairs(names)
            if ANY in (rule.cause, rule.effect) and not rule.lag:
                pairs &= others
            target = at_some_lag if rule.lag is None else required[rule.lag]
            target |= pairs
        impossible = (required & ~allowed).any(axis=0) | (at_some_lag & ~allowed.any(axis=0))
        if impossible.any():
            cause, effect = (names[index] for index in np.argwhere(impossible)[0])
            raise InputError(f"The edge from {cause!r} to {effect!r} is required but not allowed.")
        required[0] |= at_some_lag & ~allowed[1:].any(axis=0)
        if not is_acyclic(required[0]):
            raise InputError("The edges required at lag 0 form a cycle.")
        return Constraints(allowed, required, at_some_lag & ~required.any(axis=0))
