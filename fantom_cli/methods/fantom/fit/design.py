"""All the features that a mechanism may take, in the groups that enter together."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, combinations, pairwise

import numpy as np

from fantom_cli.methods.fantom.fit.outline import Outline, Recording
from fantom_cli.methods.fantom.fit.regression import Group
from fantom_cli.methods.fantom.graph.excerpt import thinned
from fantom_cli.methods.fantom.model.basis import Basis, Term, bent
from fantom_cli.methods.fantom.model.calendar import DAILY, WEEKDAYS, WEEKEND, YEARLY, Calendar
from fantom_cli.methods.fantom.stats.fourier import slow_cosines, waves
from fantom_cli.methods.fantom.stats.regression import least_squares
from fantom_cli.methods.fantom.stats.scaling import Scaling, sorted_quantiles

_MOST_ROWS, _CACHED_ROWS = 20_000, 500  # of a fit; and those whose features fit the cache
_SPANS = (2.0, 5.0, 12.0, 30.0, 75.0)  # rows: sums of such running means draw any slow response
_ROWS_PER_SPAN = 10
_INPUT_LAGS = 4
_WIDEST_GROUP = 8
_KNOTS = np.linspace(0.06, 0.94, _WIDEST_GROUP)  # quantiles of a term's distinct values
_SHARPNESS = 3  # of a bend: it has 95% of its slope at the next knot
_MOST_CURVES, _MOST_FACTORS = 16, 8  # the terms that may bend, and those that may multiply
_COMPLETE = 0.2  # if this share of the rows has every parent read, the others are left out
_BACKGROUND = 0.5  # the priority of a cycle or a trend, which so yields to an equally good input
_TURNS = 4  # of Gauss-Newton


class Design:
    """`columns` (columns, rows) are the features of `basis`, regime levels, cycles and the trend.

    Without `own_past`, the variable's lags are left out, and all its memory is in its noise.
    """

    def __init__(
        self, outline: Outline, recording: Recording, own_past: bool, rows: np.ndarray
    ) -> None:
        self.outline, self.recording, self.own_past, self.rows = outline, recording, own_past, rows
        readings, calendar = recording.readings, recording.calendar
        self.parents = parents = _parents(outline, own_past)
        raw = readings.values[outline.variable, rows]
        standard = Basis.of_lines([Term(outline.variable)], raw[None])
        self.centre, self.unit = standard.centres[0], standard.units[0]
        self.target = (raw - self.centre) / self.unit

        further, dates = list(self._further_terms()), _calendar_groups(calendar)
        terms = list(dict.fromkeys([*parents, *further, *(t for group in dates for t in group)]))
        if calendar.has_weeks:
            terms.append(Term(WEEKEND))
        lines = Basis.of_lines(terms, values := readings.lagged(terms, rows))
        self._lines = lines.lines(values)
        main, rest = self._ranked(terms)
        inner, knots, curves = self._curves(terms, main + rest)
        products = self._products(terms, main[:_MOST_FACTORS], dates)
        pairs = np.array([pair for group in products for pair in group], dtype=int).reshape(-1, 2)
        tails = np.zeros((2, *inner.shape))
        self.basis = lines._replace(inner=inner, knots=knots, tails=tails, pairs=pairs)

        labels, n_rows, count = recording.labels[rows], len(readings.start), sum(self.basis.sizes)
        self.present = [regime for regime in outline.regimes if regime in labels]
        self.frequencies = np.array([f for f in outline.cycles if not calendar.explains(f, n_rows)])
        n_cosines = outline.trend if own_past else 0  # a trend would take the causes' level
        others = [
            labels == np.array(self.present[1:], dtype=int)[:, None],
            waves(self.frequencies, rows),
            np.sqrt(2) * slow_cosines(n_cosines, (np.arange(len(rows)) + 0.5) / len(rows)),
        ]
        self.columns = np.empty((count + sum(map(len, others)), len(rows)))
        self.columns[count:] = np.vstack(others)
        for chunk in _parts(range(len(rows)), _CACHED_ROWS):
            part = slice(chunk.start, chunk.stop)
            self.columns[:count, part] = self.basis.features(values[:, part])

        self.levels, self.cycles, self.trend = _numbered(count, map(len, others))
        self.fixed = [*range(1 + len(parents)), *self.levels]
        background = [*_parts(self.cycles, 2), *_parts(self.trend, _WIDEST_GROUP)]
        self.groups = [
            *(Group([1 + terms.index(term)]) for term in further if term not in parents),
            *(Group([1 + terms.index(term) for term in group], _BACKGROUND) for group in dates),
            *map(Group, filter(None, _numbered(1 + len(terms), [*curves, *map(len, products)]))),
            *(Group(columns, _BACKGROUND) for columns in background),
        ]

    def point_index(self, which: int, target: np.ndarray, weights: np.ndarray) -> slice:
        """Fits the direction of the first or second curve of a weighted sum of the parents.

        This is one term of a projection pursuit (Friedman and Stuetzle, 1981). Returns its columns.
        """
        lines, root = self._lines[: len(self.parents)], np.sqrt(weights)

        def regressed(*design: np.ndarray) -> np.ndarray:
            return least_squares(np.vstack(design) * root, target * root, 1e-6 * weights.sum())

        direction = regressed(lines, ones := self.columns[0])[:-1]
        for turns_left in range(_TURNS, -1, -1):
            direction = direction / ((direction @ lines).std() + 1e-300)
            slopes, knots = _bends(index := direction @ lines)
            bends = bent(inner := slopes[:, None] * index + knots[:, None])
            if not turns_left:
                break
            heights = regressed(index, bends, ones)
            rise = heights[0] + (heights[1:-1] * slopes) @ np.exp(inner - bends)
            turn = regressed(lines * rise, index, bends, ones)[: len(lines)]
            direction = direction + turn / max(1.0, 2 * float((turn @ lines).std()))
        curve = slice(which * _WIDEST_GROUP, which * _WIDEST_GROUP + len(knots))
        self.basis.inner[curve, : len(lines)] = np.outer(slopes, direction)
        self.basis.knots[curve] = knots
        places = slice(1 + len(self._lines) + curve.start, 1 + len(self._lines) + curve.stop)
        self.columns[places] = bends
        return places

    def _further_terms(self) -> Iterator[Term]:
        """The optional causes' first lags, and running means of every cause."""
        allowed = self.recording.allowed[..., self.outline.variable]
        earliest: dict[int, int] = {}
        for source, lag, _ in sorted(self.parents):
            earliest.setdefault(source, lag)
        for source in self.outline.optional:
            for lag in np.flatnonzero(allowed[:_INPUT_LAGS, source]).tolist():
                earliest.setdefault(source, lag)
                yield Term(source, lag)
        spans = [span for span in _SPANS if _ROWS_PER_SPAN * span <= len(self.rows)]
        for source, lag in earliest.items():
            if source != self.outline.variable and allowed[max(1, lag) :, source].all():
                yield from (Term(source, max(1, lag), span) for span in spans)

    def _ranked(self, terms: list[Term]) -> tuple[list[int], list[int]]:
        """The places of each variable's strongest lag, and of the other parents, by falling weight.

        An optional cause's other lags are left out: their curves cost much and found no faults.
        """
        places = [at for at, term in enumerate(terms) if term.source >= 0 and term.span == 1]
        sizes = np.abs(least_squares(self._lines[places], self.target, 1.0))
        ranked = [places[at] for at in np.argsort(-sizes, kind="stable")]
        main = {terms[at].source: at for at in reversed(ranked)}.values()
        rest = [at for at in ranked if at not in main and at < len(self.parents)]
        return [at for at in ranked if at in main], rest

    def _curves(
        self, terms: list[Term], ranked: list[int]
    ) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """The bends' `inner` and `knots`, and how many each curve has. Two await `point_index`."""
        knots = [np.zeros(_WIDEST_GROUP)] * (2 if len(self.parents) > 1 else 0)
        inner = [np.zeros((len(knots) * _WIDEST_GROUP, len(terms)))]
        slow = [at for at, term in enumerate(terms) if term.span == _SPANS[2]]
        for at in [*ranked[:_MOST_CURVES], *slow[:_MOST_FACTORS]]:
            slopes, offsets = _bends(self._lines[at])
            inner.append(np.outer(slopes, np.arange(len(terms)) == at))
            knots.append(offsets)
        return np.vstack(inner), np.concatenate([[], *knots]), list(map(len, knots))

    def _products(
        self, terms: list[Term], factors: list[int], dates: list[list[Term]]
    ) -> list[list[tuple[int, int]]]:
        """Groups of pairs of terms: two causes, or a cause or the weekend with the hour."""
        groups = [[pair] for pair in combinations(factors, 2)]
        hours = [list(map(terms.index, group)) for group in dates if group[0].source in DAILY]
        for at in factors + [at for at, term in enumerate(terms) if term.source == WEEKEND]:
            source = terms[at].source
            is_switch = source == WEEKEND or self.recording.readings.sensors[source].is_switch
            groups += [[(at, hour) for hour in part] for part in hours[: None if is_switch else 2]]
        return groups


def _bends(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(bends,) the slopes and offsets within `softplus`: sharp where the values lie close."""
    distinct = np.unique(values)
    many = len(distinct) > len(_KNOTS) + 2
    places = sorted_quantiles(distinct, _KNOTS) if many else distinct[1:-1]
    gaps = np.diff(np.concatenate([distinct[:1], places, distinct[-1:]]))
    slopes = _SHARPNESS / np.maximum(np.minimum(gaps[1:], gaps[:-1]), 0.02)
    return slopes, -slopes * places


def _calendar_groups(calendar: Calendar) -> list[list[Term]]:
    """The day's first harmonic, its next two, the rest; the season; and the weekdays."""
    daily = calendar.harmonics(DAILY)
    groups = [daily[:2], daily[2:6], *_parts(daily[6:], _WIDEST_GROUP), calendar.harmonics(YEARLY)]
    if calendar.has_weeks:
        groups.append(WEEKDAYS)
    return [list(map(Term, group)) for group in groups if group]


def _parts(values: list[int] | range, size: int) -> list:
    return [values[at : at + size] for at in range(0, len(values), size)]


def _numbered(first: int, sizes: Iterable[int]) -> list[list[int]]:
    """Successive numbers from `first`, in lists of these sizes."""
    return [list(range(*ends)) for ends in pairwise(accumulate(sizes, initial=first))]


def _parents(outline: Outline, own_past: bool) -> list[Term]:
    return [term for term in outline.parents if own_past or term.source != outline.variable]


def usable_rows(outline: Outline, recording: Recording, own_past: bool) -> np.ndarray:
    """The rows that have their past and no outlier, and if enough do, every parent read."""
    readings, variable, parents = recording.readings, outline.variable, _parents(outline, own_past)
    rows = np.flatnonzero(np.isin(recording.labels, outline.regimes) & readings.seen[variable])
    rows = rows[rows - readings.start[rows] >= max((term.lag for term in parents), default=0)]
    rows = thinned(rows, _MOST_ROWS, _MOST_ROWS // 20)
    for needed in (parents, _parents(outline, False)) if len(rows) else ():
        complete = np.all([readings.seen[source, rows - lag] for source, lag, _ in needed], 0)
        if complete.mean() > _COMPLETE:
            rows = rows[np.broadcast_to(complete, rows.shape)]
            break
    is_usual, labels = np.ones(len(rows), dtype=bool), recording.labels[rows]
    for regime in np.unique(labels):
        values = readings.lagged([Term(variable), *parents], rows[labels == regime]).T
        low, high, *_ = Scaling.fit(values)
        is_usual[labels == regime] = ((low <= values) & (values <= high)).all(1)
    return rows[is_usual]
