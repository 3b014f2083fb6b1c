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

_SAMPLE_ROWS, _SPARE_ROWS = 2_000, 20  # that are searched, and that are needed beyond the columns
_MOST_ROUNDING = 0.15  # of a column's deviation; allowing for more would hide real links
_MOST_TIED = 8  # columns of an identity that are each tried, at a cost of the fifth power
_SINGLE_PRECISION, _FINEST = 2e-7, 1e-6  # errors relative to a value, and to the deviation
_NEEDED_TERM = 0.1  # the share by which the squared error grows without a term that is kept
_MARGIN = 2.0  # times the fit's largest error, which one new row in as many as it had exceeds


@dataclass(frozen=True)
class Derived:
    weights: dict[str, float]
    offset: float
    tolerance: float | None = None  # the error that rounding allows; None where it is not known

    def errors(self, name: str, series: Series) -> np.ndarray:
        """(rows,) the absolute difference between the column `name` and the formula."""
        terms = series.select([*self.weights]).values @ np.array([*self.weights.values()])
        return np.abs(series.column(name) - terms - self.offset)

    def formula(self) -> str:
        terms = [f"{weight:+.4g} {name}" for name, weight in self.weights.items()]
        return " ".join([*terms, f"{self.offset:+.4g}"]).removeprefix("+")


def find_derived(
    series: Series, stated: Sequence[str] | None, inputs: Sequence[str]
) -> dict[str, Derived]:
    """One column of each linear identity, or else those `stated`. No input is derived."""
    if stated is not None:
        return _identities(series, stated, inputs, are_stated=True) if stated else {}
    followers, first = Followers(series), _identities(series, (), inputs)
    chosen: dict[str, pd.Series] = {}  # for each column that is set aside, its identity's weights
    for name, formula in sorted(first.items()):
        tied = pd.Series(formula.weights | {name: -1.0})
        for other, weights in chosen.items():  # Gaussian elimination
            if other in tied:
                tied = tied.sub(weights * tied[other] / weights[other], fill_value=0).drop(other)
        chosen[_most_dispensable(tied, followers, inputs, [*first, *chosen]) or name] = tied
    return first if {*chosen} == {*first} else _identities(series, [*chosen], inputs)


def _most_dispensable(
    tied: pd.Series, followers: Followers, inputs: Sequence[str], without: Sequence[str]
) -> str | None:
    """The column of an identity without which the graph needs the fewest links.

    `tied` holds the weights of a constant sum. A tie goes to a column that is a sum of the others,
    and then to the last by name.
    """
    if len(members := sorted(tied.index)) > _MOST_TIED:
        return None
    columns = {name: followers.series.column(name) for name in members}
    windows = {name: followers.window(column) for name, column in columns.items()}
    outside = followers.nearest([*columns.values()], [*members, *without])

    def links_without(name: str) -> float:
        """A weak link counts as the share of its price that it would gain."""
        kept, count = [other for other in members if other != name], 0.0
        for follower, cause in [*product(outside, kept), *combinations(kept, 2)]:
            controls = [windows[other] for other in kept if other not in (follower, cause)]
            (gain,) = followers.gains(follower, [windows[cause]], controls)
            count += min(gain / followers.price, 1)
        return count

    links = {n: links_without(n) if len(members) > 2 else 0 for n in members if n not in inputs}
    equals = [name for name in links if links[name] < min(links.values()) + 1 / 2]
    return max(equals, key=lambda name: ((tied * tied[name] > 0).sum() == 1, name), default=None)


def _identities(
    series: Series, last: Sequence[str], inputs: Sequence[str], are_stated: bool = False
) -> dict[str, Derived]:
    """Each column that earlier ones give to within their rounding, or if stated the `last` ones.

    The order is the `inputs`, the others by rising variance inflation, and then `last`.
    """
    found = {name: Derived({}, 0.0) for name in last} if are_stated else {}
    table = _complete_sample(series)
    if table.empty or len(table) < table.shape[1] + _SPARE_ROWS:
        return found
    mean, size = table.mean(), table.std(ddof=0).replace(0, 1)
    scaled = (table - mean) / size
    gram = scaled.T @ scaled / len(table) + 1e-12 * np.eye(table.shape[1])
    inflation = np.log(np.abs(np.linalg.inv(gram).diagonal())).round(1)
    order = gram.index[np.lexsort((inflation, ~gram.index.isin(inputs), gram.index.isin(last)))]
    rounding = table.apply(_resolution, raw=True) / size / np.sqrt(12)  # of a uniform error
    rounding[rounding > _MOST_ROUNDING] = 0
    if are_stated:
        suspects = order.isin(last)
    else:
        unexplained = np.abs(np.diag(np.linalg.qr(scaled[order], "r"))) / np.sqrt(len(table))
        # Any two columns that step once, and together, are in line.
        moves = np.count_nonzero(np.diff(table[order], axis=0), axis=0)
        suspects = (unexplained <= 2 * _MOST_ROUNDING) & (moves >= FEWEST_MOVES)
    for name in order[suspects & ~order.isin(inputs)]:
        sources = order[: order.get_loc(name)].difference([*found], sort=False)
        weights, error = _regress(gram, scaled, name, sources)
        unique_variance = 1 / np.linalg.inv(gram.loc[sources, sources]).diagonal()
        sources = sources[weights**2 * unique_variance > _NEEDED_TERM * max(error, _FINEST) ** 2]
        weights, error = _regress(gram, scaled, name, sources)
        allowed = np.sqrt(rounding[name] ** 2 + weights**2 @ rounding[sources] ** 2) + _FINEST
        if are_stated or error <= (1.02 + 2 / np.sqrt(len(table))) * allowed:  # sampling error
            weights *= size[name] / size[sources]
            formula = Derived(weights.to_dict(), float(mean[name] - weights @ mean[sources]))
            largest = max(np.nanmax(formula.errors(name, series)), 3**0.5 * allowed * size[name])
            found[name] = replace(formula, tolerance=float(_MARGIN * largest))
    return {name: found[name] for name in series.names if name in found}


def _complete_sample(series: Series) -> pd.DataFrame:
    """Evenly spread complete rows of the columns that vary and are mostly read, sorted by name."""
    table = pd.DataFrame(series.values, columns=series.names, copy=False)
    varies = (table.max() - table.min()).between(SMALLEST_SPAN, LARGEST_VALUE, "neither")
    names = sorted(table.columns[varies & (table.count() >= table.count().max() / 2)])
    rows = np.flatnonzero(table.notna()[names].all(axis=1))
    return table.iloc[rows[:: max(1, len(rows) // max(_SAMPLE_ROWS, 2 * len(names)))]][names]


def _regress(
    gram: pd.DataFrame, scaled: pd.DataFrame, name: str, sources: pd.Index
) -> tuple[pd.Series, float]:
    """The weights of the `sources`, and the deviation of the residuals."""
    weights = np.linalg.solve(gram.loc[sources, sources], gram.loc[sources, name])
    residuals = scaled[name] - scaled[sources] @ weights
    error = np.sqrt(residuals @ residuals / (len(scaled) - len(sources) - 1))
    return pd.Series(weights, sources), float(error)


def _resolution(values: np.ndarray) -> float:
    """The last decimal place of the larger half of the values, which have the fewest places."""
    if len(np.unique(values)) <= FEW_LEVELS:  # levels are exact
        return 0.0
    largest = np.sort(np.abs(values))[len(values) // 2 :]
    noise = _SINGLE_PRECISION * largest[-1] / 2
    for step in 10.0 ** (np.floor(np.log10(largest[-1])) - np.arange(6)):
        if (np.abs(largest - step * np.round(largest / step)) <= noise).mean() > 0.9:
            break
    return float(step)
