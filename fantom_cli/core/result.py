"""The data of a result: tables, scores and the record of the run. `result.py` adds the verbs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.series import Series

log = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class Result:
    """Regimes are numbered by first appearance in time, in every table.

    Attributes:
        variables: Their names.
        edges: `regime, cause, effect, lag, kind, score`, and the strength with its interval.
        scores: `regime, cause, effect, lag, score` of every candidate edge.
        regimes: `row, time, regime, probability`, in the input's order.
        segments: `regime, start_row, end_row, start_time, end_time, rows`.
        metrics: The content of `metrics.json`.
        run: The content of `run.json`.
        tables: Further tables, by name.
        model: The arrays that label new rows and answer what if.
        dataset: The data. A saved result keeps the series, but no truth and no panel.
    """

    variables: tuple[str, ...]
    edges: pd.DataFrame
    scores: pd.DataFrame
    regimes: pd.DataFrame
    segments: pd.DataFrame
    metrics: dict[str, float] = field(default_factory=dict)
    run: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    model: dict[str, np.ndarray] | None = None
    dataset: Dataset | None = None

    @property
    def series(self) -> Series | None:
        """The fitted series, if the result still has it."""
        data = self.dataset and self.dataset.data
        return data if isinstance(data, Series) else None

    @property
    def warnings(self) -> list[str]:
        """What to settle before trusting the result."""
        return self.run.get("warnings", [])

    @property
    def has_waves(self) -> bool:
        """Whether it is an ancestral graph of waves."""
        return "cause_mark" in self.edges

    def frames(self) -> dict[str, pd.DataFrame]:
        """Every table, under the name of its file."""
        main = {name: getattr(self, name) for name in ("edges", "scores", "regimes", "segments")}
        return main | self.tables

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Result):
            return NotImplemented
        frames, other_frames = self.frames(), other.frames()
        model, other_model = self.model or {}, other.model or {}
        return (
            (self.variables, self.metrics, self.run) == (other.variables, other.metrics, other.run)
            and (frames.keys(), model.keys()) == (other_frames.keys(), other_model.keys())
            and all(frames[name].equals(other_frames[name]) for name in frames)
            and all(_same_array(model[name], other_model[name]) for name in model)
        )

    def __repr__(self) -> str:
        return (
            f"Result(method={self.run.get('method')!r}, variables={len(self.variables)}, "
            f"regimes={self.metrics.get('n_regimes')}, edges={len(self.edges)}, "
            f"warnings={len(self.warnings)})"
        )


def _same_array(one: np.ndarray, other: np.ndarray) -> bool:
    return np.array_equal(one, other, equal_nan=np.asarray(one).dtype.kind == "f")


@contextmanager
def surviving(result: Result, step: str) -> Iterator[None]:
    """A fault in what follows the fit becomes a warning, since the fit may have taken hours."""
    try:
        yield
    except Exception as error:
        log.info("%s failed", step, exc_info=True, extra={"console": False})
        result.run["warnings"].append(f"{step} failed ({type(error).__name__}: {error}).")
