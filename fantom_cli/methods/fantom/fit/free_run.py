"""Runs over held-back rows, from several origins at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fantom_cli.methods.fantom.fit.fitted import Refit
from fantom_cli.methods.fantom.fit.outline import Recording
from fantom_cli.methods.fantom.model.readings import Readings
from fantom_cli.methods.fantom.model.system import Drive, Layout, System, normal_scores
from fantom_cli.methods.fantom.stats.dependence import run_lengths

LONGEST_RUN = 200  # rows
_ROWS_PER_STEP = 15  # so that a regime holds as many runs that do not overlap
_FEWEST_ORIGINS, _SHORTEST_RUN = 12, 20


def affordable(features: int, work: float, most_origins: int) -> tuple[int, int]:
    """The number of runs and their length, so that their product with `features` is about `work`.

    A large model gets fewer runs, and then shorter ones.
    """
    rows = work / max(1, features)
    origins = int(np.clip(rows / LONGEST_RUN, _FEWEST_ORIGINS, most_origins))
    return origins, int(np.clip(rows / origins, _SHORTEST_RUN, LONGEST_RUN))


class Runs(NamedTuple):
    """Stretches of one regime. Each lies in a fold, and is run with weights fitted without it."""

    rows: np.ndarray  # (steps, origins)
    inside: np.ndarray  # (steps, origins) whether the run has not yet left its fold
    folds: np.ndarray  # (origins,)
    counts: np.ndarray  # (all rows,) those of the regime

    @classmethod
    def of(
        cls, recording: Recording, regime: int, reach: int, origins: int, longest: int
    ) -> "Runs | None":
        """Spreads the runs evenly, with `reach` rows before each where the stretches allow it."""
        mask, start = recording.labels == regime, recording.readings.start
        goes_on = mask[1:] & mask[:-1] & (np.diff(start) == 0) & (np.diff(recording.folds) == 0)
        room = 1 + run_lengths(np.append(goes_on, False)[::-1])[::-1]
        age = np.arange(len(mask)) - start
        possible = mask & (age >= np.clip(np.median(age[mask]), 1, reach)) if mask.any() else mask
        if not possible.any():
            return None
        steps = int(min(max(1, mask.sum() // _ROWS_PER_STEP), longest, np.median(room[possible])))
        rows = np.flatnonzero(possible & (room >= steps / 2))
        firsts = np.unique(rows[np.linspace(0, len(rows) - 1, origins).astype(int)])
        ahead = np.arange(steps)[:, None]
        rows = firsts + np.minimum(ahead, room[firsts] - 1)
        return cls(rows, ahead < room[firsts], recording.folds[firsts], mask)

    def first(self, steps: int) -> "Runs":
        return self._replace(rows=self.rows[:steps], inside=self.inside[:steps])

    def paths(
        self, refits: Sequence[Refit], readings: Readings, exact: int, drawn: int, device: str
    ) -> np.ndarray:
        """(steps, refits, origins, exact + drawn). Variables without a refit are as they were read.

        The `exact` chains have the fitted weights, and the others have draws from their posterior.
        """
        mechanisms, chains = [refit.mechanism for refit in refits], exact + drawn
        layout, (steps, origins) = Layout(mechanisms, readings.sensors), self.rows.shape
        states = []
        for fold in np.unique(self.folds):
            firsts, without = self.rows[0, self.folds == fold], [r.held_back[fold] for r in refits]
            states.append(layout.before(readings, firsts, without, self.counts))
        weights, offset = [], np.zeros((steps, len(refits), origins))
        for at, (mechanism, held_back, *_) in enumerate(refits):
            each = [np.c_[np.tile(m.weights[:, None], exact), m.draws(drawn)] for m in held_back]
            weights.append(np.hstack([each[fold] for fold in self.folds]))
            for run, fold in enumerate(self.folds) if len(mechanism.frequencies) else ():
                offset[:, at, run] = held_back[fold].cycles(self.rows[:, run])
        system = System(layout, mechanisms, weights, device=device, rough=True)
        rows, shape = self.rows.repeat(chains, 1), (steps, len(readings.sensors), origins * chains)
        drive = Drive(
            system.noise(normal_scores(mechanisms, shape, np.random.default_rng(0))),
            {v: readings.values[v, rows] for v in layout.variables - {*system.variables}},
            None if readings.seconds is None else readings.seconds[rows],
            offset.repeat(chains, 2) if offset.any() else None,
        )
        found, _ = system.run(np.concatenate(states, 2).repeat(chains, 2), drive)
        return found.reshape(steps, len(refits), origins, chains)
