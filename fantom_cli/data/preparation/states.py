"""Columns of a few words, such as open and closed, as numbers."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.data.preparation.readings import FEW_LEVELS
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.cells import MISSING, as_text

_IDLE = (
    *("off", "closed", "close", "shut", "false", "no", "none", "stop", "stopped", "idle"),
    *("inactive", "disabled", "down", "low", "absent", "away", "not_home", "clear"),
)
_IDENTIFIER = re.compile(r"(?i:(?:.*[\W_])?(?:id|uuid|name))|.*[a-z]I[dD]")
_ROWS_PER_WORD = 5  # with fewer, the words are remarks


@dataclass(frozen=True)
class State:
    levels: tuple[float, ...]
    words: tuple[str, ...] = ()  # of each level, where the column holds words

    @classmethod
    def fit(cls, column: pd.Series, others: pd.DataFrame) -> "State":
        """Of two words, the idle one is 0. More words are ordered by a mean in the `others`."""
        words = _words(column)
        spelt = as_text(column).groupby(words).first()
        _require_few(column.name, len(spelt))
        order = sorted(spelt.index, key=lambda word: word not in _IDLE)
        if len(order) > 2 and others.shape[1]:
            groups = others.groupby(words)  # the column that the words best explain decides
            explained = (groups.transform("mean").var() / others.var()).fillna(0)
            order = groups.mean()[explained.idxmax()].sort_values(kind="stable").index.tolist()
            order = order[::-1] if order[-1] in _IDLE else order
        return cls(tuple(map(float, range(len(order)))), tuple(spelt[order]))

    @classmethod
    def of_numbers(cls, name: str, values: np.ndarray) -> "State":
        _require_few(name, len(levels := np.unique(values)))
        return cls(tuple(levels.tolist()))

    def encode(self, column: pd.Series) -> np.ndarray:
        """(rows,). A word that the fit never saw gets the level after the last."""
        words = _words(column)
        levels = pd.Index([word.casefold() for word in self.words]).get_indexer(words)
        return np.where(words.isna(), np.nan, np.where(levels < 0, len(self.words), levels))

    def decode(self, values: np.ndarray) -> np.ndarray:
        """The nearest level of each value, as its word if it has one."""
        levels = np.array(self.levels)
        nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, values)
        written = np.array(self.words, dtype=object) if self.words else levels
        return np.where(np.isnan(values), np.nan, written[nearest])


def is_state(column: pd.Series) -> bool:
    """Whether a column of text holds a few recurring words, and neither remarks nor identifiers."""
    codes, words = pd.factorize(_words(column).dropna())
    if not 2 <= len(words) <= min(FEW_LEVELS, len(codes) / _ROWS_PER_WORD):
        return False
    if words.isin(_IDLE).any():
        return True
    in_blocks = np.count_nonzero(np.diff(codes)) < len(words)
    in_turn = (codes[len(words) :] == codes[: -len(words)]).all()
    is_prose = words.str.count(" ").to_numpy().mean() > 2
    return not (in_blocks or in_turn or is_prose or _IDENTIFIER.fullmatch(str(column.name)))


def _require_few(name: object, count: int) -> None:
    if not 0 < count <= limits.MAX_LABELS:
        raise InputError(
            f"{name!r} has {count:,} different values, and a state has 1 to {limits.MAX_LABELS}."
        )


def _words(column: pd.Series) -> pd.Series:
    text = as_text(column)
    return text.str.casefold().mask(text.isin(MISSING - {"None", "none", "NONE"}))
