"""Every term that any variable may take in some rows, standardised, with their Gram matrix."""

import math
import zlib
from collections.abc import Collection, Container, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fantom_cli.methods.fantom.graph.excerpt import NEAR_LAGS, Excerpt
from fantom_cli.methods.fantom.graph.stepwise import RIDGE, forward
from fantom_cli.methods.fantom.stats.dependence import delayed, running_mean
from fantom_cli.methods.fantom.stats.fourier import slow_cosines, waves
from fantom_cli.methods.fantom.stats.scaling import Scaling, pile_widths, quantisation_step

SHAPES = 4  # a line, and three curves
SPANS = (4, 14, 50)  # rows of the running means
PER_SOURCE = (NEAR_LAGS + 1) * SHAPES + len(SPANS)
FEWEST_ROWS = 10  # with fewer readings a variable has no mechanism
# Nats that a column must gain. They only steer the search: the posterior reads what it left out.
# Another variable's costs the log of their number more, and a curve one more.
OWN_PRICE = 3.0
MOST_TERMS, _ROWS_PER_TERM = 48, 5
_ROWS_PER_COSINE, _MOST_COSINES, _MOST_CYCLES = 60, 32, 10
_CLEAR_WAVE = 5.0  # nats, which one of 32 cosines gains by chance in one series of 20
_PEAKS = 3  # delays that an effect is offered
_NOISE_FLOOR = 2e-3  # deviations: keeps the likelihood of an exact relation finite
# Of the usual move: the blur of a reading that sits on a bound. Unblurred, whatever foretells an
# exact 0 gains thousands of nats.
_PILE_BLUR = 0.2
_BURSTS = (3, 25)  # rows over which the size of the noise is remembered


class Offer(NamedTuple):
    """What the mechanisms may use."""

    allowed: np.ndarray  # (longest delay + 1, cause, effect)
    cycles: np.ndarray  # frequencies in turns a row
    without: Collection[str]
    seed: int
    device: str


class Bank:
    """`columns` (columns, rows) are, in this order:

    - for each variable, its shapes at each near lag, and its running means;
    - the regimes' levels, slow cosines and cycles;
    - the longer delays that some pair's cross-correlation suggests;
    - an empty column, which pads a batch.
    """

    def __init__(self, excerpt: Excerpt, rows: np.ndarray, offer: Offer) -> None:
        self.excerpt, self.rows, self.offer = excerpt, rows, offer
        self.n_variables, self.n_rows = d, n = len(excerpt.values), len(rows)
        self.scaling = Scaling.fit(excerpt.values[:, rows].T)
        self.standard = self.scaling.apply(excerpt.values.T).T  # (variables, excerpt's rows)
        seen = excerpt.seen[:, rows]
        self.live = np.isfinite(self.scaling.deviation) & (seen.sum(1) >= FEWEST_ROWS)
        self.standard[~self.live] = 0
        # Random draws go by these, so that they do not follow the columns' order or units.
        self.fingerprints = [
            zlib.crc32(np.diff(own) > 1e-6 * np.ptp(own)) for own in excerpt.values
        ]
        self.seen = self.tensor(seen | ~self.live[:, None])
        self.counts, self.targets = self.seen.sum(1), self.tensor(self._dithered())
        self.variety = np.zeros(d)  # the log of the share of its readings that differ
        self.bounds = self.tensor(
            np.stack([(read := self.standard[:, rows]).min(1), read.max(1)], 1)
        )
        self.most_terms = int(np.clip(n // _ROWS_PER_TERM, 2, MOST_TERMS))
        regime = excerpt.regime[rows]
        self.levels = self.tensor(regime == np.unique(regime)[:, None])  # (regimes, rows)
        self.n_near = d * PER_SOURCE
        background = self._background()
        self.sources = np.append(np.arange(d).repeat(PER_SOURCE), np.full(len(background) + 1, -1))
        lags = np.append(np.arange(NEAR_LAGS + 1).repeat(SHAPES), np.ones(len(SPANS), int))
        self.lags = np.append(np.tile(lags, d), np.ones(len(background) + 1, int))
        is_line = np.isin(range(PER_SOURCE), SHAPES * np.arange(NEAR_LAGS + 1))
        self.is_line = np.append(np.tile(is_line, d), np.zeros(len(background) + 1, bool))
        self.columns = unit(torch.cat([self._near(), background, torch.zeros_like(self.seen[:1])]))
        self.is_binary = self.tensor(np.isclose(self.variety, math.log(2 / n))) > 0
        self.gram = self.columns @ self.columns.T
        self._price()
        self.echoes, delays = self._cross_correlations()
        self._add_delays(delays)
        self.delays = delays.cpu().numpy()
        self.squares, self.lines = self.columns.square(), self.tensor(self.is_line)
        places = np.arange(len(self.sources))
        is_curve = (places < self.n_near) & ~self.is_line
        is_curve &= places % PER_SOURCE < PER_SOURCE - len(SPANS)
        self.curves = self.tensor(is_curve)
        self.reading = (places - is_curve * (places % PER_SOURCE % SHAPES)).tolist()  # its line
        # Near copies leave a fit to its rounding, so terms are summed in an order of their own.
        order = np.lexsort((places, np.append(self.fingerprints, 0)[self.sources]))
        self.rank = np.argsort(order).tolist().__getitem__
        self.is_open = self.prices.isfinite().cpu().numpy()
        self._now = np.where(self.lags == 0, self.sources, -1).tolist()
        self._lines = {
            (self.sources[at], self.lags[at]): at for at in places[self.is_line].tolist()
        }
        self.volatility = self._volatility()

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.offer.device)

    def places(self, values: object) -> Tensor:
        return torch.as_tensor(np.asarray(values), dtype=torch.long, device=self.offer.device)

    @property
    def empty(self) -> int:
        return len(self.sources) - 1

    @cached_property
    def shuffled_start(self) -> list[list[int]]:
        """Each variable's linear terms, if the variables act in a random order within a row."""
        draws = np.array(
            [np.random.default_rng([self.offer.seed, own]).random() for own in self.fingerprints]
        )
        among = (self.lags > 0) | (draws[self.sources] < draws[:, None])
        return [own.nonzero()[:, 0].tolist() for own in self.regressed(self.tensor(among) > 0).kept]

    def background(self, t: np.ndarray) -> tuple[int, tuple[float, ...]]:
        """The number of slow cosines, and the cycles, that kept terms' `t` (columns,) show."""
        nats = (np.square(t[self.trend]) / 2 - _CLEAR_WAVE).clip(0)
        count = np.flatnonzero(nats).max(initial=-1) + 1 if nats.sum() > _CLEAR_WAVE else 0
        is_clear = np.square(t[self.waves]).reshape(-1, 2).sum(1) / 2 > 2 * _CLEAR_WAVE
        return int(count), tuple(self.cycles[is_clear].tolist())

    def causes_now(self, terms: Iterable[int]) -> list[int]:
        return [self._now[term] for term in terms if self._now[term] >= 0]

    def without(self, terms: Iterable[int], causes: Container[int]) -> list[int]:
        """All but what these `causes` do within the row."""
        return [term for term in terms if self._now[term] not in causes]

    def lines_of(self, terms: Iterable[int]) -> list[int]:
        return [term for term in terms if self.is_line[term]]

    def with_lines(self, terms: Iterable[int]) -> list[int]:
        """Each once, and each curve after the line of its reading."""
        return [*dict.fromkeys(own for term in terms for own in (self.reading[term], term))]

    def adopted(self, other: "Bank", terms: Iterable[int]) -> list[int]:
        """The places here of another bank's terms, but for its background and its own delays."""
        lines = self._lines
        found = (
            t if t < self.n_near else lines.get((other.sources[t], other.lags[t])) for t in terms
        )
        return [term for term in found if term is not None]

    def complete(self, variables: Tensor, terms: Tensor) -> Tensor:
        """(mechanisms, rows) weights. A row whose lines were not all read counts for little."""
        if self.excerpt.seen.all():
            return self.seen[variables]
        places = terms.cpu().numpy()[..., None]
        read = self.excerpt.seen[
            self.sources[places], self.excerpt.earlier(self.rows, self.lags[places])
        ]
        return self.seen[variables] * self.tensor((read | ~self.is_line[places]).all(1)).clamp(
            min=0.1
        )

    def regressed(self, among: Tensor) -> "Linear":
        """Each variable's sparse linear regression on those columns that are `among` its own."""
        prices = self.prices.where(among, torch.inf)
        prices[:, self.n_near : self.n_near + len(self.levels) - 1] = 0
        # An empty cell holds the last reading, so that all can share one Gram matrix.
        targets = self.targets - self.targets.mean(1, keepdim=True)
        pulls, totals = targets @ self.columns.T, targets.square().sum(1)
        parts = []
        for own in self.places(range(len(targets))).split(64):
            given = pulls[own], totals[own], prices[own], self.counts[own], self.most_terms - 2
            terms, _, t = forward(self.gram, *given)
            block = self.gram[terms[..., None], terms[:, None]].double()
            block.diagonal(0, 1, 2).add_(10 * RIDGE * self.n_rows)
            inverse = torch.linalg.inv(block)
            weights = (inverse @ pulls[own].gather(1, terms).double()[..., None])[..., 0].float()
            dense = torch.zeros_like(t).scatter_(1, terms, weights)
            residuals = (targets[own] - dense @ self.columns) * self.seen[own]
            variance = residuals.square().sum(1) / (self.counts[own] - terms.shape[1]).clamp(min=1)
            errors = (inverse.diagonal(0, 1, 2).float() * variance[:, None] + 1e-20).sqrt()
            parts.append((dense != 0, t.scatter(1, terms, weights / errors), residuals))
        return Linear(*map(torch.cat, zip(*parts, strict=True)))

    def _dithered(self) -> np.ndarray:
        """(variables, rows) with quantisation steps and piles blurred, so a density can fit."""
        targets = self.standard[:, self.rows]
        for at, (values, seen) in enumerate(
            zip(targets, self.excerpt.seen[:, self.rows], strict=True)
        ):
            rng = np.random.default_rng([self.offer.seed, self.fingerprints[at]])
            steps, floor = rng.random((2, len(self.excerpt.time)))[:, self.rows] - 0.5
            blur = np.maximum(_NOISE_FLOOR, _PILE_BLUR * pile_widths(values)) * math.sqrt(12)
            values += quantisation_step(values[seen]) * steps + blur * floor
        return targets

    def _near(self) -> Tensor:
        z, excerpt, rows = self.standard, self.excerpt, self.rows
        ranks = np.empty_like(z)
        for at, column in enumerate(z):
            levels, counts = np.unique(column[rows], return_counts=True)
            ranks[at] = np.interp(column, levels, (2 * counts.cumsum() - counts) / len(rows) - 1)
            self.variety[at] = math.log(len(levels) / len(rows))
        line, rank = self.tensor(z), self.tensor(ranks)
        shapes = torch.stack([line, rank, rank.square(), line.square().clamp(max=25)], 1)
        parts = [
            shapes[..., self.places(rows)],
            *(self.past(shapes, k + 1) for k in range(NEAR_LAGS)),
        ]
        for span in SPANS:
            means = running_mean(z, span)
            # Each stretch opens at its own first reading.
            fading = (1 - 1 / span) ** (np.arange(len(excerpt.time)) - excerpt.start)
            means += (z - means)[:, excerpt.start] * fading
            parts.append(self.past(self.tensor(means), 1)[:, None])
        return torch.cat(parts, 1).flatten(0, 1)

    def past(self, values: Tensor, lag: int) -> Tensor:
        """(..., rows) of `values` (..., excerpt's rows). A row that has no past gets 0."""
        earlier = self.excerpt.earlier(self.rows, lag)
        return values.index_select(-1, self.places(earlier)) * self.tensor(earlier < self.rows)

    def _background(self) -> Tensor:
        n, time = self.n_rows, self.excerpt.time[self.rows]
        count = min(_MOST_COSINES, n // _ROWS_PER_COSINE + 1) * ("trend" not in self.offer.without)
        self.cycles = self.offer.cycles[:_MOST_CYCLES]
        first = self.n_near + len(self.levels) - 1
        self.trend = slice(first, first + count)
        self.waves = slice(first + count, first + count + 2 * len(self.cycles))
        # The trend runs over the bank's own rows, or a recurring regime would leave it holes.
        smooth = np.vstack(
            [slow_cosines(count, (np.arange(n) + 0.5) / n), waves(self.cycles, time)]
        )
        return torch.cat([self.levels[1:], self.tensor(smooth)])

    def _price(self) -> None:
        """`prices` (variables, columns) are infinite for what the variable may not take."""
        is_own = (self.sources == np.c_[: self.n_variables]) | (self.sources < 0)
        is_plain = self.is_line | (self.sources < 0)
        choices = self.n_variables * np.where(self.lags > NEAR_LAGS, len(self.offer.allowed) / 8, 1)
        prices = OWN_PRICE + np.log(np.maximum(1, choices / 2)) * ~is_own + ~is_plain
        allowed = self.offer.allowed[self.lags, self.sources].T | (is_own & (self.lags > 0))
        allowed &= self.live[:, None] & (self.gram.diagonal() > 1).cpu().numpy()
        self.prices = self.tensor(np.where(allowed, prices, np.inf))
        self.alone = self.regressed(self.tensor(is_own) > 0)  # on its own past and the background

    def _cross_correlations(self) -> tuple[Tensor, Tensor]:
        """(2, cause, effect) of what the variables' own pasts leave: the highest t at a longer
        delay, and the mean squared t; and (cause, effect) that delay."""
        shocks = unit(unit(self.alone.residuals).clamp(-4, 4))
        whole = shocks.new_zeros(len(shocks), len(self.excerpt.time))
        whole[:, self.places(self.rows)] = shocks
        highest, energy = shocks.new_zeros(2, len(shocks), len(shocks))
        delays, lags = highest.long(), range(NEAR_LAGS + 1, len(self.offer.allowed))
        age = self.rows - self.excerpt.start[self.rows]
        for lag in lags:
            past = whole.index_select(1, self.places(self.rows - np.minimum(lag, age)))
            t = (past @ (shocks * self.tensor(age >= lag)).T).abs_() / math.sqrt(self.n_rows)
            delays.masked_fill_(t > highest, lag)
            highest, energy = highest.maximum(t), energy.addcmul_(t, t, value=1 / len(lags))
        return torch.stack([highest, energy]), delays

    def _add_delays(self, delays: Tensor) -> None:
        """A smooth cause shows at several lags round its delay, so the next ones come too."""
        heights, causes = self.echoes[0].topk(min(_PEAKS, self.n_variables), 0)
        is_peak = heights.square() / 2 > math.log(self.n_variables * len(self.offer.allowed))
        peaks = zip(
            causes[is_peak].tolist(), delays.gather(0, causes)[is_peak].tolist(), strict=True
        )
        terms = sorted({(cause, lag + step) for cause, lag in peaks for step in (-1, 0, 1)})
        terms = [own for own in terms if NEAR_LAGS < own[1] < len(self.offer.allowed)]
        self.far = slice(self.empty, self.empty + len(terms))
        if not terms:
            return
        sources, lags = np.array(terms).T
        earlier = self.excerpt.earlier(self.rows, lags[:, None])
        new = unit(self.tensor(self.standard[sources[:, None], earlier]))
        self.columns = torch.cat([self.columns[:-1], new, self.columns[-1:]])
        across, old = new @ self.columns.T, self.gram[:-1, :-1]
        self.gram = old.new_zeros(len(self.columns), len(self.columns))
        self.gram[: len(old), : len(old)], self.gram[len(old) : -1] = old, across
        self.gram[:, len(old) : -1] = across.T
        self.sources, self.lags = (
            np.insert(self.sources, -1, sources),
            np.insert(self.lags, -1, lags),
        )
        self.is_line = np.insert(self.is_line, -1, np.ones(len(terms), bool))
        self._price()

    def _volatility(self) -> Tensor:
        """(variables, 2, rows) the logs of the size of each one's earlier surprises."""
        size = self.alone.residuals.abs()
        size = (size / (size.mean(1, keepdim=True) + 1e-12)).clamp(max=8).where(self.seen > 0, 1)
        excess = delayed((size - 1).cpu().numpy())
        recent = np.stack([running_mean(excess, span) for span in _BURSTS], 1)
        return unit((self.tensor(recent) + 1.1).log())


class Linear(NamedTuple):
    kept: Tensor  # (variables, columns)
    t: Tensor  # (variables, columns) for dropping a column that is kept, and else for adding it
    residuals: Tensor  # (variables, rows)


def unit(values: Tensor) -> Tensor:
    """Along the last axis. What is flat becomes 0."""
    values = values - values.mean(-1, keepdim=True)
    size = values.norm(dim=-1, keepdim=True) / math.sqrt(values.shape[-1])
    return values.mul_((size > 1e-6) / (size + 1e-12))
