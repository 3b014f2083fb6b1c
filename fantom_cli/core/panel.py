"""Longitudinal data: one row a subject, one column a variable at a wave."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Panel:
    """A row for each subject, and a column for each variable at a wave.

    Attributes:
        values: (subjects, columns); NaN only where incomplete subjects are kept.
        names: Each as `column@wave`.
        waves: Each column's wave; a larger number is later.
    """

    values: np.ndarray
    names: tuple[str, ...]
    waves: tuple[int, ...]
