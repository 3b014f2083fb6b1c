"""The features that a mechanism weighs: a constant, lines, bends and products of its terms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch.nn.functional import softplus

from fantom_cli.methods.fantom.model.readings import Readings, Sensor

_SLOPE_STEP = 0.25  # deviations of the cause either way, which also spans a near-step in a curve
_SLOPE_ROWS, _TAIL_ROWS = 1000, 100
_STRAIGHT = 40.0  # from which a softplus is its argument, to the last digit


class Term(NamedTuple):
    """A variable or a signal of the calendar, so many rows ago."""

    source: int
    lag: int = 0
    span: float = 1.0  # above 1, its running mean over about so many rows


class Basis(NamedTuple):
    """Terms are standardised, as `s`. The features are, in this order:

    - the constant 1;
    - a line `s` for each term;
    - bends `softplus(inner · s + knot)`, whose sums are curves;
    - products of two terms.

    Bends and products take each term within its fitted range. Beyond it, a bend goes on straight.
    """

    sources: np.ndarray  # (terms,)
    lags: np.ndarray  # (terms,)
    spans: np.ndarray  # (terms,)
    centres: np.ndarray  # (terms,)
    units: np.ndarray  # (terms,)
    bounds: np.ndarray  # (2, terms) the fitted range, standardised
    inner: np.ndarray  # (bends, terms)
    knots: np.ndarray  # (bends,)
    tails: np.ndarray  # (2, bends, terms) each bend's slopes below and above the range
    pairs: np.ndarray  # (products, 2) places among the terms

    @classmethod
    def of_lines(cls, terms: Sequence[Term], readings: Readings, rows: np.ndarray) -> "Basis":
        """Standardised over these rows."""
        return cls.of_values(terms, readings.lagged(terms, rows))

    @classmethod
    def of_values(cls, terms: Sequence[Term], values: np.ndarray) -> "Basis":
        """Of lines, standardised over the terms' `values` (terms, rows)."""
        sources, lags, spans = np.array(terms, dtype=float).reshape(-1, 3).T
        centres, ends = values.mean(1), np.array([values.min(1), values.max(1)])
        spread = np.where(ends[1] > ends[0], ends[1] - ends[0], 1.0)  # or tiny squares would vanish
        units = spread * ((values - centres[:, None]) / spread[:, None]).std(1)
        units = np.where(ends[1] > ends[0], units, np.maximum(1, np.abs(centres)))
        bounds = (ends - centres) / units
        return cls.straight(sources.astype(int), lags.astype(int), spans, centres, units, bounds)

    @classmethod
    def straight(cls, *by_term: np.ndarray) -> "Basis":
        """From the first six fields, without bends or products."""
        sources, lags, spans, centres, units, bounds = by_term
        none = np.empty((0, len(lags)))
        curves = none, np.empty(0), np.array([none, none]), np.empty((0, 2), dtype=int)
        return cls(sources, lags, spans, centres, units, bounds, *curves)

    @property
    def terms(self) -> list[Term]:
        return list(map(Term, self.sources.tolist(), self.lags.tolist(), self.spans.tolist()))

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """Of the four kinds of feature."""
        return 1, len(self.sources), len(self.knots), len(self.pairs)

    @property
    def uses(self) -> np.ndarray:
        """(features, terms) whether each feature depends on each term."""
        lines = np.eye(len(self.sources), dtype=bool)
        constant = np.zeros((1, len(lines)), dtype=bool)
        return np.vstack([constant, lines, self.inner != 0, lines[self.pairs].any(1)])

    def lines(self, terms: np.ndarray) -> np.ndarray:
        """(terms, rows) standardised, from the `terms` (terms, rows) in the data's units."""
        return (terms - self.centres[:, None]) / self.units[:, None]

    def features(self, terms: np.ndarray) -> np.ndarray:
        """(features, rows) from the `terms` (terms, rows) in the data's units."""
        parts = [np.ones((1, terms.shape[1])), lines := self.lines(terms)]
        if len(self.knots) or len(self.pairs):
            held = lines.clip(*self.bounds[..., None])
            parts.append(bends := bent(self.inner @ held + self.knots[:, None]))
            parts.append(held[self.pairs[:, 0]] * held[self.pairs[:, 1]])
            if len(rows := np.flatnonzero((held != lines).any(0))):
                beyond = lines[:, rows] - held[:, rows]
                bends[:, rows] += self.tails[0] @ beyond.clip(max=0) + self.tails[1] @ beyond.clip(
                    0
                )
        return np.concatenate(parts)

    def gradients(self, terms: np.ndarray, sensors: Sequence[Sensor]) -> np.ndarray:
        """(terms, features) the mean change for a unit of each of `terms` (terms, rows).

        It is taken over a short step within the fitted range, and for a cause of few values over
        the gap between them: that of a switch is the contrast between its two values.
        """
        found = np.eye(sum(self.sizes))[1 : 1 + len(terms)] / self.units[:, None]
        ends = self.centres + self.units * self.bounds
        is_curved = self.uses[1 + len(terms) :].any(0) & (self.sources >= 0) & (ends[1] > ends[0])
        some = terms[:, :: 1 + terms.shape[1] // _SLOPE_ROWS]
        for at in np.flatnonzero(is_curved):
            gap = np.diff(sensors[self.sources[at]].levels).max(initial=0) * (self.spans[at] == 1)
            step, moved = max(_SLOPE_STEP * self.units[at], gap), np.tile(some, 2)
            moved[at] = np.append(some[at] + step, some[at] - step).clip(*ends[:, at])
            above, below = self.features(moved).reshape(len(found.T), 2, -1).mean(2).T
            found[at] = (above - below) / -np.diff(moved[at].reshape(2, -1).mean(1))
        return found

    def with_tails(self, terms: np.ndarray, variable: int) -> "Basis":
        """Each bend's mean slopes over the outer quarters of the ranges of `terms` (terms, rows).

        Its own slope at a bound rests on the few rows there. In the `variable`'s own past it takes
        its mean slope over all rows, so that far from the data it is as stable as among them.
        """
        lines = (terms[:, :: 1 + terms.shape[1] // _TAIL_ROWS].T - self.centres) / self.units
        inner, tails = self.inner @ lines.T + self.knots[:, None], np.zeros_like(self.tails)
        for at in np.flatnonzero(self.inner.any(0) & (self.bounds[1] > self.bounds[0])):
            if self.sources[at] == variable:
                tails[..., at] = self.inner[:, at] * expit(inner).mean(1)
                continue
            places = np.linspace(self.bounds[0, at], self.bounds[1, at], 5)
            moved = inner + self.inner[:, at, None] * (places[:, None, None] - lines[:, at])
            heights = bent(moved).mean(2)
            tails[..., at] = np.diff(heights, axis=0)[[0, -1]] / (places[1] - places[0])
        return self._replace(tails=tails)

    def keeping(self, wanted: np.ndarray) -> tuple["Basis", np.ndarray]:
        """With the `wanted` (features,) and the lines of their terms; and those features' mask."""
        terms = self.uses[wanted].any(0)
        _, _, bends, products = np.split(wanted, np.cumsum(self.sizes[:-1]))
        by_term = (own[..., terms] for own in self[:6])
        inner, tails = (own[..., bends, :][..., terms] for own in (self.inner, self.tails))
        pairs = (terms.cumsum() - 1)[self.pairs[products]]
        kept = np.concatenate([[True], terms, bends, products])
        return Basis(*[*by_term, inner, self.knots[bends], tails, pairs]), kept

    def with_lines(self, other: "Basis") -> "Basis":
        """The lines of `other` follow its own."""
        by_term = (np.concatenate(both, axis=-1) for both in zip(self[:6], other[:6], strict=True))
        further = (0, 0), (0, len(other.sources))
        inner, tails = np.pad(self.inner, further), np.pad(self.tails, ((0, 0), *further))
        return Basis(*[*by_term, inner, self.knots, tails, self.pairs])


def bent(values: np.ndarray) -> np.ndarray:
    """Their softplus."""
    found = np.minimum(values, _STRAIGHT)
    np.exp(found, out=found)
    found += 1
    return np.maximum(np.log(found, out=found), values, out=found)


class Bases(NamedTuple):
    """Several, padded to one size on a device. Only the first terms, the `curved`, may bend."""

    sizes: np.ndarray  # (bases, 4) of each kind of feature, without the padding
    offsets: torch.Tensor  # (bases, terms, 1)
    scales: torch.Tensor  # (bases, terms, 1)
    low: torch.Tensor  # (bases, curved, 1)
    high: torch.Tensor  # (bases, curved, 1)
    inner: torch.Tensor  # (bases, bends, curved)
    knots: torch.Tensor  # (bases, bends, 1)
    tails: torch.Tensor  # (bases, bends, 2 * curved) on what lies below the range, and above
    pairs: torch.Tensor  # (2 * bases * products,) places among all bases' curved terms

    @classmethod
    def of(cls, bases: Sequence[Basis], device: str, dtype: torch.dtype = torch.float64) -> "Bases":
        """The features have this `dtype`, once the terms are standardised."""
        columns = [
            (-b.centres / b.units, 1 / b.units, *b.bounds, b.inner, b.knots, *b.tails, b.pairs)
            for b in bases
        ]
        offsets, scales, low, high, inner, knots, below, above, pairs = (
            padded(own) for own in zip(*columns, strict=True)
        )
        used = np.append(np.flatnonzero(inner.any((0, 1))), pairs)
        count = 1 + used.max(initial=-1 if not knots.size else 0)
        pairs += count * np.arange(len(bases))[:, None, None]
        tails = np.concatenate([below[..., :count], above[..., :count]], 2)
        curves = low[:, :count, None], high[:, :count, None], inner[..., :count], knots[..., None]
        tensors = [
            *(torch.tensor(own[..., None], device=device) for own in (offsets, scales)),
            *(torch.tensor(own, dtype=dtype, device=device) for own in (*curves, tails)),
            torch.tensor(pairs.reshape(-1, 2).T.ravel(), device=device),
        ]
        return cls(np.array([basis.sizes for basis in bases]), *tensors)

    def features(self, terms: torch.Tensor) -> torch.Tensor:
        """(bases, features - 1, rows) but the constant, from the `terms` (bases, terms, rows)."""
        lines = self.offsets.addcmul(terms, self.scales).to(self.inner.dtype)
        if not (count := self.low.shape[1]):
            return lines
        parts, curved = [lines], lines[:, :count]
        held = curved.clamp(self.low, self.high)
        if self.knots.numel():
            parts.append(bends := softplus(self.knots.baddbmm(self.inner, held)))
            if not held.equal(curved):
                beyond = curved - held
                bends.baddbmm_(self.tails, torch.cat([beyond.clamp_max(0), beyond.relu()], 1))
        if self.pairs.numel():
            factors = held.flatten(0, 1).index_select(0, self.pairs)
            parts.append(torch.mul(*factors.view(2, len(held), -1, held.shape[2])))
        return torch.cat(parts, 1)

    def weights(self, each: Sequence[np.ndarray]) -> torch.Tensor:
        """(bases, features - 1, chains) from each basis's (features - 1, chains or 1)."""
        widths = self.sizes.max(0)[1:]
        table = np.zeros((len(each), widths.sum(), max(own.shape[1] for own in each)))
        is_real = np.hstack(
            [np.arange(w) < n[:, None] for w, n in zip(widths, self.sizes.T[1:], strict=True)]
        )
        for place, own in enumerate(each):
            table[place, is_real[place]] = own
        return torch.as_tensor(table).to(self.inner)


def padded(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """(arrays, ...) with zeros after each, up to the largest size along every axis."""
    table = np.zeros(
        (len(arrays), *map(max, zip(*(own.shape for own in arrays), strict=True))), arrays[0].dtype
    )
    for place, own in enumerate(arrays):
        table[place][tuple(map(slice, own.shape))] = own
    return table
