"""Columns that are computed from others: a copy in another unit, or a sum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
import pandas as pd

from fantom_cli.core.series import Series
from fantom_cli.data.check import LARGEST_VALUE, SMALLEST_SPAN
from fantom_cli.data.preparation.followers import Followers
from fantom_cli.data.preparation.readings import FEW_LEVELS, FEWEST_MOVES

_SAMPLE_ROWS, _SPARE_ROWS = 2_000, 20
# Of a column's deviation. Coarser rounding, as of a switch to 0 or 1, would hide a real link.
_MOST_ROUNDING = 0.15
_MOST_TIED = 8  # columns of an identity that are each tried, at a cost of the fifth power
_SINGLE_PRECISION, _FINEST = 2e-7, 1e-6
_MARGIN = 2.0  # times the largest error in the fit, which new rows pass once in as many as it had


@dataclass(frozen=True)
class Derived:
    weights: dict[str, float]
    offset: float
    tolerance: float | None = None  # the error that rounding allows; None where it is not known

    def errors(self, name: str, series: Series) -> np.ndarray:
        """(rows,) the column of this `name` less the formula."""
        weights = np.array([-1.0, *self.weights.values()])
        return -(series.select([name, *self.weights]).values @ weights + self.offset)

    def formula(self) -> str:
        terms = [f"{weight:+.4g} {name}" for name, weight in self.weights.items()]
        return " ".join([*terms, f"{self.offset:+.4g}"]).removeprefix("+")


def find_derived(
    series: Series, stated: Sequence[str] | None, inputs: Sequence[str] = ()
) -> dict[str, Derived]:
    """One column of each identity, or else those `stated`. The `inputs` are never derived."""
    if stated is not None:
        return _identities(series, stated, inputs, are_stated=True)
    followers = Followers(series)
    aside: dict[str, pd.Series] = {}
    for name, formula in sorted((first := _identities(series, (), inputs)).items()):
        tied = pd.Series(formula.weights | {name: -1.0})
        for other, own in aside.items():  # as in Gaussian elimination
            if other in tied:
                tied = tied.sub(own * tied[other] / own[other], fill_value=0).drop(other)
        aside[_most_dispensable(tied, followers, inputs, [*first, *aside]) or name] = tied
    return first if {*aside} == {*first} else _identities(series, [*aside], inputs)


def _most_dispensable(
    tied: pd.Series, followers: Followers, inputs: Sequence[str], without: Sequence[str]
) -> str | None:
    """Of the columns whose sum under these weights is constant, the one that spares most links.

    Among equals, it is a sum of the others, and then the last by name.
    """
    if len(members := sorted(tied.index)) > _MOST_TIED:
        return None
    columns = dict(zip(members, followers.series.select(members).values.T, strict=True))
    windows = {name: followers.window(column) for name, column in columns.items()}
    outside = followers.nearest([*columns.values()], [*members, *without])

    def links(kept: list[str]) -> float:
        """A weak one counts for the share of its price that it would gain."""
        gains = [
            followers.gain(one, windows[other], [windows[k] for k in kept if k not in (one, other)])
            for one, other in [*product(outside, kept), *combinations(kept, 2)]
        ]
        return float(np.minimum(np.divide(gains, followers.price), 1).sum())

    counts = {
        name: links([other for other in members if other != name]) if len(members) > 2 else 0
        for name in members
        if name not in inputs
    }
    equals = [name for name in counts if counts[name] < min(counts.values()) + 1 / 2]
    return max(equals, key=lambda name: ((tied * tied[name] > 0).sum() == 1, name), default=None)


def _identities(
    series: Series, last: Sequence[str], inputs: Sequence[str], are_stated: bool = False
) -> dict[str, Derived]:
    """Each column that earlier ones give to within their rounding, or else the `last` ones.

    The `inputs` come first, and the other columns by how little the rest explain of them.
    """
    seen = np.isfinite(series.values)
    span = np.fmax.reduce(series.values) - np.fmin.reduce(series.values)
    varies = (span > SMALLEST_SPAN) & (span < LARGEST_VALUE)  # the check names the others
    dense = seen.sum(axis=0) >= seen.sum(axis=0).max() / 2
    names = sorted(name for name, fits in zip(series.names, varies & dense, strict=True) if fits)
    places = [series.names.index(name) for name in names]
    rows = np.flatnonzero(seen[:, places].all(axis=1))
    rows = rows[:: max(1, len(rows) // max(_SAMPLE_ROWS, 2 * len(names)))]
    stated = last if are_stated else ()
    found = {name: Derived({}, 0.0) for name in stated}
    if (are_stated and not stated) or len(rows) < len(names) + _SPARE_ROWS or not names:
        return found
    values = series.values[rows][:, places]
    mean, size = values.mean(axis=0), values.std(axis=0)
    size[size == 0] = 1
    scaled = (values - mean) / size
    gram = scaled.T @ scaled / len(rows) + 1e-12 * np.eye(len(names))
    inflation = np.log(np.abs(np.linalg.inv(gram).diagonal())).round(1)
    order = np.lexsort((inflation, ~np.isin(names, inputs), np.isin(names, last)))
    names, gram = [names[at] for at in order], gram[np.ix_(order, order)]
    values, mean, size, scaled = (own[..., order] for own in (values, mean, size, scaled))
    rounding = np.array([_resolution(column) for column in values.T]) / size / np.sqrt(12)
    rounding[rounding > _MOST_ROUNDING] = 0
    unexplained = np.abs(np.diag(np.linalg.qr(scaled, mode="r"))) / np.sqrt(len(rows))
    for column, name in enumerate(names):
        if name in inputs:
            continue
        if name not in stated if stated else unexplained[column] > 2 * _MOST_ROUNDING:
            continue
        if not stated and np.count_nonzero(np.diff(values[:, column])) < FEWEST_MOVES:
            continue  # any two columns that step once, and together, are in line
        sources = np.flatnonzero([other not in found for other in names[:column]])
        weights, error = _regress(gram, scaled, column, sources)
        # Only the terms whose loss would add a tenth to the squared error.
        alone = 1 / np.diag(np.linalg.inv(gram[np.ix_(sources, sources)]))
        sources = sources[weights**2 * alone > 0.1 * max(error, _FINEST) ** 2]
        weights, error = _regress(gram, scaled, column, sources)
        allowed = np.sqrt(rounding[column] ** 2 + weights**2 @ rounding[sources] ** 2) + _FINEST
        if stated or error <= (1.02 + 2 / np.sqrt(len(rows))) * allowed:
            weights = weights * size[column] / size[sources]
            terms = {names[k]: float(w) for k, w in zip(sources, weights, strict=True)}
            formula = Derived(terms, float(mean[column] - weights @ mean[sources]))
            largest = np.nanmax(np.abs(formula.errors(name, series)))
            tolerance = _MARGIN * max(largest, np.sqrt(3) * allowed * size[column])
            found[name] = replace(formula, tolerance=float(tolerance))
    return {name: found[name] for name in series.names if name in found}


def _regress(
    gram: np.ndarray, scaled: np.ndarray, column: int, sources: np.ndarray
) -> tuple[np.ndarray, float]:
    """The weights, and the deviation of the residuals."""
    weights = np.linalg.solve(gram[np.ix_(sources, sources)], gram[sources, column])
    residuals = scaled[:, column] - scaled[:, sources] @ weights
    return weights, float(np.sqrt(residuals @ residuals / (len(scaled) - len(sources) - 1)))


def _resolution(values: np.ndarray) -> float:
    """The last decimal place of the largest values, which have the fewest places."""
    largest = np.sort(np.abs(values))[len(values) // 2 :]
    finest = _SINGLE_PRECISION * largest[-1]
    if len(np.unique(values)) <= FEW_LEVELS:  # levels, which are exact
        return 0.0
    for step in 10.0 ** (np.floor(np.log10(largest[-1])) - np.arange(6)):
        if (np.abs(largest - step * np.round(largest / step)) <= finest / 2).mean() > 0.9:
            return float(step)
    return float(10 ** (np.floor(np.log10(largest[-1])) - 5))
