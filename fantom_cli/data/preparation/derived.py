"""Columns that are computed from others: a copy in another unit, or a sum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.data.check import LARGEST_VALUE, SMALLEST_SPAN
from fantom_cli.data.preparation.readings import FEW_LEVELS, FEWEST_MOVES

_SAMPLE_ROWS, _SPARE_ROWS = 2_000, 20
# Of a column's deviation. Coarser rounding, as of a switch to 0 or 1, would hide a real link.
_MOST_ROUNDING = 0.15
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
    """Each column that earlier ones give to within their rounding, or else those `stated`.

    The `inputs` count as the first columns, and are never derived.
    """
    seen = np.isfinite(series.values)
    span = np.fmax.reduce(series.values) - np.fmin.reduce(series.values)
    varies = (span > SMALLEST_SPAN) & (span < LARGEST_VALUE)  # the check names the others
    dense = seen.sum(axis=0) >= seen.sum(axis=0).max() / 2
    usable = [name for name, fits in zip(series.names, varies & dense, strict=True) if fits]
    names = sorted(usable, key=lambda name: (name in (stated or ()), name not in inputs))
    places = [series.names.index(name) for name in names]
    rows = np.flatnonzero(seen[:, places].all(axis=1))
    rows = rows[:: max(1, len(rows) // max(_SAMPLE_ROWS, 2 * len(names)))]
    found = {name: Derived({}, 0.0) for name in stated or ()}
    if stated == () or len(rows) < len(names) + _SPARE_ROWS:
        return found
    values = series.values[rows][:, places]
    mean, size = values.mean(axis=0), values.std(axis=0)
    size[size == 0] = 1
    rounding = np.array([_resolution(column) for column in values.T]) / size / np.sqrt(12)
    rounding[rounding > _MOST_ROUNDING] = 0
    scaled = (values - mean) / size
    gram = scaled.T @ scaled / len(rows) + 1e-12 * np.eye(len(names))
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
    return found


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
