"""Guesses how each column is to be read, unless the user says so, and puts that into words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.angles import (
    Angle,
    acts_as_number,
    acts_by_turning,
    looks_like_angle,
)
from fantom_cli.data.preparation.baselines import fit_baselines
from fantom_cli.data.preparation.derived import find_derived
from fantom_cli.data.preparation.followers import Followers
from fantom_cli.data.preparation.held import Held, find_held, is_coarse
from fantom_cli.data.preparation.model import Preparation, with_columns
from fantom_cli.data.preparation.readings import FEWEST_MOVES, Readings, joins
from fantom_cli.data.preparation.states import State
from fantom_cli.data.preparation.step import find_grid, row_steps
from fantom_cli.data.preparation.totals import Total, acts_as_level, looks_like_total, rises
from fantom_cli.data.reading.clock.steps import count_uneven
from fantom_cli.data.reading.columns import find_column, listing

Names = Sequence[str] | None


@dataclass(frozen=True)
class Kinds:
    """The columns of each kind, as the user lists them. None asks for a guess."""

    totals: Names = None
    angles: Names = None
    states: Names = None
    derived: Names = None
    held: Names = None
    baselines: Names = None
    inputs: Names = None  # never guessed

    def among(self, names: Sequence[str]) -> "Kinds":
        """Spelt as in `names`."""
        found = {
            kind: tuple(find_column(names, name, f"dataset.{kind}") for name in listed)
            for kind, listed in vars(self).items()
            if listed is not None
        }
        kinds: dict[str, str] = {}
        for kind in ("totals", "angles", "states", "derived"):
            for name in found.get(kind, ()):
                if kinds.setdefault(name, kind) != kind:
                    raise InputError(f"{name!r} is in both dataset.{kinds[name]} and {kind}.")
        if both := {*found.get("inputs", ())} & {*found.get("derived", ())}:
            raise InputError(f"{min(both)!r} is in both dataset.inputs and derived.")
        return Kinds(**found)


def guess(
    known: Preparation, series: Series, logged: np.ndarray, kinds: Kinds, gap_factor: float
) -> tuple[Preparation, list[str]]:
    """Completes `known`, which has the words, the codes and any grid that the user asked for.

    The notes name the columns that are not what they look like.
    """
    kinds = kinds.among(series.names)
    taken = {*known.states, *(kinds.totals or ()), *(kinds.angles or ()), *(kinds.states or ())}

    starts = tuple(np.flatnonzero(joins(series)).tolist())

    def chosen(stated: Names, test: Callable[[str], bool]) -> list[str]:
        return (
            [n for n in series.names if n not in taken and test(n)] if stated is None else [*stated]
        )

    def read(name: str) -> Readings:
        return Readings.of(replace(series, breaks=starts), name)

    circular = chosen(kinds.angles, lambda name: looks_like_angle(read(name)))
    angles = {name: Angle.fit(read(name)) for name in circular}
    inputs = tuple(dict.fromkeys(kinds.inputs or ()))
    taken |= {*angles, *inputs}  # an input is set as it is written, though it only rises or holds
    totals = chosen(kinds.totals, lambda name: looks_like_total(read(name)))
    # A look only nominates. Each nominee is then judged by the others, read as they look.
    nominated = {name: angle.apply(read(name)) for name, angle in angles.items()}
    followers = Followers(with_columns(series, nominated | {n: rises(read(n)) for n in totals}))
    plain = {
        "angles": [n for n in angles if not kinds.angles and acts_as_number(read(n), n, followers)],
        "totals": [n for n in totals if not kinds.totals and acts_as_level(read(n), n, followers)],
    }
    notes = [
        f"Not read as {kind}, since other columns follow them as written: "
        f"{listing([*map(repr, names)])}; dataset.{kind} overrides that."
        for kind, names in plain.items()
        if names
    ]
    angles = {
        n: replace(own, unwraps=n not in inputs and acts_by_turning(own, read(n), n, followers))
        for n, own in angles.items()
        if n not in plain["angles"]
    }
    totals = [name for name in totals if name not in plain["totals"]]
    totals += [name for name, angle in angles.items() if angle.unwraps]
    found = replace(
        known,
        states={n: State.of_numbers(n, read(n).values) for n in kinds.states or ()} | known.states,
        angles=angles,
        inputs=inputs,
        totals=dict.fromkeys(totals, Total(1, True)),
        grid=known.grid or find_grid(series, logged, gap_factor),
    )
    if found.grid:
        is_log = found.grid.holds == "last" or "name_column" in found.roles
        sparse = {
            name: rows for name, rows in zip(series.names, logged.T, strict=True) if not rows.all()
        }
        on_change = (
            n for n, rows in sparse.items() if _is_on_change(series, rows, read(n), is_log)
        )
        found = replace(found, on_change=tuple(on_change))
    gridded = found.on_grid(series, logged)[0]
    derived = find_derived(gridded, kinds.derived, inputs)
    held = _held(gridded, kinds.held, {*found.states, *found.on_change, *derived, *inputs})
    real = Preparation(held=held, angles=angles).transformed(gridded)
    step = found.grid.step if found.grid else None
    found = replace(
        found,
        derived=derived,
        held=held,
        totals={
            name: Total.fit(Readings.of(real, name), step, name not in angles)
            for name in totals
            if name not in derived
        },
        angles={name: angle for name, angle in angles.items() if name not in derived},
    )
    if series.recording is None and kinds.baselines:
        raise InputError("dataset.baselines needs subjects: name them in dataset.id_column.")
    if series.recording is None:
        return found, notes
    series = found.transformed(gridded)
    names = may_have_baselines(found, series) if kinds.baselines is None else kinds.baselines
    baselines = fit_baselines(series, names, found.inputs, kinds.baselines is not None)
    return replace(found, baselines=baselines), notes


def may_have_baselines(found: Preparation, series: Series) -> list[str]:
    names = [name for name in series.names if name not in (*found.derived, *found.inputs)]
    return [name for name in names if not Readings.of(series, name).is_discrete]


def _is_on_change(series: Series, logged: np.ndarray, readings: Readings, is_log: bool) -> bool:
    """Whether entries come unevenly, and lack the repeats that their smallest moves would imply."""
    sizes, steps = np.abs(readings.moves), row_steps(series, logged)
    if is_log and readings.is_discrete and len(steps) < FEWEST_MOVES:
        return True
    smallest = np.count_nonzero(sizes < 1.5 * sizes.min(initial=np.inf))
    if smallest < FEWEST_MOVES / 2 or not is_coarse(readings) or not count_uneven(steps):
        return False
    in_a_row = np.diff(logged.cumsum()[readings.rows], prepend=0) == 1  # with no outage between
    return bool(((readings.steps == 0) & in_a_row).sum() < 0.1 * smallest)


def _held(series: Series, stated: Names, passed_over: set[str]) -> dict[str, Held]:
    found = {}
    for name in [n for n in series.names if n not in passed_over] if stated is None else stated:
        others = series.values[:, :0] if stated else series.values
        held = find_held(Readings.of(series, name), others, series.names.index(name))
        if held or stated:
            found[name] = held or Held(series.n_rows)
    return found


def describe(found: Preparation) -> list[str]:
    words = {n: ", ".join(state.words) or "numbers" for n, state in found.states.items()}
    told = {
        "totals": (
            "Running totals, modelled by their increase a row",
            [repr(n) for n in found.totals if n not in found.angles],
        ),
        "angles": (
            "Angles, modelled without their jump at a full turn",
            [f"{n!r} ({a.unit}{' a row' * (n in found.totals)})" for n, a in found.angles.items()],
        ),
        "states": ("States, whose words count from 0", [f"{n!r} ({w})" for n, w in words.items()]),
        "derived": (
            "Derived from other columns, and left without edges",
            [
                f"{name!r} = {own.formula()}" if own.weights else repr(name)
                for name, own in found.derived.items()
            ],
        ),
        "held": (
            "Held or interpolated between readings, of which only the real ones count",
            [*map(repr, found.held)],
        ),
        "baselines": ("Measured from each recording's own mean", [*map(repr, found.baselines)]),
    }
    notes = [
        f"{opening}: {listing(names)}; dataset.{setting} overrides that."
        for setting, (opening, names) in told.items()
        if names
    ]
    if found.inputs:
        notes.append(f"Inputs, which are set from outside: {listing([*map(repr, found.inputs)])}.")
    if found.on_change:
        names = listing([*map(repr, found.on_change)])
        notes.append(f"Logged on change, so that a value stands until the next: {names}.")
    return notes
