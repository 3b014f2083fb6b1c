"""A simulated recording with its ground truth."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fantom_cli.methods.fantom.graph.excerpt import N_LAG_SLOTS


@dataclass(frozen=True)
class System:
    """One draw from the prior, or from a simulator of your own (see `of`).

    Attributes:
        values: (rows, variables), NaN for an empty cell.
        links: (cause, effect), a direct link at any lag. The diagonal is False.
        lags: (5, cause, effect), whether a link acts at lag 0, 1, 2, 3 or later: 1, 0, or NaN
            where that is not defined. The diagonal holds a variable's own lags.
        hidden: (variables, variables), pairs that share an unrecorded cause of 2 to 4 variables.
        driven: (variables,), those that follow an unrecorded cause of more variables than that.
        noisy: (variables,), those whose sensor's noise is above 0.3 of their innovation.
        breaks: The rows, above 0, at which a new run starts.
        regimes: (rows,), from 0. Regimes share the graph, and differ in levels or noise sizes.
        inputs: Variables that are declared as set from outside.
        kind: The name of the simulator.
    """

    values: np.ndarray
    links: np.ndarray
    lags: np.ndarray
    hidden: np.ndarray
    driven: np.ndarray
    noisy: np.ndarray
    breaks: np.ndarray
    regimes: np.ndarray
    inputs: tuple[int, ...] = ()
    kind: str = "custom"

    @classmethod
    def of(cls, values: np.ndarray, links: np.ndarray, **known: Any) -> "System":
        """One run in one regime, with unknown lags and no confounder. `known` sets other fields."""
        values, links = np.asarray(values, float), np.asarray(links, bool)
        n_rows, n_variables = values.shape
        if links.shape != (n_variables, n_variables):
            raise ValueError(f"{n_variables} variables cannot have links of shape {links.shape}.")
        diagonal = np.eye(n_variables, dtype=bool)
        plain = cls(
            values=values,
            links=links & ~diagonal,
            lags=np.array([np.where(links | diagonal, np.nan, 0)] * N_LAG_SLOTS, np.float32),
            hidden=np.zeros_like(diagonal),
            driven=np.zeros(n_variables, bool),
            noisy=np.zeros(n_variables, bool),
            breaks=np.zeros(0, int),
            regimes=np.zeros(n_rows, int),
        )
        return replace(plain, **known)
