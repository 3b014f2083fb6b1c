"""From the user's data and prior knowledge to what a search needs."""

import re
from collections.abc import Sequence

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.knowledge import ANY, EdgeRule
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.panel import Panel
from fantom_cli.core.series import Series
from fantom_cli.methods.cim.gcm import centred_ranks
from fantom_cli.methods.cim.independence import MIN_SUBJECTS

MAX_COLUMNS = 1000  # the Gram matrix of the splines is quadratic in them
MAX_VALUES = 20_000_000  # the splines hold five features for each
MAX_KCI_SUBJECTS = 3000  # its time is cubic in them, and its memory quadratic
MAX_LEVELS = 20  # for the tests on contingency tables


def column_of(name: str) -> str:
    """The `<column>` of `<column>@<wave>`."""
    return name.rpartition("@")[0] or name


def wave_steps(waves: Sequence[int]) -> np.ndarray:
    """[i, j] is how many waves column j comes after column i."""
    position = np.unique(waves, return_inverse=True)[1]
    return position - position[:, None]


def cut_into_waves(series: Series, max_lag: int, monitor: Monitor) -> Panel:
    """Non-overlapping runs of `max_lag + 1` rows, none across a gap, each taken as a subject."""
    if max_lag < 1:
        raise InputError("A wave method needs two waves or more: set max_lag to at least 1.")
    if all(re.fullmatch(r".+@\d+", name) for name in series.names):
        raise InputError("These columns name waves, so the rows are subjects: use dataset=panel.")
    ends: list[int] = []
    for row in series.usable_rows(max_lag).tolist():
        if not ends or row - ends[-1] > max_lag:
            ends.append(row)
    if len(ends) < MIN_SUBJECTS:
        raise InputError(
            f"The series gives {len(ends)} complete runs of {max_lag + 1} rows, "
            f"but a wave method needs at least {MIN_SUBJECTS}."
        )
    monitor.warn(
        f"The series was cut into {len(ends):,} non-overlapping runs of {max_lag + 1} waves, each "
        "treated as an independent subject; in a slowly changing series that leaves extra edges."
    )
    waves = range(1, max_lag + 2)
    return Panel(
        series.windows(np.array(ends), max_lag)[:, ::-1].reshape(len(ends), -1),
        tuple(f"{name}@{wave}" for wave in waves for name in series.names),
        tuple(wave for wave in waves for _ in series.names),
    )


def forbidden_ancestors(panel: Panel, rules: Sequence[EdgeRule]) -> np.ndarray:
    """[j, i] is true when a rule says that column j is no ancestor of column i."""
    steps = wave_steps(panel.waves)
    forbidden = np.zeros(steps.shape, dtype=bool)
    for rule in rules:
        pairs = np.outer(_columns_named(panel, rule.cause), _columns_named(panel, rule.effect))
        if rule.lag is not None:
            pairs &= steps == rule.lag
            if rule.lag < 0 or not pairs.any():
                raise InputError(
                    f"Prior knowledge names lag {rule.lag}, but {rule.effect!r} is never "
                    f"measured that many waves after {rule.cause!r}."
                )
        forbidden |= pairs
    return forbidden


def _columns_named(panel: Panel, wanted: str) -> list[bool]:
    chosen = [wanted in (ANY, name, column_of(name)) for name in panel.names]
    if not any(chosen):
        raise InputError(
            f"Prior knowledge names {wanted!r}, which is not a variable: name a column, such as "
            f"{column_of(panel.names[0])!r}, or a column at one wave, such as {panel.names[0]!r}."
        )
    return chosen


def varies(values: np.ndarray) -> np.ndarray:
    """(columns,) whether each varies among the subjects that have it."""
    return np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)


def check_panel(panel: Panel, test: str, monitor: Monitor) -> None:
    """Refuse what the search or its test cannot use, and warn of what misleads it."""
    n_subjects, n_columns = panel.values.shape
    if n_subjects < MIN_SUBJECTS:
        raise InputError(f"There are {n_subjects} complete subjects; {MIN_SUBJECTS} are needed.")
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"There are {n_columns:,} variables over all waves; the limit is {MAX_COLUMNS:,}."
        )
    if panel.values.size > MAX_VALUES:
        raise InputError(
            f"There are {panel.values.size:,} values; a wave method takes at most {MAX_VALUES:,}."
        )
    names, varying = np.array(panel.names), varies(panel.values)
    if len(set(np.array(panel.waves)[varying])) < 2:
        raise InputError("A wave method needs variables that vary in two waves or more.")
    if not varying.all():
        monitor.warn(f"These variables never vary, so have no edges: {', '.join(names[~varying])}.")
    values, names = panel.values[:, varying], names[varying]
    if dependent := ", ".join(names[_redundant(values)]):
        if test == "fisherz":
            raise InputError(f"test=fisherz cannot use variables that fix each other: {dependent}.")
        monitor.warn(
            f"These variables determine each other, which hides their other edges: {dependent}. "
            "Exclude the redundant ones."
        )
    if test == "kci" and len(values) > MAX_KCI_SUBJECTS:
        raise InputError(
            f"test=kci takes at most {MAX_KCI_SUBJECTS:,} subjects, but there are "
            f"{len(values):,}: use test=rcit or test=gcm."
        )
    if test in ("chisq", "gsq"):
        for name, column in zip(names.tolist(), values.T, strict=True):
            if (levels := len(np.unique(column[np.isfinite(column)]))) > MAX_LEVELS:
                raise InputError(
                    f"test={test} is for variables with at most {MAX_LEVELS} values, "
                    f"but {name!r} has {levels:,}."
                )


def _redundant(values: np.ndarray) -> np.ndarray:
    """The columns that others determine, as far as the complete subjects show."""
    complete, found = values[np.isfinite(values).all(axis=1)], np.zeros(values.shape[1], dtype=bool)
    if len(complete) >= MIN_SUBJECTS and (used := varies(complete)).sum() > 1:
        complete = complete[:, used]
        found[used] = _determined(complete) | _determined(centred_ranks(complete).T)
    return found


def _determined(values: np.ndarray) -> np.ndarray:
    """The columns that take part in an exact linear relation."""
    correlation = np.corrcoef(values.T)
    if len(values) <= len(correlation):  # then all do, so only repeats are worth naming
        return (np.abs(correlation) > 1 - 1e-9).sum(axis=0) > 1
    variances, directions = np.linalg.eigh(correlation)
    return (np.abs(directions[:, variances < 1e-9]) > 1e-3).any(axis=1)
