"""Monitors the columns without a mechanism: derived ones, and those that never moved in the fit."""

import numpy as np
import pandas as pd

from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.derived import Derived
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.pipeline.assemble import constants
from fantom_cli.store.csv_text import plain

_SURE = 1.5  # tolerances of offset that are always flagged, since rounding may hide half of one
_ROUNDING = 1e-6  # of a constant, as when it is saved in single precision


def flag_broken(
    verdicts: pd.DataFrame, model: dict[str, np.ndarray], series: Series, threshold: float
) -> None:
    """Flags in the monitor's `verdicts` each row with a broken identity or a word that is new."""

    def flag(name: str, rows: np.ndarray, sources: list[str]) -> None:
        verdicts.loc[rows, "surprise"] = verdicts["surprise"].clip(2 * threshold)
        # A source that is under suspicion already is the likelier fault.
        is_new = rows & ~verdicts["suspect"].isin(sources)
        verdicts.loc[is_new, ["unfamiliar", "suspect"]] = True, name

    for name, formula, tolerance in _identities(model):
        if {name, *formula.weights} <= {*series.names}:
            flag(name, formula.errors(name, series) > tolerance, [*formula.weights])
    for name, rows in Preparation.from_arrays(model).unseen_words(series).items():
        flag(name, rows, [])


def add_sensitivities(result: Result) -> None:
    """An offset in any column of an identity breaks it, and so is flagged within one row."""
    if (table := result.tables.get("sensitivity")) is None or result.model is None:
        return
    lines = list(table.itertuples(index=False, name=None))
    for name, formula, tolerance in _identities(result.model):
        weights = {name: 1.0} | formula.weights
        lines += [(column, _SURE * tolerance / abs(w), 1) for column, w in weights.items()]
    least = pd.DataFrame(lines, columns=table.columns).sort_values("offset", kind="stable")
    least = least.drop_duplicates("variable")
    order = least["variable"].map(result.variables.index).argsort()
    result.tables["sensitivity"] = plain(least.iloc[order])


def _identities(model: dict[str, np.ndarray]) -> list[tuple[str, Derived, float]]:
    """Each column with its formula and the error that it is allowed."""
    every = {n: Derived({}, value, _ROUNDING * abs(value)) for n, value in constants(model).items()}
    every |= Preparation.from_arrays(model).derived
    return [(name, f, f.tolerance) for name, f in every.items() if f.tolerance is not None]
