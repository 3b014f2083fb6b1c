"""What if: a user's question checked, put to the fitted mechanisms, and its doubts named."""

import math
import warnings
from collections.abc import Mapping
from numbers import Integral, Real

import networkx as nx
import numpy as np
import pandas as pd

from fantom_cli.core.errors import InputError, OpenAnswerWarning
from fantom_cli.core.result import Result
from fantom_cli.data.reading.columns import listing
from fantom_cli.methods.fantom.whatif.system import System
from fantom_cli.methods.threads import limited_threads
from fantom_cli.pipeline.threshold import CHOSEN_AGAIN

MOST_STEPS, MOST_ROWS = 1000, 1_000_000
_OUTSIDE_SHARE = 0.1  # of simulated rows beyond a variable's readings, from which it is named


@limited_threads()
def effect_of(
    result: Result, cause: str, effect: str, size: float, steps: int, regime: int
) -> pd.DataFrame:
    system = _system(result, regime)
    source, target = (_place(result, system, name, regime) for name in (cause, effect))
    _require_number("size", size)
    _require_count("steps", steps, 0, MOST_STEPS)
    _warn_of_open_edges(result, regime, [cause], [effect])
    law = system.laws[source]
    if not law.low <= law.mean + size <= law.high:
        _warn_of_range(f"{cause!r} raised by {size:g} from its mean", law.low, law.high, regime)
    mean, error = system.upstream_of(source, target).response(source, target, size, steps)
    columns = {"effect": mean, "low": mean - error, "high": mean + error}
    return pd.DataFrame({"step": np.arange(steps + 1)} | columns)


@limited_threads()
def simulation(
    result: Result, rows: int, regime: int, do: Mapping[str, float] | None, seed: int
) -> pd.DataFrame:
    system = _system(result, regime)
    _require_count("rows", rows, 1, MOST_ROWS)
    _require_count("seed", seed, 0, 2**32 - 1)
    if not isinstance(do := {} if do is None else do, Mapping):
        raise InputError("do must map variables to values, such as {'valve': 1.0}.")
    held = {_place(result, system, name, regime): value for name, value in do.items()}
    for name, value in do.items():
        _require_number(f"do[{name!r}]", value)
    _warn_of_open_edges(result, regime, list(do), list(result.variables))
    values = system.simulate(rows, held, seed)
    for variable, law in system.laws.items():
        name, own = system.names[variable], values[:, variable]
        if np.mean((own < law.low) | (own > law.high)) > _OUTSIDE_SHARE:
            if variable in held:
                _warn_of_range(f"{name!r} held at {held[variable]:g}", law.low, law.high, regime)
            elif held and law.unit and system.drives_others(variable):
                _warn_of_range(f"The simulated {name!r}", law.low, law.high, regime)
    return pd.DataFrame(values, columns=system.names)


def _system(result: Result, regime: int) -> System:
    if "laws_names" not in (model := result.model or {}):
        raise InputError(
            "This result holds no mechanisms to run: fit it again with method=fantom, with its "
            "default parts."
        )
    if result.run.get(CHOSEN_AGAIN):
        raise InputError(
            "The mechanisms are those of the fit, whatever with_threshold chose since: ask the "
            "result that it was called on."
        )
    _require_count("regime", regime, 0, math.inf)
    if (system := System.from_arrays(model, regime)) is None:
        fitted = ", ".join(map(str, sorted(model["laws_regime_numbers"].tolist())))
        raise InputError(f"Regime {regime} has no fitted mechanisms: choose from {fitted}.")
    return system


def _place(result: Result, system: System, name: str, regime: int) -> int:
    if name not in result.variables:
        known = listing(list(result.variables))
        raise InputError(f"There is no variable {name!r}: choose from {known}.")
    law = system.laws.get(system.names.index(name)) if name in system.names else None
    if law is None or not law.unit:
        raise InputError(
            f"{name!r} never changes in regime {regime}, or was hardly read there, so the data "
            "do not show its links."
        )
    return law.variable


def _require_number(name: str, value: object) -> None:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a number, but is {value!r}.")


def _require_count(name: str, value: object, low: int, high: float) -> None:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        most = f" to {high:,}" if math.isfinite(high) else ""
        raise InputError(f"{name} must be a whole number from {low}{most}, but is {value!r}.")


def _warn_of_range(what: str, low: float, high: float, regime: int) -> None:
    message = (
        f"{what} lies outside its readings in regime {regime} ({low:.4g} to {high:.4g}), where "
        "the mechanisms are a guess."
    )
    warnings.warn(message, OpenAnswerWarning, stacklevel=4)


def _warn_of_open_edges(result: Result, regime: int, causes: list[str], effects: list[str]) -> None:
    """Of edges without a direction that would lie on a path from a cause to an effect."""
    edges = result.edges[result.edges["regime"] == regime]
    unsettled = edges[edges["kind"] != "directed"]
    paths = nx.DiGraph()
    paths.add_nodes_from(result.variables)
    paths.add_edges_from(zip(edges["cause"], edges["effect"], strict=True))
    paths.add_edges_from(zip(unsettled["effect"], unsettled["cause"], strict=True))
    reached = {name for cause in causes for name in {cause, *nx.descendants(paths, cause)}}
    reaching = {name for effect in effects for name in {effect, *nx.ancestors(paths, effect)}}
    meanings = {
        "undirected": ("The data cannot tell the direction of", "—", "the one that was fitted"),
        "bidirected": ("An unrecorded cause best explains", "↔", "that neither drives the other"),
    }
    for kind, (opening, sign, assumed) in meanings.items():
        pairs = unsettled.loc[unsettled["kind"] == kind, ["cause", "effect"]].to_numpy().tolist()
        named = [f"{a!r} {sign} {b!r}" for a, b in pairs if a in reached and b in reaching]
        if named:
            message = (
                f"{opening} {listing(named)}. The answer assumes {assumed}, and its interval does "
                "not cover that doubt; forbid or require can settle it in a new fit."
            )
            warnings.warn(message, OpenAnswerWarning, stacklevel=4)
