"""What follows a recording, with its inputs given or run freely."""

from collections.abc import Mapping

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.explain.what_if import with_inputs_in_range
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.readings import Readings
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.model.system import Drive, Layout, System, normal_scores
from fantom_cli.methods.fantom.stats.fourier import waves
from fantom_cli.methods.fantom.stats.regression import least_squares

EXACT_CHAINS = 100  # with the fitted weights, for the mean
_DRAWN = 300  # chains with drawn weights, for the band
_HISTORY = 5000  # rows, beyond which nothing is remembered
_SWITCH_CHANCE, _LONGEST_STRIDE = 0.1, 500  # regimes may switch only between strides of rows


def forecast(
    model: SwitchingModel,
    history: Series,
    n_rows: int,
    given: Mapping[int, np.ndarray],
    seconds: np.ndarray | None,
) -> np.ndarray:
    """(rows, variables, chains), of which the first `EXACT_CHAINS` have the fitted weights.

    `given` has the values (rows,) of variables that are set, and `seconds` the rows' dates.
    Each chain starts in the last row's regime, which ends as often as it did in the fit.
    """
    history = history.between(max([0, history.n_rows - _HISTORY, *history.breaks]), history.n_rows)
    readings, rng, chains = model.read(history), np.random.default_rng(0), EXACT_CHAINS + _DRAWN
    labels, count = model.label(history, readings)[0], len(model.names)
    phased = {id(m): _in_phase(m, readings) for m in model.mechanisms if m.variable not in given}
    layout, systems = Layout(phased.values(), with_inputs_in_range(model, readings)), []
    for place in range(len(model.places)):
        free = [phased[id(m)] for v, m in model.regime(place).items() if v not in given]
        weights = [np.c_[np.tile(m.weights[:, None], EXACT_CHAINS), m.draws(_DRAWN)] for m in free]
        systems.append(System(layout, free, weights))
    last, now = np.array([history.n_rows]), np.full(chains, labels[-1])
    state = layout.before(readings, last, systems[now[0]].mechanisms, labels == now[0])
    state, paths = state.repeat(chains, 2), np.full((n_rows, count, chains), np.nan)
    leaving = model.chain.leaving if model.chain.leaving.size else np.zeros(len(systems))
    stride = int(np.clip(_SWITCH_CHANCE / (leaving.max() + 1e-9), 1, _LONGEST_STRIDE))
    for first in range(0, n_rows, stride):
        rows, ended = np.arange(first, min(n_rows, first + stride))[:, None], state.copy()
        set_values = {variable: values[rows] for variable, values in given.items()}
        for place in np.unique(now):
            system, inside = systems[place], np.flatnonzero(now == place)
            scores = normal_scores(system.mechanisms, (len(rows), count, chains), rng)
            when = None if seconds is None else seconds[rows]
            drive = Drive(system.noise(scores), set_values, when, system.cycles(last + rows))
            run, after = system.run(state, drive)
            variables = np.array(system.variables, dtype=int)
            paths[np.ix_(rows[:, 0], variables, inside)] = run[..., inside]
            ended[..., inside] = after[..., inside]
        state = ended
        # Chains that mirror each other switch together.
        for pair in np.flatnonzero(rng.random(chains // 2) > (1 - leaving[now[::2]]) ** stride):
            shares = model.chain.shares * (np.arange(len(systems)) != now[2 * pair])
            now[2 * pair : 2 * pair + 2] = rng.choice(len(systems), p=shares / shares.sum())
    for variable in range(count):
        if variable in given:
            paths[:, variable] = given[variable][:, None]
        else:
            paths[:, variable] += _artefact(model, variable, history, readings, n_rows)[:, None]
    return paths


def _in_phase(mechanism: Mechanism, readings: Readings) -> Mechanism:
    """With its cycles as these rows show them, since a recording starts at any phase."""
    if not len(mechanism.frequencies):
        return mechanism
    every = np.arange(len(readings.start))
    rows = every[mechanism.can_judge(readings, every)]
    expected = mechanism.moments(mechanism.terms(readings, rows))[0] if len(rows) else 0.0
    residual = readings.values[mechanism.variable, rows] - expected
    return mechanism._replace(amplitudes=_amplitudes(residual, rows, mechanism.frequencies))


def _amplitudes(values: np.ndarray, rows: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    design = np.vstack([np.ones(len(rows)), waves(frequencies, rows)])
    return least_squares(design, values, 1.0)[1:]


def _artefact(
    model: SwitchingModel, variable: int, history: Series, readings: Readings, n_rows: int
) -> np.ndarray:
    """(rows,) what will lie on the reading: its cycles go on, and its drift stays where it is."""
    artefact, rows = model.sensors[variable].artefact, np.flatnonzero(readings.seen[variable])
    if not artefact.is_present or not len(rows):
        return np.zeros(n_rows)
    added = history.select(model.names).values[rows, variable] - readings.values[variable, rows]
    amplitudes = _amplitudes(added, rows, artefact.frequencies)
    drift = (added - amplitudes @ waves(artefact.frequencies, rows))[-1 - int(artefact.span / 4) :]
    later = waves(artefact.frequencies, history.n_rows + np.arange(n_rows))
    return amplitudes @ later + (drift.mean() if artefact.span else 0)
