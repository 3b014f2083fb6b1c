"""Whether a variable's memory is in its mechanism or in its noise, as its free run decides.

With a slow variable, its own last reading explains nearly all. A fit of one step then learns how
differences go together, and may miss the level altogether: prediction error against output error
(Ljung, 1999). Which of the two serves better differs from system to system.
"""

from collections.abc import Sequence
from dataclasses import replace

import networkx as nx
import numpy as np

from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom.fit.fitted import Fitted, Refit, fit_outlines
from fantom_cli.methods.fantom.fit.free_run import Runs, affordable
from fantom_cli.methods.fantom.fit.outline import Outline, Recording

_ORIGINS, _WORK = 40, 4e6  # the work allows all origins for up to 500 features
_SLOW = 0.3  # with less, its own past holds under a tenth of its variance, and one fit is saved
_CHAINS = 8  # a curved mechanism that settles without noise may run away with it
_CLEARLY = 0.95  # of the error: the fit of one step is the more precise where both are right


def fit_by_free_run(
    outlines: Sequence[Outline], recording: Recording, monitor: Monitor
) -> list[Fitted]:
    """A variable has the same kind of fit in all its regimes."""

    def fitted(wanted: Sequence[Outline], own_past: bool) -> list[Fitted]:
        found: list[Fitted] = []
        for own in fit_outlines(wanted, recording, own_past):
            monitor.progress("fitting the stored mechanisms", len(found), len(wanted))
            found.append(own)
        return found

    # An input is never run freely here, so it gets the kind that cannot run away.
    one_step = fitted([own for own in outlines if own.variable not in recording.inputs], True)
    one_step += fitted([own for own in outlines if own.variable in recording.inputs], False)
    disputed = {own.outline.variable for own in one_step if _could_differ(own)}
    levels = fitted([own for own in outlines if own.variable in disputed], own_past=False)
    if not levels:
        return one_step
    rival = [own for own in one_step if own.outline.variable not in disputed] + levels
    features = sum(len(own.log_scale) for own in one_step) // len(np.unique(recording.labels))
    size = affordable(features, _WORK, _ORIGINS)
    errors = [_errors(own, disputed, recording, size) for own in (one_step, rival)]
    better = np.sqrt(errors[1]) < _CLEARLY * np.sqrt(errors[0])
    chosen = [own for own in levels if better[own.outline.variable]]
    replaced = {own.outline.variable for own in chosen}
    return [own for own in one_step if own.outline.variable not in replaced] + chosen


def _could_differ(fitted: Fitted) -> bool:
    """Whether much of a departure outlasts its row."""
    variable, recording = fitted.outline.variable, fitted.recording
    if variable in recording.inputs or recording.readings.sensors[variable].is_switch:
        return False
    slopes = fitted.gradients @ fitted.posteriors[0][0][: fitted.gradients.shape[1]]
    # A long running mean may have a large weight, and yet carry next to nothing.
    memory = fitted.memory
    lingers = max(memory.persistence, np.abs(memory.response(memory.lags.max(initial=0))).sum())
    return bool(np.abs(slopes[fitted.basis.sources == variable]).sum() + lingers > _SLOW)


def _errors(
    fits: Sequence[Fitted], wanted: set[int], recording: Recording, size: tuple[int, int]
) -> np.ndarray:
    """(variables,) the squared errors of the `wanted`, each run freely beside all it feeds back on.

    Its other causes are as they were read. One that it drives in turn would give its noise away.
    """
    readings, count = recording.readings, len(recording.readings.sensors)
    values, silence = (np.tile(own, (2, 1)) for own in (readings.values, readings.silence))
    recorded = replace(
        readings,
        sensors=2 * readings.sensors,
        values=values,
        silence=silence,
        variance=np.zeros((2 * count, 1)),
    )
    errors = np.zeros(count)
    reach = max((lag for own in fits for _, lag, _ in own.outline.parents), default=1)
    for regime in np.unique(recording.labels[recording.labels >= 0]).tolist():
        free = {own.outline.variable: own for own in fits if regime in own.present}
        free = {v: own for v, own in free.items() if v not in recording.inputs}
        graph = nx.DiGraph(
            (c, v) for v, own in free.items() for c in {v, *own.basis.sources.tolist()}
        )
        refits = [
            _reading(refit, loop, count)
            for loop in nx.strongly_connected_components(graph)
            for variable in sorted(loop & {*free})
            if loop & wanted and (refit := free[variable].for_regimes([regime]))
        ]
        if not refits or not (runs := Runs.of(recording, regime, reach, *size)):
            continue
        paths = runs.paths(refits, recorded, _CHAINS, 0, recording.device).mean(3)
        for at, variable in enumerate(own.mechanism.variable for own in refits):
            misses = paths[:, at] - readings.values[variable, runs.rows]
            misses = misses[runs.inside & readings.seen[variable, runs.rows]]
            errors[variable] += np.square(misses / readings.sensors[variable].deviation).sum()
    return errors


def _reading(refit: Refit, loop: set[int], count: int) -> Refit:
    """With each cause outside its `loop` taken from the recorded copy, `count` places on."""
    basis, variable = refit.mechanism.basis, refit.mechanism.variable
    is_read = (basis.sources >= 0) & ~np.isin(basis.sources, [variable, *loop])
    basis = basis._replace(sources=basis.sources + count * is_read)
    whole, *held_back = (own._replace(basis=basis) for own in (refit.mechanism, *refit.held_back))
    return refit._replace(mechanism=whole, held_back=held_back)
