"""Every term that any variable may take in some rows, standardised, with their Gram matrix."""

import math
import zlib
from collections.abc import Collection, Container, Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fantom_cli.methods.fantom.graph.excerpt import NEAR_LAGS, Excerpt
from fantom_cli.methods.fantom.graph.stepwise import forward, submatrices
from fantom_cli.methods.fantom.stats.dependence import delayed, running_mean
from fantom_cli.methods.fantom.stats.fourier import slow_cosines, waves
from fantom_cli.methods.fantom.stats.scaling import Scaling, pile_widths, quantisation_step

SHAPES = 4  # of a reading: a line, and three curves
SPANS = (4, 14, 50)  # rows of the running means
# A variable's columns: the lag, the shape (-1 for none), and how many rows it reaches back.
_NEAR = [(lag, shape, lag) for lag in range(NEAR_LAGS + 1) for shape in range(SHAPES)]
_NEAR += [(1, -1, span) for span in SPANS]
PER_SOURCE = len(_NEAR)
# The nats that a column must gain. Another variable's costs the log of their number more, and a
# curve one more. Prices only steer the search: the posterior also reads what it left out.
BASE_PRICE = 3.0
_FEWEST_ROWS = 10  # with fewer readings a variable has no mechanism
_MOST_TERMS, _ROWS_PER_TERM = 48, 5
_ROWS_PER_COSINE, _MOST_COSINES, _MOST_CYCLES = 60, 32, 10
_CLEAR_WAVE = 5.0  # nats, which one of 32 cosines gains by chance in one series of 20
_PEAKS = 3  # of the cross-correlations, whose delays an effect is offered
_NOISE_FLOOR = 2e-3  # deviations: keeps the likelihood of an exact relation finite
_PILE_BLUR = 0.2  # usual moves: unblurred, predicting a reading on its bound gains without limit
_BURSTS = (3, 25)  # rows over which the size of the noise is remembered


class Offer(NamedTuple):
    """What the mechanisms may use."""

    allowed: np.ndarray  # (longest delay + 1, cause, effect)
    cycles: np.ndarray  # frequencies in turns a row
    without: Collection[str]
    seed: int
    device: str


class Linear(NamedTuple):
    """A sparse linear regression for each variable."""

    kept: Tensor  # (variables, columns)
    t: Tensor  # (variables, columns) for dropping a column that is kept, and else for adding it
    residuals: Tensor  # (variables, rows)


class Background(NamedTuple):
    trend: int  # slow cosines
    cycles: tuple[float, ...]  # frequencies in turns a row


class Bank:
    """A term is a place among the `columns` (columns, rows), which are, in this order:

    - for each variable, its shapes at each near lag, and its running means;
    - the background, whose source is -1: the regimes' levels, the `trend` and the `waves`;
    - the `far` ones: longer delays that some pair's cross-correlation suggests;
    - an empty column, which pads a batch.
    """

    def __init__(self, excerpt: Excerpt, rows: np.ndarray, offer: Offer) -> None:
        self.excerpt, self.rows, self.offer = excerpt, rows, offer
        self.n_variables, self.n_rows = d, n = len(excerpt.values), len(rows)
        self.n_near, self.most_terms = d * PER_SOURCE, min(max(2, n // _ROWS_PER_TERM), _MOST_TERMS)
        self.scaling, seen = Scaling.fit(excerpt.values[:, rows].T), excerpt.seen[:, rows]
        self.live = np.isfinite(self.scaling.deviation) & (seen.sum(1) >= _FEWEST_ROWS)
        self.standard = self.scaling.apply(excerpt.values.T).T  # (variables, excerpt's rows)
        self.standard[~self.live] = 0
        # These seed the random draws, which so follow neither the columns' order nor their units.
        self.fingerprints = [zlib.crc32(np.diff(x) > 1e-6 * np.ptp(x)) for x in excerpt.values]
        self.seen = self.tensor(seen | ~self.live[:, None])
        self.counts, self.targets = self.seen.sum(1), self.tensor(self._dithered())
        self.bounds = self.tensor(np.c_[(read := self.standard[:, rows]).min(1), read.max(1)])
        regime = excerpt.regime[rows]
        self.levels = self.tensor(regime == np.unique(regime)[:, None])  # (regimes, rows)
        (near, self.n_values), background = self._near(), self._background()
        self.is_binary = self.tensor(self.n_values == 2) > 0
        self.columns = unit(torch.cat([near, background, torch.zeros_like(self.seen[:1])]))
        self.gram = self.columns @ self.columns.T
        table = [(source, *column) for source in range(d) for column in _NEAR]
        self._describe(table := table + [(-1, 1, -1, 1)] * (len(background) + 1))
        self.echoes, delays = self._cross_correlations()
        self.delays, far = delays.cpu().numpy(), self._likely_delays(delays)
        self.far = slice(self.empty, self.empty + len(far))
        if far:
            self._add_delays(*np.array(far).T)
            self._describe(table[:-1] + [(source, lag, 0, lag) for source, lag in far] + table[-1:])
        self.squares, self.volatility = self.columns.square(), self._volatility()

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.offer.device)

    def places(self, values: object) -> Tensor:
        return torch.as_tensor(np.asarray(values), dtype=torch.long, device=self.offer.device)

    def background(self, t: np.ndarray) -> Background:
        """The trend and the cycles that are clear, by the kept terms' `t` (columns,)."""
        nats = (np.square(t[self.trend]) / 2 - _CLEAR_WAVE).clip(0)
        count = np.flatnonzero(nats).max(initial=-1) + 1 if nats.sum() > _CLEAR_WAVE else 0
        is_clear = np.square(t[self.waves]).reshape(-1, 2).sum(1) / 2 > 2 * _CLEAR_WAVE
        return Background(int(count), tuple(self.cycles[is_clear].tolist()))

    def causes_now(self, terms: Iterable[int]) -> list[int]:
        """The sources of those terms that act at lag 0."""
        return [self._now[term] for term in terms if self._now[term] >= 0]

    def without(self, terms: Iterable[int], causes: Container[int]) -> list[int]:
        """The terms, but for those of these `causes` at lag 0."""
        return [term for term in terms if self._now[term] not in causes]

    def lines_of(self, terms: Iterable[int]) -> list[int]:
        return [term for term in terms if self.is_line[term]]

    def with_lines(self, terms: Iterable[int]) -> list[int]:
        """Each term once, and each curve after the line of its reading."""
        return [*dict.fromkeys(each for term in terms for each in (self.reading[term], term))]

    def adopted(self, other: "Bank", terms: Iterable[int]) -> list[int]:
        """The places here of another bank's terms, but for its background and unshared delays."""
        line = self._lines.get
        found = (t if t < self.n_near else line((other.sources[t], other.lags[t])) for t in terms)
        return [term for term in found if term is not None]

    def shuffled_start(self) -> list[list[int]]:
        """Each variable's linear terms, if the variables act in a random order within a row."""
        seeds = ([self.offer.seed, fingerprint] for fingerprint in self.fingerprints)
        draws = np.array([np.random.default_rng(seed).random() for seed in seeds])
        kept = self.regressed((self.lags > 0) | (draws[self.sources] < draws[:, None])).kept
        return [row.nonzero()[:, 0].tolist() for row in kept]

    def regressed(self, among: np.ndarray) -> Linear:
        """Forward selection for each variable, `among` (variables or none, columns) some terms."""
        prices = self.prices.where(self.tensor(among) > 0, torch.inf)
        prices[:, self.n_near : self.n_near + len(self.levels) - 1] = 0
        # An empty cell holds the last reading, so that all can share one Gram matrix.
        targets = self.targets - self.targets.mean(1, keepdim=True)
        pulls, totals = targets @ self.columns.T, targets.square().sum(1)
        parts = []
        for some in self.places(range(len(targets))).split(64):
            given = pulls[some], totals[some], prices[some], self.counts[some], self.most_terms - 2
            terms, t = forward(self.gram, *given)
            inverse = torch.linalg.inv(submatrices(self.gram, terms, self.n_rows))
            weights = (inverse @ pulls[some].gather(1, terms).double()[..., None])[..., 0].float()
            dense = torch.zeros_like(t).scatter_(1, terms, weights)
            residuals = (targets[some] - dense @ self.columns) * self.seen[some]
            variance = residuals.square().sum(1) / (self.counts[some] - terms.shape[1]).clamp(min=1)
            errors = (inverse.diagonal(0, 1, 2).float() * variance[:, None] + 1e-20).sqrt()
            parts.append((dense != 0, t.scatter(1, terms, weights / errors), residuals))
        return Linear(*map(torch.cat, zip(*parts, strict=True)))

    def _dithered(self) -> np.ndarray:
        """(variables, rows) with quantisation steps and piles blurred, so a density can fit."""
        targets, seen = self.standard[:, self.rows], self.excerpt.seen[:, self.rows]
        for values, is_read, fingerprint in zip(targets, seen, self.fingerprints, strict=True):
            rng = np.random.default_rng([self.offer.seed, fingerprint])
            steps, floor = rng.random((2, len(self.excerpt.time)))[:, self.rows] - 0.5
            blur = np.maximum(_NOISE_FLOOR, _PILE_BLUR * pile_widths(values)) * math.sqrt(12)
            values += quantisation_step(values[is_read]) * steps + blur * floor
        return targets

    def _near(self) -> tuple[Tensor, np.ndarray]:
        """The variables' columns, and the number of distinct values (variables,) of each."""
        z, excerpt, rows = self.standard, self.excerpt, self.rows

        def past(values: Tensor, lag: int) -> Tensor:
            """(..., rows) of `values` (..., excerpt's rows). A row that has no past gets 0."""
            earlier = excerpt.earlier(rows, lag)
            return values.index_select(-1, self.places(earlier)) * self.tensor(earlier < rows)

        ranks, n_values = np.empty_like(z), np.empty(len(z))
        for at, column in enumerate(z):
            levels, counts = np.unique(column[rows], return_counts=True)
            ranks[at] = np.interp(column, levels, (2 * counts.cumsum() - counts) / len(rows) - 1)
            n_values[at] = len(levels)
        line, rank = self.tensor(z), self.tensor(ranks)
        shapes = torch.stack([line, rank, rank.square(), line.square().clamp(max=25)], 1)
        parts = [shapes[..., self.places(rows)], *(past(shapes, k + 1) for k in range(NEAR_LAGS))]
        for span in SPANS:
            means = running_mean(z, span)
            # Each stretch opens at its first reading.
            fading = (1 - 1 / span) ** (np.arange(len(excerpt.time)) - excerpt.start)
            means += (z - means)[:, excerpt.start] * fading
            parts.append(past(self.tensor(means), 1)[:, None])
        return torch.cat(parts, 1).flatten(0, 1), n_values

    def _background(self) -> Tensor:
        n, first = self.n_rows, self.n_near + len(self.levels) - 1
        count = min(_MOST_COSINES, n // _ROWS_PER_COSINE + 1)
        self.trend = slice(first, first if "trend" in self.offer.without else first + count)
        self.cycles = self.offer.cycles[:_MOST_CYCLES]
        self.waves = slice(self.trend.stop, self.trend.stop + 2 * len(self.cycles))
        # The trend runs over the bank's rows and not over time, where a regime would leave holes.
        trend = slow_cosines(self.trend.stop - first, (np.arange(n) + 0.5) / n)
        smooth = np.vstack([trend, waves(self.cycles, self.excerpt.time[self.rows])])
        return torch.cat([self.levels[1:], self.tensor(smooth)])

    def _describe(self, table: list[tuple[int, int, int, int]]) -> None:
        """Sets all that follows from each column's source, lag, shape and reach."""
        self.sources, self.lags, shapes, self.reach = np.array(table).T
        self.is_line, self.empty, places = shapes == 0, len(table) - 1, np.arange(len(table))
        self.lines, self.curves = self.tensor(self.is_line), self.tensor(shapes > 0)
        self.reading = (places - shapes.clip(0)).tolist()  # a curve's line, or the term itself
        self._now = np.where(self.lags == 0, self.sources, -1).tolist()
        self._lines = {table[at][:2]: at for at in places[self.is_line].tolist()}
        # With near copies, rounding decides a fit. So terms are ordered by their fingerprints.
        order = np.lexsort((places, np.append(self.fingerprints, 0)[self.sources]))
        self.rank = np.argsort(order).tolist().__getitem__

        is_own = (self.sources == np.c_[: self.n_variables]) | (self.sources < 0)  # or background
        is_plain = self.is_line | (self.sources < 0)
        choices = self.n_variables * np.where(self.lags > NEAR_LAGS, len(self.offer.allowed) / 8, 1)
        prices = BASE_PRICE + np.log(np.maximum(1, choices / 2)) * ~is_own + ~is_plain
        self.is_open = self.offer.allowed[self.lags, self.sources].T | (is_own & (self.lags > 0))
        self.is_open &= self.live[:, None] & (self.gram.diagonal() > 1).cpu().numpy()
        self.prices = self.tensor(np.where(self.is_open, prices, np.inf))  # (variables, columns)
        self.alone = self.regressed(is_own)

    def _cross_correlations(self) -> tuple[Tensor, Tensor]:
        """Cross-correlates the residuals on each variable's own past, beyond the near lags.

        Returns the highest t and the mean squared t (2, cause, effect), and the highest one's lag.
        """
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

    def _likely_delays(self, delays: Tensor) -> list[tuple[int, int]]:
        """The cause and lag of each clear peak, and the adjacent lags, which a smooth cause has."""
        heights, causes = self.echoes[0].topk(min(_PEAKS, self.n_variables), 0)
        is_peak = heights.square() / 2 > math.log(self.n_variables * len(self.offer.allowed))
        peaks = torch.stack([causes, delays.gather(0, causes)], 2)[is_peak].tolist()
        terms = {(cause, lag + step) for cause, lag in peaks for step in (-1, 0, 1)}
        return sorted(term for term in terms if NEAR_LAGS < term[1] < len(self.offer.allowed))

    def _add_delays(self, sources: np.ndarray, lags: np.ndarray) -> None:
        earlier = self.excerpt.earlier(self.rows, lags[:, None])
        new = unit(self.tensor(self.standard[sources[:, None], earlier]))
        self.columns = torch.cat([self.columns[:-1], new, self.columns[-1:]])
        self.gram = torch.nn.functional.pad(self.gram, (0, len(new), 0, len(new)))
        self.gram[self.far] = across = new @ self.columns.T
        self.gram[:, self.far] = across.T

    def _volatility(self) -> Tensor:
        """(variables, 2, rows) the logs of the mean size of each one's recent residuals."""
        size = self.alone.residuals.abs()
        size = (size / (size.mean(1, keepdim=True) + 1e-12)).clamp(max=8).where(self.seen > 0, 1)
        excess = delayed((size - 1).cpu().numpy())
        recent = np.stack([running_mean(excess, span) for span in _BURSTS], 1)
        return unit((self.tensor(recent) + 1.1).log())


def unit(values: Tensor) -> Tensor:
    """Standardises along the last axis. What is flat becomes 0."""
    values = values - values.mean(-1, keepdim=True)
    size = values.norm(dim=-1, keepdim=True) / math.sqrt(values.shape[-1])
    return values.mul_((size > 1e-6) / (size + 1e-12))
