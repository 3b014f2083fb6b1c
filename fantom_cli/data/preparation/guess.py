"""Guesses how each column is to be read, where the user has not said so."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from fantom_cli.core.errors import InputError
from fantom_cli.core.series import Series
from fantom_cli.data.preparation.angles import Angle, looks_like_angle
from fantom_cli.data.preparation.baselines import fit_baselines, without_regime_levels
from fantom_cli.data.preparation.derived import find_derived
from fantom_cli.data.preparation.followers import Followers
from fantom_cli.data.preparation.grid import find_grid, row_steps
from fantom_cli.data.preparation.held import ONE_LEVEL, Held, find_held, is_coarse
from fantom_cli.data.preparation.model import Preparation
from fantom_cli.data.preparation.readings import FEWEST_MOVES, Readings, opens_recording
from fantom_cli.data.preparation.states import State
from fantom_cli.data.preparation.totals import Total, acts_as_level, increases, looks_like_total
from fantom_cli.data.reading.clock.steps import count_uneven
from fantom_cli.data.reading.columns import find_column, listing

Names = Sequence[str] | None
_FEW_REPEATS = 0.1  # for each smallest move; a sensor that is logged on a clock has about one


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
        """Spelt as in `names`. A column of two kinds that exclude each other is refused."""
        found = {
            kind: tuple(dict.fromkeys(find_column(names, n, f"dataset.{kind}") for n in listed))
            for kind, listed in vars(self).items()
            if listed is not None
        }
        for group in (("totals", "angles", "states", "derived"), ("inputs", "derived")):
            for one, other in combinations(group, 2):
                if both := {*found.get(one, ())} & {*found.get(other, ())}:
                    raise InputError(f"{min(both)!r} is in both dataset.{one} and {other}.")
        return Kinds(**found)


def guess(
    known: Preparation, series: Series, logged: np.ndarray, kinds: Kinds, gap_factor: float
) -> tuple[Preparation, list[str]]:
    """Completes `known`, which has the words, the codes and any grid that the user asked for.

    The notes name the columns that look like an angle or a total, but are not read so.
    """
    kinds = kinds.among(series.names)
    if series.recording is None and kinds.baselines:
        raise InputError("dataset.baselines needs subjects: name them in dataset.id_column.")
    # A column keeps its kind across a gap in time, so only a new recording counts as a break.
    joined = replace(series, breaks=tuple(np.flatnonzero(opens_recording(series))))
    states = {n: State.of_numbers(n, Readings.of(series, n).values) for n in kinds.states or ()}
    how = replace(known, states=states | known.states, inputs=tuple(kinds.inputs or ()))
    how, notes = _with_angles_and_totals(how, joined, kinds)
    how = replace(how, grid=known.grid or find_grid(series, logged, gap_factor))
    how = replace(how, on_change=_logged_on_change(how, joined, logged))

    gridded = how.on_grid(series, logged)[0]
    derived = find_derived(gridded, kinds.derived, how.inputs)
    held = _held(gridded, kinds.held, {*how.states, *how.on_change, *derived, *how.inputs})
    real = Preparation(held=held, angles=how.angles).transformed(gridded)
    step = how.grid.step if how.grid else None
    totals = {
        name: Total.fit(Readings.of(real, name), step, may_restart=name not in how.angles)
        for name in how.totals
        if name not in derived
    }
    angles = {name: angle for name, angle in how.angles.items() if name not in derived}
    how = replace(how, derived=derived, held=held, totals=totals, angles=angles)
    if series.recording is not None:
        how = with_baselines(how, how.transformed(gridded), kinds.baselines)
    return how, notes


def with_baselines(
    how: Preparation, series: Series, stated: Names, regimes: np.ndarray | None = None
) -> Preparation:
    """With the `stated` or the guessed baselines, which absorb no level of the `regimes`."""
    free = (name for name in series.names if name not in (*how.derived, *how.inputs))
    names = (
        [n for n in free if not Readings.of(series, n).is_discrete] if stated is None else stated
    )
    if regimes is not None:
        series = without_regime_levels(series, regimes)
    return replace(how, baselines=fit_baselines(series, names, how.inputs, stated is not None))


def _with_angles_and_totals(
    how: Preparation, series: Series, kinds: Kinds
) -> tuple[Preparation, list[str]]:
    """A column's look nominates it. It stays as written if the other columns follow it so."""
    read = partial(Readings.of, series)
    taken = {*how.states, *(kinds.totals or ()), *(kinds.angles or ())}
    free = [name for name in series.names if name not in taken]
    names = [n for n in free if looks_like_angle(read(n))] if kinds.angles is None else kinds.angles
    angles = {name: Angle.fit(read(name)) for name in names}
    free = [name for name in free if name not in (*angles, *how.inputs)]
    totals = (
        [n for n in free if looks_like_total(read(n))] if kinds.totals is None else kinds.totals
    )

    nominated = {name: angle.apply(read(name)) for name, angle in angles.items()}
    followers = Followers(series.with_columns(nominated | {n: increases(read(n)) for n in totals}))
    numbers = [
        n for n in angles if n not in taken and angles[n].acts_as_number(read(n), n, followers)
    ]
    levels = [n for n in totals if n not in taken and acts_as_level(read(n), n, followers)]
    notes = [
        f"Not read as {kind}, since other columns follow them as written: "
        f"{listing([*map(repr, names)])}; dataset.{kind} overrides that."
        for kind, names in (("angles", numbers), ("totals", levels))
        if names
    ]
    angles = {name: angle for name, angle in angles.items() if name not in numbers}
    totals = [name for name in totals if name not in levels]
    for name, angle in angles.items():
        if name not in how.inputs and angle.acts_by_speed(read(name), name, followers):
            angles[name] = replace(angle, unwraps=True)
            totals.append(name)
    # The grid needs only the totals' names. They are fitted once the rows are on it.
    return replace(how, angles=angles, totals=dict.fromkeys(totals, Total(1, True))), notes


def _logged_on_change(how: Preparation, series: Series, logged: np.ndarray) -> tuple[str, ...]:
    """The columns whose entries come unevenly, and lack the repeats that a coarse sensor gives."""
    if how.grid is None:
        return ()
    is_event_log = how.grid.holds == "last" or "name_column" in how.roles

    def is_on_change(readings: Readings, entries: np.ndarray) -> bool:
        sizes, steps = np.abs(readings.moves), row_steps(series, entries)
        if is_event_log and readings.is_discrete and len(steps) < FEWEST_MOVES:
            return True
        smallest = np.count_nonzero(sizes < ONE_LEVEL * sizes.min(initial=np.inf))
        if smallest < FEWEST_MOVES / 2 or not is_coarse(readings) or not count_uneven(steps):
            return False
        no_outage = np.diff(entries.cumsum()[readings.rows], prepend=0) == 1
        return bool(((readings.steps == 0) & no_outage).sum() < _FEW_REPEATS * smallest)

    columns = zip(series.names, logged.T, strict=True)
    sparse = {name: entries for name, entries in columns if not entries.all()}
    return tuple(name for name in sparse if is_on_change(Readings.of(series, name), sparse[name]))


def _held(series: Series, stated: Names, passed_over: set[str]) -> dict[str, Held]:
    if stated is not None:
        return {n: find_held(series, n, is_stated=True) or Held(series.n_rows) for n in stated}
    names = [name for name in series.names if name not in passed_over]
    return {name: held for name in names if (held := find_held(series, name, is_stated=False))}
