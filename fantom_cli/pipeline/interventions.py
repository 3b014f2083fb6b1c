"""What if: a user's question checked, put to the fitted mechanisms, and its doubts named."""

import math
import warnings
from collections.abc import Container, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError, OpenAnswerWarning
from fantom_cli.core.result import Result
from fantom_cli.data.reading.columns import listing
from fantom_cli.methods.fantom.explain.counterfactual import counterfactual, moved_readings
from fantom_cli.methods.fantom.explain.what_if import WhatIf
from fantom_cli.methods.fantom.model.packing import unpack
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.model.system import related
from fantom_cli.methods.fantom.model.trust import Failure
from fantom_cli.methods.threads import limited_threads
from fantom_cli.pipeline.threshold import CHOSEN_AGAIN
from fantom_cli.pipeline.user_terms import prepare_frame, prepared_value, user_frame, with_labels_of
from fantom_cli.store import old_models

MOST_STEPS, MOST_ROWS = 1000, 1_000_000
_OUTSIDE_SHARE = 0.1  # of the rows beyond a variable's readings, from which it is named


@limited_threads()
def effect_of(
    result: Result, cause: str, effect: str, size: float, steps: int, regime: int
) -> pd.DataFrame:
    system, cause, effect = _system(result, regime), str(cause), str(effect)
    source, target = (_place(result, system, name, regime) for name in (cause, effect))
    _require_number("size", size)
    require_count("steps", steps, 0, MOST_STEPS)
    _require_trust(result, system, system.between(source, target), steps + 1)
    _warn_of_open_edges(result, regime, [cause], [effect])
    low, mean, high = system.mechanisms[source].span
    is_switch = system.model.sensors[source].is_switch
    if abs(size) > high - low if is_switch else not low <= mean + size <= high:
        _warn_of_range(f"{cause!r} raised by {size:g}", low, high, regime)
    found = system.impulse_response(source, target, size, steps)
    return pd.DataFrame({"step": np.arange(steps + 1)} | found._asdict())


@limited_threads()
def response_of(result: Result, cause: str, effect: str, regime: int) -> pd.DataFrame:
    system, cause, effect = _system(result, regime), str(cause), str(effect)
    source, target = (_place(result, system, name, regime) for name in (cause, effect))
    _require_trust(result, system, system.between(source, target) - {source}, math.inf)
    _warn_of_open_edges(result, regime, [cause], [effect])
    values, found, has_settled = system.response(source, target)
    if not has_settled:
        raise InputError(
            f"{effect!r} does not settle while {cause!r} is held, so it has no curve: ask for "
            "effect or forecast instead."
        )
    return pd.DataFrame({"value": values} | found._asdict())


@limited_threads()
def simulation(
    result: Result, rows: int, regime: int, do: Mapping[str, Any] | None, seed: int
) -> pd.DataFrame:
    system = _system(result, regime)
    require_count("rows", rows, 1, MOST_ROWS)
    require_count("seed", seed, 0, 2**32 - 1)
    asked = {name: float(prepared_value(result, name, own)) for name, own in _held(result, do)}
    held = {_place(result, system, name, regime): value for name, value in asked.items()}
    following = related(system.mechanisms.values(), held, upstream=False) - {*held}
    _require_trust(result, system, following, math.inf)
    warn_of_failures(result, system.model, rows)
    _warn_of_open_edges(result, regime, list(asked), list(result.variables))
    values = system.simulate(rows, held, seed)
    _warn_of_ranges(system, values, held, system.mechanisms, regime)
    return user_frame(result, values, system.model.names)


@limited_threads()
def innovations_of(
    result: Result, frame: pd.DataFrame | np.ndarray, roles: Mapping[str, Any]
) -> pd.DataFrame:
    model, prepared = stored_model(result, needs_rows=True), prepare_frame(result, frame, **roles)
    readings = model.read(prepared.series)
    scores = model.innovations(readings, model.label(prepared.series, readings)[0])
    table = prepared.at_rows(scores, model.names).reindex(columns=list(result.variables))
    return with_labels_of(frame, table)


@limited_threads()
def counterfactual_of(
    result: Result,
    frame: pd.DataFrame | np.ndarray | Dataset,
    regime: int | None,
    do: Mapping[str, Any] | None,
    start: int | None,
    roles: Mapping[str, Any],
) -> pd.DataFrame:
    model, prepared = stored_model(result, needs_rows=True), prepare_frame(result, frame, **roles)
    if start is not None:
        require_count("start", start, 0, len(prepared.rows) - 1)
    readings, first = model.read(prepared.series), 0 if start is None else prepared.rows[start]
    asked = {name: prepared_value(result, name, own, prepared) for name, own in _held(result, do)}
    places = model.label(prepared.series, readings)[0]
    usual = int(model.regime_numbers[np.bincount(places[first:]).argmax()])
    system = _system(result, number := usual if regime is None else regime)
    held = {_place(result, system, name, number): np.asarray(own) for name, own in asked.items()}
    place = None if regime is None else model.regime_numbers.tolist().index(regime)
    moves = counterfactual(model, readings, places, place, held, first).T
    moved = [name for name, own in zip(model.names, moves.T, strict=True) if own.any()]
    origins = [model.names.index(name) for name in moved]
    _require_trust(result, system, {*origins} - {*held}, len(places) - first)
    _warn_of_open_edges(result, number, moved, list(result.variables))
    _warn_of_ranges(system, (readings.values.T + moves)[first:], held, origins, number)
    read = prepared.series.select(model.names).values
    values = np.column_stack([*map(moved_readings, read.T, moves.T, model.sensors)])
    for variable in held:  # as it was asked, even where no sensor could read that
        values[:, variable] = read[:, variable] + moves[:, variable]
    return with_labels_of(frame, user_frame(result, values, model.names, prepared))


def failures(result: Result) -> list[Failure]:
    """None for a model that was stored before fits were backtested."""
    return unpack("failure", result.model or {}, Failure)


def _require_trust(result: Result, system: WhatIf, path: Container[int], rows: float) -> None:
    """Refuses a question that looks so many `rows` ahead along a `path` that failed by then."""
    if failed := [own for own in failures(result) if own.variable in path and own.trusted < rows]:
        first = min(failed, key=lambda own: own.trusted)
        name = system.model.names[first.variable]
        within = "1 row" if first.trusted == 1 else f"{first.trusted:,} rows or fewer"
        nearer = f"Ask about {within}, or fit" if first.trusted else "Fit"
        raise InputError(
            f"No answer: the question passes through {name!r}, which failed its backtest: "
            f"{first.reason}. {nearer} again with more rows, or with what drives it as inputs."
        )


def warn_of_failures(result: Result, model: SwitchingModel, rows: int) -> None:
    """For a run of all variables, which is no question about any one of them."""
    if failed := [own for own in failures(result) if own.trusted < rows]:
        named = listing([f"{model.names[own.variable]!r} ({own.reason})" for own in failed])
        message = f"These failed their backtest, so do not rely on their values: {named}."
        warnings.warn(message, OpenAnswerWarning, stacklevel=5)


def stored_model(result: Result, needs_rows: bool = False) -> SwitchingModel:
    """`needs_rows` for a question about given rows, which an old format cannot answer."""
    model = old_models.mechanisms_of(arrays := result.model or {})
    if model is None or (needs_rows and not old_models.labels_by_mechanisms(arrays)):
        raise InputError(
            "This result holds no mechanisms that can answer this: fit it again with "
            "method=fantom, with its default parts."
        )
    if result.run.get(CHOSEN_AGAIN):
        raise InputError(
            "The mechanisms are those of the fit, whatever with_threshold chose since: ask the "
            "result that it was called on."
        )
    return model


def _system(result: Result, regime: int) -> WhatIf:
    numbers = (model := stored_model(result)).regime_numbers.tolist()
    require_count("regime", regime, 0, math.inf)
    if regime not in numbers:
        fitted = ", ".join(map(str, sorted(numbers)))
        raise InputError(f"Regime {regime} has no fitted mechanisms: choose from {fitted}.")
    return WhatIf(model, model.regime(numbers.index(regime)))


def _held(result: Result, do: Mapping[str, Any] | None) -> Iterable[tuple[str, Any]]:
    if not isinstance(do := {} if do is None else do, Mapping):
        raise InputError("do must map variables to values, such as {'valve': 1.0}.")
    for name in do:
        _require_variable(result, str(name))
    return [(str(name), value) for name, value in do.items()]


def _require_variable(result: Result, name: str) -> None:
    if name not in result.variables:
        known = listing(list(result.variables))
        raise InputError(f"There is no variable {name!r}: choose from {known}.")


def _place(result: Result, system: WhatIf, name: str, regime: int) -> int:
    _require_variable(result, name)
    names = system.model.names
    mechanism = system.mechanisms.get(names.index(name)) if name in names else None
    if mechanism is None or not np.ptp(mechanism.span[::2]):
        raise InputError(
            f"{name!r} never changes in regime {regime}, was hardly read there, or is derived, "
            "so the data do not show its links."
        )
    return mechanism.variable


def _warn_of_ranges(
    system: WhatIf, values: np.ndarray, held: Container[int], moved: Iterable[int], regime: int
) -> None:
    """Of the variables that are held, or follow those that `moved` and are causes in turn."""
    mechanisms = system.mechanisms
    causes = {cause for own in mechanisms.values() for cause, _ in own.links}
    for variable in sorted(related(mechanisms.values(), moved, upstream=False) & {*mechanisms}):
        name, own = system.model.names[variable], values[:, variable]
        low, _, high = mechanisms[variable].span
        if len(outside := own[(own < low) | (own > high)]) > _OUTSIDE_SHARE * len(own):
            if variable in held:
                _warn_of_range(f"{name!r} held at {outside[0]:g}", low, high, regime)
            elif variable in causes and low < high:
                _warn_of_range(f"The simulated {name!r}", low, high, regime)


def _require_number(name: str, value: object) -> None:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a number, but is {value!r}.")


def require_count(name: str, value: object, low: int, high: float) -> None:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        most = f" to {high:,}" if math.isfinite(high) else ""
        raise InputError(f"{name} must be a whole number from {low}{most}, but is {value!r}.")


def _warn_of_range(what: str, low: float, high: float, regime: int) -> None:
    message = (
        f"{what} lies outside its readings in regime {regime} ({low:.4g} to {high:.4g}), where "
        "the mechanisms are a guess."
    )
    warnings.warn(message, OpenAnswerWarning, stacklevel=5)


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
            warnings.warn(message, OpenAnswerWarning, stacklevel=5)
