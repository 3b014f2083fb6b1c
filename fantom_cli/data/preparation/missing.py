"""The numbers that stand for no reading in one column, as the fit found them."""

from dataclasses import dataclass, replace

import numpy as np

from fantom_cli.data.preparation.readings import SURE_SCORE, rows_since, shocks
from fantom_cli.data.reading import codes

_LONGEST_DELAY = 10  # rows after a dropout in which another column may react to it


@dataclass(frozen=True)
class Missing:
    known: tuple[float, ...] = ()  # well-known codes
    dropouts: tuple[float, ...] = ()  # values that are missing unless they last
    usual: tuple[float, ...] = ()  # the lowest and the highest reading

    def find(self, values: np.ndarray) -> np.ndarray:
        """(rows,) a mask of the missing values, which does not depend on later rows."""
        if not self.usual:  # of a model that stored none
            return codes.find_well_known(values)
        usual = np.array(self.usual)
        if not (outside := (values < usual[0]) | (values > usual[1])).any():
            return outside
        new = [value for value in np.unique(values[outside]) if codes.is_code_beside(value, usual)]
        drops = np.isin(values, self.dropouts)
        brief = rows_since(~np.r_[False, drops])[1:] <= codes.LONGEST_DROPOUT
        return np.isin(values, [*self.known, *new]) | (drops & brief)


def find_missing(values: np.ndarray) -> list[Missing]:
    """For each column of `values` (rows, columns). A dropout that moves another column is real."""
    cleaned, found, suspects = values.copy(order="F"), [], {}
    for place, column in enumerate(cleaned.T):
        known: list[float] = []
        if codes.has_suspect_end(column):
            coded = codes.find_well_known(column)
            known, column[coded] = np.unique(column[coded]).tolist(), np.nan
            if (drops := codes.find_dropouts(column)).any():
                suspects[place], column[drops] = np.flatnonzero(drops), np.nan
        found.append(Missing(tuple(known), usual=_range(column)))
    reactions = shocks(cleaned) if suspects else cleaned
    for place, rows in suspects.items():
        if not _moves_another(rows, np.delete(reactions, place, axis=1)):
            dropouts = tuple(np.unique(values[rows, place]).tolist())
            rest = cleaned[~np.isin(values[:, place], dropouts), place]
            found[place] = replace(found[place], dropouts=dropouts, usual=_range(rest))
    return found


def _range(values: np.ndarray) -> tuple[float, ...]:
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    return () if np.isnan(low) else (low, high)


def _moves_another(rows: np.ndarray, reactions: np.ndarray) -> bool:
    """Whether some column's shocks add up, at one delay after each run of `rows` starts."""
    starts = rows[np.diff(rows, prepend=-2) > 1]
    for delay in range(_LONGEST_DELAY + 1):
        after = reactions[starts[starts + delay < len(reactions)] + delay]
        if (np.abs(after.sum(0)) > SURE_SCORE * np.sqrt(len(after))).any():
            return True
    return False
