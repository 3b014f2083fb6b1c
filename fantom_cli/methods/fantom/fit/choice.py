"""Whether a variable's memory is in its mechanism or in its noise, as its free run decides.

With a slow variable, its own last reading explains nearly all. A fit of one step then learns how
differences go together, and may miss the level altogether: prediction error against output error
(Ljung, 1999). Which of the two serves better differs from system to system.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import networkx as nx
import numpy as np

from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom.fit.fitted import Fitted, Refit, fit_outlines
from fantom_cli.methods.fantom.fit.free_run import Runs, affordable
from fantom_cli.methods.fantom.fit.outline import Outline, Recording

_ORIGINS, _WORK = 40, 4e6  # the work allows all origins for up to 500 features
_SLOW = 0.3  # a weaker memory explains under a tenth of the variance, and needs no second fit
_CHAINS = 8  # a curved mechanism that settles without noise may run away with it
_CLEARLY = 0.95  # the ratio of errors at which the rival wins: else one step is the more precise


def fit_by_free_run(
    outlines: Sequence[Outline], recording: Recording, monitor: Monitor
) -> list[Fitted]:
    """Fits the outlines. A variable has the same kind of fit in all its regimes."""

    def fitted(variables: Collection[int], own_past: bool) -> list[Fitted]:
        wanted = [outline for outline in outlines if outline.variable in variables]
        found: list[Fitted] = []
        for fit in fit_outlines(wanted, recording, own_past):
            monitor.progress("fitting the stored mechanisms", len(found), len(wanted))
            found.append(fit)
        return found

    def with_rivals(variables: Collection[int]) -> list[Fitted]:
        kept = [fit for fit in one_step if fit.outline.variable not in variables]
        return kept + [fit for fit in rivals if fit.outline.variable in variables]

    # An input is never run freely here, so it gets the kind that cannot run away.
    free = {outline.variable for outline in outlines} - {*recording.inputs}
    one_step = fitted(free, own_past=True) + fitted(recording.inputs, own_past=False)
    disputed = {fit.outline.variable for fit in one_step if _could_differ(fit)}
    if not (rivals := fitted(disputed, own_past=False)):
        return one_step
    features = sum(len(fit.log_scale) for fit in one_step) // len(np.unique(recording.labels))
    size = affordable(features, _WORK, _ORIGINS)
    first = _errors(one_step, disputed, recording, size)
    second = _errors(with_rivals(disputed), disputed, recording, size)
    is_better = np.sqrt(second) < _CLEARLY * np.sqrt(first)
    return with_rivals({fit.outline.variable for fit in rivals if is_better[fit.outline.variable]})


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
    """(variables,) the squared errors of the `wanted`, each run freely within its feedback loop.

    Its other causes are as they were read. Read values within the loop would give its noise away.
    """
    readings, count = recording.readings, len(recording.readings.sensors)
    values, silence = np.tile(readings.values, (2, 1)), np.tile(readings.silence, (2, 1))
    twice = replace(readings, sensors=2 * readings.sensors, values=values, silence=silence)
    twice, errors = replace(twice, variance=np.zeros((2 * count, 1))), np.zeros(count)
    reach = max((term.lag for fit in fits for term in fit.outline.parents), default=1)
    for regime in np.unique(recording.labels[recording.labels >= 0]).tolist():
        free = {fit.outline.variable: fit for fit in fits if regime in fit.levels}
        free = {v: fit for v, fit in free.items() if v not in recording.inputs}
        graph = nx.DiGraph((c, v) for v in free for c in {v, *free[v].basis.sources.tolist()})
        refits = [
            _with_recorded_causes(refit, loop, count)
            for loop in nx.strongly_connected_components(graph)
            for variable in sorted(loop & {*free})
            if loop & wanted and (refit := free[variable].for_regimes([regime]))
        ]
        if not refits or not (runs := Runs.of(recording, regime, reach, *size)):
            continue
        paths = runs.paths(refits, twice, _CHAINS, 0, recording.device).mean(3)
        for at, variable in enumerate(refit.mechanism.variable for refit in refits):
            misses = paths[:, at] - readings.values[variable, runs.rows]
            misses = misses[runs.inside & readings.seen[variable, runs.rows]]
            errors[variable] += np.square(misses / readings.sensors[variable].deviation).sum()
    return errors


def _with_recorded_causes(refit: Refit, loop: set[int], count: int) -> Refit:
    """Points each cause outside the `loop` to its recorded copy, which is `count` places on."""
    basis = refit.mechanism.basis
    is_read = (basis.sources >= 0) & ~np.isin(basis.sources, [*loop])
    basis = basis._replace(sources=basis.sources + count * is_read)
    whole, *held_back = (m._replace(basis=basis) for m in (refit.mechanism, *refit.held_back))
    return refit._replace(mechanism=whole, held_back=held_back)
