"""Longitudinal data: one row a subject, one column a variable at a wave."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Panel:
    values: np.ndarray  # (subjects, columns); NaN only where incomplete subjects are kept
    names: tuple[str, ...]  # "<column>@<wave>"
    waves: tuple[int, ...]  # each column's wave; a larger number is later
