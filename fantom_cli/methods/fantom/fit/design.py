"""All the features that a mechanism may take, in the groups that enter together."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from fantom_cli.methods.fantom.fit.outline import Outline, Recording
from fantom_cli.methods.fantom.fit.regression import WIDEST_GROUP, Group
from fantom_cli.methods.fantom.graph.excerpt import thinned
from fantom_cli.methods.fantom.model.basis import Basis, Term, bent
from fantom_cli.methods.fantom.model.calendar import DAILY, WEEKDAYS, WEEKEND, YEARLY
from fantom_cli.methods.fantom.stats.fourier import slow_cosines, waves
from fantom_cli.methods.fantom.stats.regression import least_squares
from fantom_cli.methods.fantom.stats.scaling import Scaling, sorted_quantiles

MOST_ROWS = 20_000
SPANS = (2.0, 5.0, 12.0, 30.0, 75.0)  # rows: sums of such running means draw any slow response
_ROWS_PER_SPAN = 10
_INPUT_LAGS = 4
_KNOTS = np.linspace(0.06, 0.94, WIDEST_GROUP)  # quantiles of a term's distinct values
_SHARPNESS = 3  # of a bend, over the gap to the next knot: at 95% of its slope there
_MOST_CURVES, _MOST_FACTORS = 16, 8  # the terms that may bend, and those that may multiply
_COMPLETE = 0.2  # of the rows, from which those with an unread parent are left out
_BACKGROUND = 0.5  # a cycle or a trend yields to an input that explains it as well
_TURNS = 4  # of Gauss-Newton


class Design:
    """Its columns are the features of `basis`, and then those that are not stored as features:
    the regimes' levels, the cycles and the trend. `columns` is (columns, rows).

    Without `own_past`, the variable's lags are left out, and all its memory is in its noise.
    """

    def __init__(self, outline: Outline, recording: Recording, own_past: bool) -> None:
        self.outline, self.recording, self.own_past = outline, recording, own_past
        readings, variable = recording.readings, outline.variable
        self.parents = [term for term in outline.parents if own_past or term.source != variable]
        self.rows = rows = _usable_rows(outline, self.parents, recording)
        self.frequencies = np.array(
            [f for f in outline.cycles if not recording.calendar.explains(f, len(readings.start))]
        )
        if len(rows):
            self._target = Basis.of_lines([Term(variable)], readings, rows)
            self.centre, self.unit = self._target.centres[0], self._target.units[0]
            self.target = (readings.values[variable, rows] - self.centre) / self.unit
            self._offer()

    def point_index(self, which: int, target: np.ndarray, weights: np.ndarray) -> slice:
        """Turns the first or second curve of a weighted sum of the parents to fit the `target`.

        This is one term of a projection pursuit (Friedman and Stuetzle, 1981). Its columns are
        returned.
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
        own = slice(which * WIDEST_GROUP, which * WIDEST_GROUP + len(knots))
        self.basis.inner[own, : len(lines)] = np.outer(slopes, direction)
        self.basis.knots[own] = knots
        places = slice(1 + len(self._lines) + own.start, 1 + len(self._lines) + own.stop)
        self.columns[places] = bends
        return places

    def _offer(self) -> None:
        readings, rows = self.recording.readings, self.rows
        further, dates = list(self._further_terms()), list(self._calendar_groups())
        terms = list(dict.fromkeys([*self.parents, *further, *(Term(s) for g in dates for s in g)]))
        terms += [Term(WEEKEND)] * self.recording.calendar.has_weeks
        lines = Basis.of_values(terms, values := readings.lagged(terms, rows))
        self._lines = lines.lines(values)
        main, rest = self._ranked(terms)
        inner, knots, curves = self._curves(terms, main + rest)
        pairs, products = self._products(terms, main[:_MOST_FACTORS], dates)
        self.basis = lines._replace(
            inner=inner, knots=knots, tails=np.zeros((2, *inner.shape)), pairs=pairs
        )
        _, first_bend, first_product, first_other = np.cumsum(self.basis.sizes).tolist()
        self.groups = [
            *(Group([1 + terms.index(term)]) for term in further if term not in self.parents),
            *(Group([1 + terms.index(Term(s)) for s in own], _BACKGROUND) for own in dates),
            *(Group([first_bend + at for at in own]) for own in curves),
            *(Group([first_product + at for at in own]) for own in products),
        ]
        labels, regimes = self.recording.labels[rows], self.outline.regimes
        self.present = [regime for regime in regimes if regime in labels]
        levels = labels == np.array(self.present[1:], dtype=int)[:, None]
        count = self.outline.trend * self.own_past  # it would take the level from the causes
        trend = np.sqrt(2) * slow_cosines(count, (np.arange(len(rows)) + 0.5) / len(rows))
        self.columns = self._columns(np.vstack([levels, waves(self.frequencies, rows), trend]))
        ends = first_other + np.cumsum([0, len(levels), 2 * len(self.frequencies), count])
        self.levels, self.cycles, self.trend = ([*range(*ends[at : at + 2])] for at in range(3))
        self.fixed = [*range(1 + len(self.parents)), *self.levels]
        background = [*_parts(self.cycles, 2), *_parts(self.trend, WIDEST_GROUP)]
        self.groups += [Group(own, _BACKGROUND) for own in background]

    def _columns(self, others: np.ndarray) -> np.ndarray:
        """As `Basis.features` gives them, but a term at a time, which stays in the cache."""
        basis, lines = self.basis, self._lines
        columns = np.empty((sum(basis.sizes) + len(others), len(self.rows)))
        ones, own, bends, products, rest = np.split(columns, np.cumsum(basis.sizes))
        ones[:], own[:], rest[:] = 1, lines, others
        bends[~basis.inner.any(1)] = np.log(2)
        for at in np.flatnonzero(basis.inner.any(0)):
            places = np.flatnonzero(basis.inner[:, at])
            bends[places] = bent(
                basis.inner[places, at, None] * lines[at] + basis.knots[places, None]
            )
        for product, (first, second) in zip(products, basis.pairs, strict=True):
            np.multiply(lines[first], lines[second], out=product)
        return columns

    def _further_terms(self) -> Iterator[Term]:
        """The optional causes' first lags, and every cause's long past."""
        variable, allowed = (
            self.outline.variable,
            self.recording.allowed[..., self.outline.variable],
        )
        earliest: dict[int, int] = {}
        for source, lag, _ in sorted(self.parents):
            earliest.setdefault(source, lag)
        for source in self.outline.optional:
            for lag in np.flatnonzero(allowed[:_INPUT_LAGS, source]).tolist():
                earliest.setdefault(source, lag)
                yield Term(source, lag)
        spans = [span for span in SPANS if _ROWS_PER_SPAN * span <= len(self.rows)]
        for source, lag in earliest.items():
            if source != variable and allowed[max(1, lag) :, source].all():
                yield from (Term(source, max(1, lag), span) for span in spans)

    def _calendar_groups(self) -> Iterator[list[int]]:
        calendar = self.recording.calendar
        daily = calendar.harmonics(DAILY)
        groups = [
            daily[:2],
            daily[2:6],
            *_parts(daily[6:], WIDEST_GROUP),
            calendar.harmonics(YEARLY),
        ]
        yield from filter(None, [*groups, list(WEEKDAYS) * calendar.has_weeks])

    def _ranked(self, terms: list[Term]) -> tuple[list[int], list[int]]:
        """By weight, the places of each variable's weightiest lag, and those of the other parents.

        To bend an optional cause's other lags too would add a third to a cross-check's columns,
        and name no more faults.
        """
        places = [at for at, term in enumerate(terms) if term.source >= 0 and term.span == 1]
        sizes = np.abs(least_squares(self._lines[places], self.target, 1.0))
        ranked = [places[at] for at in np.argsort(-sizes, kind="stable")]
        main = {terms[at].source: at for at in reversed(ranked)}.values()
        rest = [at for at in ranked if at not in main and at < len(self.parents)]
        return [at for at in ranked if at in main], rest

    def _curves(
        self, terms: list[Term], ranked: list[int]
    ) -> tuple[np.ndarray, np.ndarray, list[range]]:
        """The bends, and their groups. The first two groups are left for `point_index`."""
        count = 2 * WIDEST_GROUP * (len(self.parents) > 1)
        inner, knots = [np.zeros((count, len(terms)))], [np.zeros(count)]
        slow = [at for at, term in enumerate(terms) if term.span == SPANS[2]]
        for at in [*ranked[:_MOST_CURVES], *slow[:_MOST_FACTORS]]:
            slopes, own = _bends(self._lines[at])
            inner.append(np.outer(slopes, np.arange(len(terms)) == at))
            knots.append(own)
        ends = np.cumsum([len(own) for own in knots]).tolist()
        groups = [*_parts(range(count), WIDEST_GROUP), *map(range, ends, ends[1:])]
        return np.vstack(inner), np.concatenate(knots), list(filter(None, groups))

    def _products(
        self, terms: list[Term], factors: list[int], dates: list[list[int]]
    ) -> tuple[np.ndarray, list[range]]:
        """Of two causes, and of a cause or the weekend with the hour; and their groups."""
        groups = [[pair] for pair in combinations(factors, 2)]
        hours = [[terms.index(Term(s)) for s in own] for own in dates if own[0] in DAILY]
        for at in factors + [terms.index(term) for term in terms if term.source == WEEKEND]:
            source = terms[at].source
            is_switch = source == WEEKEND or self.recording.readings.sensors[source].is_switch
            groups += [[(at, hour) for hour in own] for own in hours[: None if is_switch else 2]]
        ends = np.cumsum([0, *map(len, groups)]).tolist()
        pairs = np.array([pair for own in groups for pair in own], dtype=int).reshape(-1, 2)
        return pairs, list(map(range, ends, ends[1:]))


def _bends(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(bends,) the slopes and offsets within `softplus`: sharp where the values lie close."""
    distinct = np.unique(values)
    many = len(distinct) > len(_KNOTS) + 2
    places = sorted_quantiles(distinct, _KNOTS) if many else distinct[1:-1]
    gaps = np.diff(np.concatenate([distinct[:1], places, distinct[-1:]]))
    slopes = _SHARPNESS / np.maximum(np.minimum(gaps[1:], gaps[:-1]), 0.02)
    return slopes, -slopes * places


def _parts(values: list[int] | range, size: int) -> list:
    return [values[at : at + size] for at in range(0, len(values), size)]


def _usable_rows(outline: Outline, parents: list[Term], recording: Recording) -> np.ndarray:
    """Those with their past and no wild reading, and where enough are, with every parent read."""
    readings, variable = recording.readings, outline.variable
    rows = np.flatnonzero(np.isin(recording.labels, outline.regimes) & readings.seen[variable])
    rows = rows[rows - readings.start[rows] >= max((term.lag for term in parents), default=0)]
    rows = thinned(rows, MOST_ROWS, MOST_ROWS // 20)
    others = [term for term in parents if term.source != variable]
    for needed in (parents, others) if len(rows) else ():
        complete = np.all([readings.seen[source, rows - lag] for source, lag, _ in needed], 0)
        if complete.mean() > _COMPLETE:
            rows = rows[np.broadcast_to(complete, rows.shape)]
            break
    tame, terms = np.ones(len(rows), dtype=bool), [Term(variable), *parents]
    for regime in np.unique(recording.labels[rows]):
        values = readings.lagged(terms, rows[own := recording.labels[rows] == regime]).T
        low, high, *_ = Scaling.fit(values)
        tame[own] = ((low <= values) & (values <= high)).all(1)
    return rows[tame]
