"""The features that a mechanism weighs: a constant, lines, bends and products of its terms."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch.nn.functional import softplus

from fantom_cli.methods.fantom.model.readings import Sensor

_SLOPE_STEP = 0.25  # deviations of the cause either way, which also spans a near-step in a curve
_SLOPE_ROWS, _TAIL_ROWS = 1000, 100  # over which slopes and tails are averaged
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
    def of_lines(cls, terms: Sequence[Term], values: np.ndarray) -> "Basis":
        """A basis without bends or products, standardised over the `values` (terms, rows)."""
        sources, lags, spans = np.array(terms, dtype=float).reshape(-1, 3).T
        centres, ends = values.mean(1), np.array([values.min(1), values.max(1)])
        spread = np.where(ends[1] > ends[0], ends[1] - ends[0], 1.0)  # tiny squares would underflow
        units = spread * ((values - centres[:, None]) / spread[:, None]).std(1)
        units = np.where(ends[1] > ends[0], units, np.maximum(1, np.abs(centres)))
        bounds, none = (ends - centres) / units, np.empty((0, len(lags)))
        curves = none, np.empty(0), np.array([none, none]), np.empty((0, 2), dtype=int)
        return cls(sources.astype(int), lags.astype(int), spans, centres, units, bounds, *curves)

    @property
    def terms(self) -> list[Term]:
        return list(map(Term, self.sources.tolist(), self.lags.tolist(), self.spans.tolist()))

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """The number of features of each kind."""
        return 1, len(self.sources), len(self.knots), len(self.pairs)

    @property
    def ends(self) -> np.ndarray:
        """(2, terms) the fitted range, in the data's units."""
        return self.centres + self.units * self.bounds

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
                below, above = beyond.clip(max=0), beyond.clip(min=0)
                bends[:, rows] += self.tails[0] @ below + self.tails[1] @ above
        return np.concatenate(parts)

    def gradients(self, terms: np.ndarray, sensors: Sequence[Sensor]) -> np.ndarray:
        """(terms, features) each feature's mean change for a unit of each of `terms` (terms, rows).

        It is a central difference within the fitted range. For a discrete cause the step spans the
        gap between its values, so the slope of a switch is the contrast between its two values.
        """
        found, ends = np.eye(sum(self.sizes))[1 : 1 + len(terms)] / self.units[:, None], self.ends
        is_curved = self.uses[1 + len(terms) :].any(0) & (self.sources >= 0) & (ends[1] > ends[0])
        some = terms[:, :: 1 + terms.shape[1] // _SLOPE_ROWS]
        for at in np.flatnonzero(is_curved):
            step, moved = _SLOPE_STEP * self.units[at], np.tile(some, 2)
            if self.spans[at] == 1:
                step = np.diff(sensors[self.sources[at]].levels).max(initial=step)
            moved[at] = np.append(some[at] + step, some[at] - step).clip(*ends[:, at])
            above, below = self.features(moved).reshape(len(found.T), 2, -1).mean(2).T
            found[at] = (above - below) / -np.diff(moved[at].reshape(2, -1).mean(1))
        return found

    def with_tails(self, terms: np.ndarray, variable: int) -> "Basis":
        """Sets the tails to the mean slopes over the outer quarters of `terms` (terms, rows).

        The slope at a bound itself rests on few rows. For the `variable`'s own past, a tail is the
        mean slope over all rows, so the dynamics are as stable far from the data as among them.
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
        """The basis of the `wanted` (features,) and their terms' lines; and the mask of both."""
        terms = self.uses[wanted].any(0)
        _, _, bends, products = np.split(wanted, np.cumsum(self.sizes[:-1]))
        by_term = (field[..., terms] for field in self[:6])
        inner, tails = self.inner[bends][:, terms], self.tails[:, bends][..., terms]
        pairs = (terms.cumsum() - 1)[self.pairs[products]]
        kept = np.concatenate([[True], terms, bends, products])
        return Basis(*[*by_term, inner, self.knots[bends], tails, pairs]), kept

    def with_lines(self, other: "Basis") -> "Basis":
        """Appends the lines of `other`."""
        by_term = (np.concatenate(both, axis=-1) for both in zip(self[:6], other[:6], strict=True))
        further = (0, 0), (0, len(other.sources))
        inner, tails = np.pad(self.inner, further), np.pad(self.tails, ((0, 0), *further))
        return Basis(*[*by_term, inner, self.knots, tails, self.pairs])


def bent(values: np.ndarray) -> np.ndarray:
    """The softplus, several times faster than by `np.logaddexp`."""
    found = np.minimum(values, _STRAIGHT)
    np.exp(found, out=found)
    found += 1
    return np.maximum(np.log(found, out=found), values, out=found)


class Bases:
    """Several bases on a device, padded to one size. Tensors are (bases, ...).

    Terms are standardised in double precision, and the features then have the given `dtype`.
    """

    def __init__(self, bases: Sequence[Basis], device: str, dtype: torch.dtype) -> None:
        def stacked(arrays: Iterable[np.ndarray], dtype: torch.dtype = dtype) -> torch.Tensor:
            return torch.as_tensor(padded(list(arrays)), dtype=dtype, device=device)

        self.sizes = np.array([b.sizes[1:] for b in bases])  # lines, bends and products
        self.offsets = stacked((-b.centres / b.units for b in bases), torch.float64)[..., None]
        self.scales = stacked((1 / b.units for b in bases), torch.float64)[..., None]
        # Only the terms up to the last one that bends or multiplies are clipped to their range.
        used = np.concatenate([np.append(b.inner.nonzero()[1], b.pairs) for b in bases])
        self.n_curved = n = 1 + used.max(initial=-1)
        self.bounds = stacked(b.bounds[:, :n, None] for b in bases).unbind(1)
        self.inner = stacked(b.inner[:, :n] for b in bases)
        self.knots = stacked(b.knots[:, None] for b in bases)
        self.tails = torch.cat(stacked(b.tails[..., :n] for b in bases).unbind(1), 2)
        pairs = padded([b.pairs for b in bases]) + n * np.arange(len(bases))[:, None, None]
        self.pairs = torch.as_tensor(pairs.reshape(-1, 2).T.ravel(), device=device)

    def features(self, terms: torch.Tensor) -> torch.Tensor:
        """(bases, features - 1, rows) but the constant, from the `terms` (bases, terms, rows)."""
        lines = self.offsets.addcmul(terms, self.scales).to(self.inner.dtype)
        if not self.knots.numel() and not self.pairs.numel():
            return lines
        parts, curved = [lines], lines[:, : self.n_curved]
        held = curved.clamp(*self.bounds)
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
        """(bases, features - 1, chains) from each basis's weights (features - 1, chains or 1)."""
        is_real = np.hstack([np.arange(counts.max()) < counts[:, None] for counts in self.sizes.T])
        table = np.zeros((*is_real.shape, max(weights.shape[1] for weights in each)))
        for at, weights in enumerate(each):
            table[at, is_real[at]] = weights
        return torch.as_tensor(table).to(self.inner)


def padded(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """(arrays, ...) with zeros after each, up to the largest size along every axis."""
    shape = np.max([array.shape for array in arrays], 0)
    table = np.zeros((len(arrays), *shape), arrays[0].dtype)
    for at, array in enumerate(arrays):
        table[at][tuple(map(slice, array.shape))] = array
    return table
