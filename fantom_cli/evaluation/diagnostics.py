"""Checks of a finished fit that hold for any method: what its graphs leave unexplained."""

from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.core.series import Series, standardised
from fantom_cli.evaluation.matching import labels_in_time_order
from fantom_cli.evaluation.mechanisms import (
    block_folds,
    found_parents,
    parent_values,
    refit,
    sample_rows,
    scored_rows,
    varying,
)
from fantom_cli.methods.lag_choice import LONGEST_LAG, late_links

MIN_ROWS = 30
NAMES_IN_A_WARNING = 8
LAG_ADVICE = "Try max_lag="
# The kinds of background that tie a variable to the distant past.
LINGERING = ("memory", "trend", "cycle", "hidden_driver", "sensor_noise")


def diagnose(
    series: Series, result: Result, check_lag: bool = True
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The table `residuals`, where the method gives a graph, and warnings in plain words."""
    labels = labels_in_time_order(result, series)
    series = varying(series)
    warnings = _flat_in_a_regime(series, labels)
    if not result.run.get("has_graph", True) or not series.n_variables:
        return {}, warnings
    if check_lag and not any(LAG_ADVICE in text for text in result.warnings):
        warnings += _lag_too_short(series, labels, result.run["max_lag"], lingering(result))
    residuals = _residual_table(series, labels, result)
    return ({"residuals": residuals} if len(residuals) else {}), warnings


def lingering(result: Result) -> set[str]:
    """The variables whose autocorrelation the method has modelled as background."""
    table = result.tables.get("background")
    return set() if table is None else set(table.loc[table["kind"].isin(LINGERING), "variable"])


def _flat_in_a_regime(series: Series, labels: np.ndarray) -> list[str]:
    warnings = []
    for regime in np.unique(labels[labels >= 0]):
        rows = np.flatnonzero(labels == regime)
        if len(rows) < MIN_ROWS:
            continue
        glance = series.values[sample_rows(rows, 1_000)]
        suspects = np.flatnonzero(~(np.fmax.reduce(glance) > np.fmin.reduce(glance)))
        values = series.values[np.ix_(rows, suspects)]
        flat = suspects[np.fmax.reduce(values) == np.fmin.reduce(values)]
        if len(flat):
            names = ", ".join(f"'{series.names[column]}'" for column in flat[:NAMES_IN_A_WARNING])
            if len(flat) > NAMES_IN_A_WARNING:
                names += f" and {len(flat) - NAMES_IN_A_WARNING} more"
            warnings.append(
                f"Flat throughout regime {regime}, though not elsewhere: {names}. A column that "
                "does not move shows no causes or effects; check for a stuck or idle sensor."
            )
    return warnings


def _lag_too_short(
    series: Series, labels: np.ndarray, max_lag: int, modelled: set[str]
) -> list[str]:
    links = late_links(series, max_lag, labels)
    links = [link for link in links if not {link.cause, link.effect} & modelled]
    if not links:
        return []
    cause, effect, lag, correlation = links[0]
    source = "its own value" if cause == effect else f"'{cause}'"
    return [
        f"The residuals stay autocorrelated beyond max_lag={max_lag}: '{effect}' still follows "
        f"{source} at lag {lag} (partial correlation {correlation:.2f}), so edges may be missing "
        f"or spurious. {LAG_ADVICE}{links[-1].lag}."
    ]


def _residual_table(series: Series, labels: np.ndarray, result: Result) -> pd.DataFrame:
    usable = scored_rows(series, result.run["max_lag"])
    limit = int(np.clip(40_000 // series.n_variables, 1_000, 4_000))
    records = []
    for regime in np.unique(labels[labels >= 0]):
        rows = sample_rows(usable[labels[usable] == regime], limit)
        if len(rows) < MIN_ROWS:
            continue
        stretch = np.searchsorted(sorted(series.breaks), rows, side="right")
        neighbours = [_neighbours(rows, stretch, lag) for lag in range(1, LONGEST_LAG + 1)]
        for column, parents in enumerate(found_parents(result, regime, series.names)):
            inputs, target = parent_values(series, rows, parents), series.values[rows, column]
            seen = ~np.isnan(target) & ~np.isnan(inputs).any(axis=1)
            if seen.sum() < MIN_ROWS or np.ptp(target[seen]) == 0:
                continue
            fit = refit(
                inputs[seen], standardised(target[seen, None])[:, 0], block_folds(seen.sum())
            )
            records.append(
                {
                    "regime": int(regime),
                    "variable": series.names[column],
                    "rows": int(seen.sum()),
                    "explained": max(0.0, 1 - float(np.mean(fit.residual**2))),
                    "spread_ratio": float(np.divide(*np.quantile(fit.scale, [0.9, 0.1]))),
                    **_describe(fit.residual / fit.scale, seen, neighbours),
                }
            )
    return pd.DataFrame(records)


def _neighbours(rows: np.ndarray, stretch: np.ndarray, lag: int) -> np.ndarray:
    """Whether `rows[n + lag]` follows `rows[n]` by `lag` rows, with no gap or join between."""
    return (rows[lag:] - rows[:-lag] == lag) & (stretch[lag:] == stretch[:-lag])


def _describe(
    residual: np.ndarray, seen: np.ndarray, neighbours: list[np.ndarray]
) -> dict[str, Any]:
    """`residual` has a value for each row that is `seen`."""
    noise = (residual - residual.mean()) / max(residual.std(), 1e-12)
    placed = np.zeros(len(seen))
    placed[seen] = noise
    correlations = [
        (placed[lag:] * pairs)
        @ placed[:-lag]
        / max((pairs & seen[lag:] & seen[:-lag]).sum(), len(noise) / 2)
        for lag, pairs in enumerate(neighbours, start=1)
    ]
    strongest = int(np.argmax(np.abs(correlations)))
    squares = noise * noise
    skewness, kurtosis = float(squares @ noise / len(noise)), float(squares @ squares / len(noise))
    return {
        "autocorrelation": float(np.clip(correlations[strongest], -1, 1)),
        "autocorrelation_lag": strongest + 1,
        "skewness": skewness,
        "excess_kurtosis": kurtosis - 3,
        "shape": _shape(skewness, kurtosis - 3, len(noise)),
    }


def _shape(skewness: float, excess_kurtosis: float, n_rows: int) -> str:
    """A departure counts when it is both sizeable and three standard errors."""
    error = (6 / n_rows) ** 0.5
    if abs(skewness) > max(0.5, 3 * error):
        return "skewed"
    if excess_kurtosis > max(1.0, 6 * error):
        return "heavy tails"
    if excess_kurtosis < -max(0.5, 6 * error):
        return "light tails"
    return "near Gaussian"
