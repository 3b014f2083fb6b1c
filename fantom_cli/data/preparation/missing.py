"""The numbers that stand for no reading in one column, as the fit came to know them."""

from dataclasses import dataclass, replace

import numpy as np

from fantom_cli.data.preparation.readings import SURE_SCORE, shocks, since
from fantom_cli.data.reading import codes

_LONGEST_ANSWER = 10  # rows after a dropout in which another column may answer to it


@dataclass(frozen=True)
class Missing:
    known: tuple[float, ...] = ()  # well-known codes
    dropouts: tuple[float, ...] = ()  # values that are missing unless they last
    usual: tuple[float, ...] = ()  # the lowest and the highest reading

    def find(self, values: np.ndarray) -> np.ndarray:
        """(rows,) a mask, from each row and those before it."""
        if not self.usual:  # of a model that stored none
            return codes.find_well_known(values)
        low, high = self.usual
        outside = (values < low) | (values > high)
        if not outside.any():
            return outside
        new = [
            v for v in np.unique(values[outside]) if codes.is_code_beside(v, np.array(self.usual))
        ]
        drops = np.isin(values, self.dropouts)
        brief = since(~np.r_[False, drops])[1:] <= codes.LONGEST_DROPOUT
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
        ends = np.array([np.fmin.reduce(column), np.fmax.reduce(column)])
        found.append(Missing(tuple(known), (), tuple(ends[np.isfinite(ends)].tolist())))
    answers = shocks(cleaned) if suspects else cleaned
    for place, rows in suspects.items():
        if not _is_answered(rows, np.delete(answers, place, axis=1)):
            dropouts = np.unique(values[rows, place]).tolist()
            rest = cleaned[~np.isin(values[:, place], dropouts), place]
            usual = float(np.nanmin(rest)), float(np.nanmax(rest))
            found[place] = replace(found[place], dropouts=tuple(dropouts), usual=usual)
    return found


def _is_answered(rows: np.ndarray, answers: np.ndarray) -> bool:
    starts = rows[np.diff(rows, prepend=-2) > 1]
    later = (starts[starts + lag < len(answers)] + lag for lag in range(_LONGEST_ANSWER + 1))
    return any(
        (np.abs(answers[own].sum(0)) > SURE_SCORE * np.sqrt(len(own))).any() for own in later
    )
