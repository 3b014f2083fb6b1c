"""The check before a fit: refuses what cannot work, and names columns that will mislead."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.columns import listing

DISCRETE_LEVELS = 10
# Other columns determine a column if they leave less than this share of its variance. Rounding
# leaves this much in the closed loops of a bipolar EEG montage.
UNEXPLAINED_SHARE = 1e-3
SAMPLE_ROWS = 20_000
LARGEST_VALUE, SMALLEST_SPAN = 1e150, 1e-150  # their squares still fit a float


class Findings(NamedTuple):
    flat: tuple[str, ...]  # the constant columns
    warnings: tuple[str, ...]


def check_series(
    series: Series, max_lag: int, fits_gaps: bool = False, as_written: Series | None = None
) -> Findings:
    """Raises `InputError` for a series that cannot be fitted.

    A method that `fits_gaps` loses no row to an empty cell. Its warning counts only the cells that
    are empty `as_written`.
    """
    limits.require_size(series.n_rows, series.n_variables)
    if not 0 <= max_lag <= limits.MAX_LAG:
        raise InputError(f"max_lag must be between 0 and {limits.MAX_LAG}, but is {max_lag}.")
    if series.n_rows < limits.MIN_ROWS:
        raise InputError(f"Too few rows: {series.n_rows}, and a fit needs {limits.MIN_ROWS}.")
    columns = dict(zip(series.names, series.values.T, strict=True))
    flat = tuple(name for name, values in columns.items() if _is_flat(name, values))
    if len(flat) == series.n_variables:
        raise InputError(f"Every column is constant, so there is nothing to fit: {listing(flat)}.")
    varying = series.select([name for name in series.names if name not in flat]) if flat else series
    usable = (varying.without_gaps() if fits_gaps else varying).usable_rows(max_lag)
    missing = _missing(as_written if fits_gaps and as_written else varying)
    if fits_gaps and (most := np.isfinite(varying.values).sum(axis=0).max()) < limits.MIN_ROWS:
        raise InputError(
            f"Too few rows: no column has more than {most} values, and a fit needs "
            f"{limits.MIN_ROWS} (missing values: {missing})."
        )
    if len(usable) < limits.MIN_ROWS:
        raise InputError(
            f"Too few rows: {len(usable)} of {series.n_rows:,} are complete with {max_lag} "
            f"unbroken row(s) before them, and a fit needs {limits.MIN_ROWS}"
            + (f" (missing values: {missing})." if missing else ".")
        )
    discrete = [name for name in varying.names if _is_discrete(columns[name])]
    warnings = []
    if flat:
        warnings.append(f"Constant (flat) columns are left without edges: {listing(flat, 50)}.")
    if discrete and not fits_gaps:
        warnings.append(
            f"Discrete columns, with at most {DISCRETE_LEVELS} values: {listing(discrete, 50)}. "
            "This method assumes continuous values, so edges into them are less certain."
        )
    warnings += _dependence_warnings(varying, usable)
    warnings += _stuck_warnings({n: columns[n] for n in varying.names if n not in discrete})
    if missing and fits_gaps:
        warnings.append(
            f"Missing values: {missing}. An edge is judged only on the rows in which its ends "
            "were read, so those at sparse columns are harder to find."
        )
    elif missing:
        lost = len(series.without_gaps().usable_rows(max_lag)) - len(usable)
        warnings.append(
            f"Missing values: {missing}. No lag bridges one, so {lost:,} of {series.n_rows:,} rows "
            "are lost to the fit."
        )
    if len(usable) < 3 * (parents := varying.n_variables * (max_lag + 1)):
        warnings.append(
            f"{len(usable):,} rows are few for {parents:,} possible parents a variable."
        )
    return Findings(flat, tuple(warnings))


def linear_relations(series: Series, rows: np.ndarray) -> dict[str, tuple[str, ...]]:
    """Each column that earlier ones determine, with those columns, from a sample of `rows`."""
    values, names = series.values[rows[:: math.ceil(len(rows) / SAMPLE_ROWS)]], series.names
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < len(names) + 10:
        return {}
    # An outlying row, such as a logger's 99999 in every column, would make all columns look alike.
    centred = values - np.median(values, axis=0)
    typical = np.quantile(np.abs(centred), 0.9, axis=0)
    centred = centred[(np.abs(centred) <= np.where(typical > 0, 30 * typical, np.inf)).all(axis=1)]
    if len(centred) < len(names) + 10:
        return {}
    centred = centred - centred.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    scaled = centred / np.where(norms > 0, norms, 1.0)
    correlation = scaled.T @ scaled
    inverse = np.zeros_like(correlation)  # of the Cholesky factor over the independent columns
    relations = {}
    for column in np.flatnonzero(norms > 0):
        projection = inverse @ correlation[column]
        weights, unexplained = projection @ inverse, 1 - projection @ projection
        if unexplained < UNEXPLAINED_SHARE:
            twins = np.flatnonzero(1 - correlation[column, :column] ** 2 < UNEXPLAINED_SHARE)
            others = twins[:1] if len(twins) else np.flatnonzero(np.abs(weights) > 0.01)
            relations[names[column]] = tuple(names[other] for other in others)
        else:
            weights[column] = -1
            inverse[column] = -weights / np.sqrt(unexplained)
    return relations


def _is_flat(name: str, values: np.ndarray) -> bool:
    known = values[np.isfinite(values)]
    largest = np.abs(known).max(initial=0)
    if largest > LARGEST_VALUE:
        raise InputError(f"Column {name!r} holds {largest:g}, which is too large to compute with.")
    if len(known) == 0 or (span := np.ptp(known)) <= 4 * np.spacing(largest):
        return True
    if span < SMALLEST_SPAN:
        raise InputError(
            f"Column {name!r} varies by only {span:.2g}, which is too small to compute with: "
            "give it in a smaller unit."
        )
    return False


def _is_discrete(values: np.ndarray) -> bool:
    known = values[np.isfinite(values)]
    return all(len(np.unique(part)) <= DISCRETE_LEVELS for part in (known[:1000], known))


def _missing(series: Series) -> str:
    counts = (~np.isfinite(series.values)).sum(axis=0)
    worst_first = np.argsort(-counts, kind="stable")
    return listing([f"{counts[i]:,} in {series.names[i]}" for i in worst_first if counts[i]], 50)


def _dependence_warnings(series: Series, rows: np.ndarray) -> Iterator[str]:
    relations = linear_relations(series, rows).items()
    advice = "Their edges are hard to tell apart."
    if copies := [f"{name} repeats {of[0]}" for name, of in relations if len(of) == 1]:
        found = listing(copies, 50)
        yield f"Duplicate columns, linearly dependent up to scale and offset: {found}. {advice}"
    if sums := [
        f"{name} follows from ({listing(of, 30)})" for name, of in relations if len(of) > 1
    ]:
        yield f"Linearly dependent columns: {listing(sums, 50)}. {advice}"


def _stuck_warnings(columns: dict[str, np.ndarray]) -> list[str]:
    stuck = []
    for name, values in columns.items():
        edges = np.flatnonzero(np.r_[True, values[1:] != values[:-1], True])
        longest = int(np.diff(edges).max())
        if longest >= max(30, min(0.05 * len(values), 1000)):
            stuck.append(f"{name} ({longest:,} rows)")
    return [f"Columns that are flat over a long stretch: {listing(stuck)}."] if stuck else []
