"""What if: checks a user's question, puts it to the fitted mechanisms, and names its doubts."""

import math
from collections.abc import Collection, Container, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.data.reading.columns import listing
from fantom_cli.methods.fantom.explain.counterfactual import counterfactual, moved_readings
from fantom_cli.methods.fantom.explain.what_if import WhatIf
from fantom_cli.methods.fantom.model.packing import unpack
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.model.system import related
from fantom_cli.methods.fantom.model.trust import Failure
from fantom_cli.methods.threads import limited_threads
from fantom_cli.pipeline.frames import Frame, Roles
from fantom_cli.pipeline.threshold import CHOSEN_AGAIN
from fantom_cli.pipeline.user_terms import Recording, held_value, simulated_frame, with_labels_of
from fantom_cli.store import old_models

MOST_STEPS, MOST_ROWS = 1000, 1_000_000
_OUTSIDE_SHARE = 0.1  # of the rows beyond a variable's readings, from which it is named
_OPEN_EDGES = {
    "undirected": ("The data cannot tell the direction of", "—", "the one that was fitted"),
    "bidirected": ("An unrecorded cause best explains", "↔", "that neither drives the other"),
}

Answer = tuple[pd.DataFrame, list[str]]  # a table, and a sentence for each doubt about it
Do = Mapping[str, Any] | None


@limited_threads()
def effect_of(
    result: Result, cause: str, effect: str, size: float, steps: int, regime: int
) -> Answer:
    question = _Question(result, stored_model(result), regime)
    source, target, system = question.place(cause), question.place(effect), question.system
    if not isinstance(size, Real) or not math.isfinite(size):
        raise InputError(f"size must be a number, but is {size!r}.")
    require_count("steps", steps, 0, MOST_STEPS)
    question.require_trust(system.between(source, target), steps + 1)
    question.doubt_edges([cause], [effect])
    low, mean, high = system.mechanisms[source].span
    is_switch = system.model.sensors[source].is_switch
    if abs(size) > high - low if is_switch else not low <= mean + size <= high:
        question.doubt_range(f"{cause!r} raised by {size:g}", source)
    found = system.impulse_response(source, target, size, steps)
    return pd.DataFrame({"step": np.arange(steps + 1)} | found._asdict()), question.doubts


@limited_threads()
def response_of(result: Result, cause: str, effect: str, regime: int) -> Answer:
    question = _Question(result, stored_model(result), regime)
    source, target = question.place(cause), question.place(effect)
    question.require_trust(question.system.between(source, target) - {source}, math.inf)
    question.doubt_edges([cause], [effect])
    values, found, has_settled = question.system.response(source, target)
    if not has_settled:
        raise InputError(
            f"{effect!r} does not settle while {cause!r} is held, so it has no curve: ask for "
            "effect or forecast instead."
        )
    return pd.DataFrame({"value": values} | found._asdict()), question.doubts


@limited_threads()
def simulation(result: Result, rows: int, regime: int, do: Do, seed: int) -> Answer:
    question = _Question(result, model := stored_model(result), regime)
    require_count("rows", rows, 1, MOST_ROWS)
    require_count("seed", seed, 0, 2**32 - 1)
    asked = {name: held_value(result, name, value) for name, value in _by_name(result, do).items()}
    held = {question.place(name): value for name, value in asked.items()}
    question.require_trust(question.downstream(held) - {*held}, math.inf)
    question.doubts += backtest_doubts(result, model, rows)
    question.doubt_edges(asked, result.variables)
    values = question.system.simulate(rows, held, seed)
    question.doubt_ranges(values, held, question.system.mechanisms)
    return simulated_frame(result, pd.DataFrame(values, columns=model.names)), question.doubts


@limited_threads()
def innovations_of(result: Result, frame: Frame, roles: Roles) -> pd.DataFrame:
    model, recording = stored_model(result, needs_rows=True), Recording(result, frame, roles)
    readings = model.read(recording.series)
    scores = model.innovations(readings, model.label(recording.series, readings)[0])
    table = pd.DataFrame(scores[recording.rows], recording.written.index, model.names)
    return with_labels_of(frame, table.reindex(columns=result.variables))


@limited_threads()
def counterfactual_of(
    result: Result,
    frame: Frame | Dataset,
    regime: int | None,
    do: Do,
    start: int | None,
    roles: Roles,
) -> Answer:
    model, recording = stored_model(result, needs_rows=True), Recording(result, frame, roles)
    if start is not None:
        require_count("start", start, 0, len(recording.rows) - 1)
    readings, first = model.read(recording.series), 0 if start is None else recording.rows[start]
    asked = {name: recording.held(name, value) for name, value in _by_name(result, do).items()}
    states = model.label(recording.series, readings)[0]
    commonest = int(model.regime_numbers[np.bincount(states[first:]).argmax()])
    question = _Question(result, model, commonest if regime is None else regime)
    held = {question.place(name): values for name, values in asked.items()}
    state = None if regime is None else question.state
    moves = counterfactual(model, readings, states, state, held, first)  # (variables, rows)
    moved = np.flatnonzero(moves.any(axis=1)).tolist()
    question.require_trust({*moved} - {*held}, len(states) - first)
    question.doubt_edges([model.names[variable] for variable in moved], result.variables)
    question.doubt_ranges((readings.values + moves).T[first:], held, moved)
    changes = {}
    for variable, (name, move) in enumerate(zip(model.names, moves, strict=True)):
        read = recording.series.column(name)
        # A variable is held as it was asked, even at a value that its sensor could not read.
        new = (
            read + move if variable in held else moved_readings(read, move, model.sensors[variable])
        )
        changes[name] = new - read
    return with_labels_of(frame, recording.moved(pd.DataFrame(changes))), question.doubts


class _Question:
    """The checks of a question to one regime's mechanisms, and the doubts that they raise."""

    def __init__(self, result: Result, model: SwitchingModel, regime: int) -> None:
        require_count("regime", regime, 0, math.inf)
        if regime not in (numbers := model.regime_numbers.tolist()):
            fitted = ", ".join(map(str, sorted(numbers)))
            raise InputError(f"Regime {regime} has no fitted mechanisms: choose from {fitted}.")
        self.result, self.names, self.regime = result, model.names, regime
        self.state = numbers.index(regime)  # the regime's place in the model
        self.system = WhatIf(model, model.regime(self.state))
        self.doubts: list[str] = []

    def place(self, name: str) -> int:
        """In the model, of a variable whose links the regime's data show."""
        _require_variable(self.result, name)
        variable = self.names.index(name) if name in self.names else -1
        mechanism = self.system.mechanisms.get(variable)
        if mechanism is None or not np.ptp(mechanism.span[::2]):
            raise InputError(
                f"{name!r} never changes in regime {self.regime}, was hardly read there, or is "
                "derived, so the data do not show its links."
            )
        return variable

    def downstream(self, variables: Iterable[int]) -> set[int]:
        return related(self.system.mechanisms.values(), variables, upstream=False)

    def require_trust(self, path: Container[int], rows: float) -> None:
        """Refuses to look `rows` ahead if a variable of the `path` fails its backtest by then."""
        if failed := [f for f in _failures(self.result, rows) if f.variable in path]:
            first = min(failed, key=lambda failure: failure.trusted)
            within = "1 row" if first.trusted == 1 else f"{first.trusted:,} rows or fewer"
            advice = f"Ask about {within}, or fit" if first.trusted else "Fit"
            raise InputError(
                f"No answer: the question passes through {self.names[first.variable]!r}, which "
                f"failed its backtest: {first.reason}. {advice} again with more rows, or with what "
                "drives it as inputs."
            )

    def doubt_edges(self, causes: Collection[str], effects: Collection[str]) -> None:
        """Names each edge without a direction that could lie between a cause and an effect."""
        edges = self.result.edges[self.result.edges["regime"] == self.regime]
        unsettled = edges[edges["kind"] != "directed"]
        paths = nx.DiGraph(edges[["cause", "effect"]].to_numpy().tolist())
        paths.add_edges_from(unsettled[["effect", "cause"]].to_numpy())
        paths.add_nodes_from(self.result.variables)
        reached = {*causes}.union(*(nx.descendants(paths, cause) for cause in causes))
        reaching = {*effects}.union(*(nx.ancestors(paths, effect) for effect in effects))
        on_path = unsettled[unsettled["cause"].isin(reached) & unsettled["effect"].isin(reaching)]
        for kind, (opening, sign, assumed) in _OPEN_EDGES.items():
            pairs = on_path.loc[on_path["kind"] == kind, ["cause", "effect"]].to_numpy()
            if named := [f"{cause!r} {sign} {effect!r}" for cause, effect in pairs]:
                self.doubts.append(
                    f"{opening} {listing(named)}. The answer assumes {assumed}, and its interval "
                    "does not cover that doubt; forbid or require can settle it in a new fit."
                )

    def doubt_ranges(self, values: np.ndarray, held: Container[int], moved: Iterable[int]) -> None:
        """Names each held variable, and each cause downstream of `moved`, that leaves its range."""
        mechanisms = self.system.mechanisms
        causes = {cause for mechanism in mechanisms.values() for cause, _ in mechanism.links}
        for variable in sorted(self.downstream(moved) & {*mechanisms}):
            name, column = self.names[variable], values[:, variable]
            low, _, high = mechanisms[variable].span
            outside = column[(column < low) | (column > high)]
            if len(outside) <= _OUTSIDE_SHARE * len(column):
                continue
            if variable in held:
                self.doubt_range(f"{name!r} held at {outside[0]:g}", variable)
            elif variable in causes and low < high:
                self.doubt_range(f"The simulated {name!r}", variable)

    def doubt_range(self, subject: str, variable: int) -> None:
        low, _, high = self.system.mechanisms[variable].span
        self.doubts.append(
            f"{subject} lies outside its readings in regime {self.regime} ({low:.4g} to "
            f"{high:.4g}), where the mechanisms are a guess."
        )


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


def backtest_doubts(result: Result, model: SwitchingModel, rows: int) -> list[str]:
    """For a run of all variables, where one that failed its backtest is named and not refused."""
    if named := [f"{model.names[f.variable]!r} ({f.reason})" for f in _failures(result, rows)]:
        return [f"These failed their backtest, so do not rely on their values: {listing(named)}."]
    return []


def _failures(result: Result, rows: float) -> list[Failure]:
    """Of the variables whose backtest fails within so many rows."""
    return [f for f in unpack("failure", result.model or {}, Failure) if f.trusted < rows]


def _by_name(result: Result, do: Do) -> dict[str, Any]:
    if not isinstance(do := {} if do is None else do, Mapping):
        raise InputError("do must map variables to values, such as {'valve': 1.0}.")
    for name in do:
        _require_variable(result, str(name))
    return {str(name): value for name, value in do.items()}


def _require_variable(result: Result, name: str) -> None:
    if name not in result.variables:
        raise InputError(f"There is no variable {name!r}: choose from {listing(result.variables)}.")


def require_count(name: str, value: object, low: int, high: float) -> None:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        most = f" to {high:,}" if math.isfinite(high) else ""
        raise InputError(f"{name} must be a whole number from {low}{most}, but is {value!r}.")
