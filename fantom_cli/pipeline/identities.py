"""Watching the columns without a mechanism: those that others give, and those that never moved."""

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.derived import Derived
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.pipeline.assemble import constants
from fantom_cli.store.csv_text import plain

_SURE = 1.5  # tolerances, since a healthy error may take back half of one
_ROUNDING = 1e-6  # of a constant, as when it is saved in single precision


def flag_broken(
    verdicts: pd.DataFrame, model: dict[str, np.ndarray], series: Series, threshold: float
) -> None:
    """Adds to the monitor's `verdicts` the rows with such a column off, or with a new word."""
    faults = [
        (name, formula.errors(name, series) > tolerance, [*formula.weights])
        for name, (formula, tolerance) in _identities(model).items()
        if {name, *formula.weights} <= {*series.names}
    ]
    faults += [(*own, []) for own in Preparation.from_arrays(model).unseen_words(series).items()]
    for name, rows, sources in faults:
        verdicts.loc[rows, "surprise"] = verdicts["surprise"].clip(2 * threshold)
        # Where one of its sources is under suspicion already, that is the likelier fault.
        is_new = rows & ~verdicts["suspect"].isin(sources)
        verdicts.loc[is_new, ["unfamiliar", "suspect"]] = True, name


def add_sensitivities(result: Result) -> None:
    """An offset in a source breaks an identity too."""
    if (table := result.tables.get("sensitivity")) is None or result.model is None:
        return
    lines = list(table.itertuples(index=False, name=None))
    for name, (formula, tolerance) in _identities(result.model).items():
        weights = {name: 1.0} | formula.weights
        lines += [(own, _SURE * tolerance / abs(w), 1) for own, w in weights.items()]
    least = pd.DataFrame(lines, columns=table.columns).sort_values("offset", kind="stable")
    least = least.drop_duplicates("variable").set_index("variable")
    order = [name for name in result.variables if name in least.index]
    result.tables["sensitivity"] = plain(least.loc[order].reset_index())


def _identities(model: dict[str, np.ndarray]) -> dict[str, tuple[Derived, float]]:
    """With the error that each is allowed."""
    flat = {
        name: Derived({}, value, _ROUNDING * abs(value)) for name, value in constants(model).items()
    }
    every = flat | Preparation.from_arrays(model).derived
    return {name: (own, own.tolerance) for name, own in every.items() if own.tolerance is not None}
