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
    """The origins and the rows of a run, for about so much `work`: their product by the features.

    A large model has fewer runs, and then shorter ones.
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
        """Evenly spread, with `reach` rows before each where the stretches allow it."""
        own, start = recording.labels == regime, recording.readings.start
        goes_on = own[1:] & own[:-1] & (np.diff(start) == 0) & (np.diff(recording.folds) == 0)
        room = 1 + run_lengths(np.append(goes_on, False)[::-1])[::-1]
        age = np.arange(len(own)) - start
        possible = own & (age >= np.clip(np.median(age[own]), 1, reach)) if own.any() else own
        if not possible.any():
            return None
        steps = int(
            np.clip(own.sum() // _ROWS_PER_STEP, 1, min(longest, np.median(room[possible])))
        )
        rows = np.flatnonzero(possible & (room >= steps / 2))
        firsts = np.unique(rows[np.linspace(0, len(rows) - 1, origins).astype(int)])
        ahead = np.arange(steps)[:, None]
        inside = ahead < room[firsts]
        return cls(
            firsts + np.minimum(ahead, room[firsts] - 1), inside, recording.folds[firsts], own
        )

    def first(self, steps: int) -> "Runs":
        return self._replace(rows=self.rows[:steps], inside=self.inside[:steps])

    def paths(
        self,
        refits: Sequence[Refit],
        readings: Readings,
        exact: int,
        drawn: int,
        device: str,
    ) -> np.ndarray:
        """(steps, refits, origins, exact + drawn). Variables without a refit are as they were read.

        The first chains have the fitted weights, and the others draws of them. A single chain has
        no noise.
        """
        mechanisms, chains = [own.mechanism for own in refits], exact + drawn
        layout, (steps, origins) = Layout(mechanisms, readings.sensors), self.rows.shape
        states = [
            layout.before(readings, firsts, [own.held_back[fold] for own in refits], self.counts)
            for fold in np.unique(self.folds)
            for firsts in [self.rows[0, self.folds == fold]]
        ]
        weights, offset = [], np.zeros((steps, len(refits), origins))
        for at, refit in enumerate(refits):
            folds = [refit.held_back[fold] for fold in self.folds]
            each = [
                np.c_[np.tile(own.weights[:, None], exact), own.draws(drawn)]
                for own in refit.held_back
            ]
            weights.append(np.hstack([each[fold] for fold in self.folds]))
            if len(refit.mechanism.frequencies):
                offset[:, at] = np.array([*map(type(folds[0]).cycles, folds, self.rows.T)]).T
        system, rows = (
            System(layout, mechanisms, weights, device=device, rough=True),
            self.rows.repeat(chains, 1),
        )
        shape = steps, len(readings.sensors), origins * chains
        scores = normal_scores(mechanisms, shape, np.random.default_rng(0))
        given = layout.variables - {own.variable for own in mechanisms}
        drive = Drive(
            system.noise(scores) * (chains > 1),
            {variable: readings.values[variable, rows] for variable in given},
            None if readings.seconds is None else readings.seconds[rows],
            offset.repeat(chains, 2) if offset.any() else None,
            is_fresh=chains > 1,
        )
        found, _ = system.run(np.concatenate(states, 2).repeat(chains, 2), drive)
        return found.reshape(steps, len(refits), origins, chains)
