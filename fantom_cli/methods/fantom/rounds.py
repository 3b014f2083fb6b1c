"""Hard EM over regimes, graphs and mechanisms, in which a round may also join or cut regimes."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.graph import RegimeGraphs
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.explain.changes import compared_pairs
from fantom_cli.methods.fantom.explain.strengths import without_drivers_of_inputs
from fantom_cli.methods.fantom.fit.mechanisms import (
    Differences,
    Mechanisms,
    fit_mechanisms,
    outlines,
)
from fantom_cli.methods.fantom.fit.outline import Recording
from fantom_cli.methods.fantom.graph import artefacts
from fantom_cli.methods.fantom.graph.edges import Inferred, inferred
from fantom_cli.methods.fantom.graph.sharing import RegimeSearches
from fantom_cli.methods.fantom.model.readings import Readings, Sensor
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.segmentation.proposer import Proposer
from fantom_cli.methods.fantom.segmentation.revision import Revision
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stats.paths import leads
from fantom_cli.methods.fantom.workers import side_by_side
from fantom_cli.methods.regime_rows import MIN_ROWS, rows_by_regime, rows_of_regimes

_REVISIONS = 3  # each costs another search for the graphs; most series need one or none
_SETTLED = 0.98  # the share of rows that keep their regime, from which no round follows


class Round(NamedTuple):
    """What one round has fitted."""

    graphs: RegimeGraphs
    found: Inferred
    differences: Differences
    model: SwitchingModel
    mechanisms: Mechanisms
    recording: Recording
    log_density: np.ndarray  # (rows, regimes) under that model


class Rounds:
    """`labels` (rows,) are the latest regimes, and `rows` lists each one's usable rows."""

    def __init__(self, series: Series, task: Task, settings: EngineSettings) -> None:
        self.series, self.task, self.settings = series, task, settings
        self.rows = rows_by_regime(series.without_gaps(), task)
        self.usable, self.proposer = np.concatenate(self.rows), Proposer(series, task, settings)
        self.labels = self.proposer.labels
        if task.partition is None:
            self._adopt(self.labels)
        self.backgrounds: dict[int, artefacts.Background] = {}  # to take off the readings
        self.clean = artefacts.Cleaned(series, {}, {})
        self.probability: np.ndarray | None = None
        self.most = task.n_regimes or settings.max_regimes
        self.near: set[int] = set()  # counts of regimes that nearly won

    def run(self) -> Round:
        searches = self._first_search()
        if self.task.partition is not None:
            return self._fit(searches)
        # After the last revision, a round follows only one that dropped a regime, so they end.
        revisions_left = 0 if "revision" in self.settings.without else _REVISIONS
        while True:
            labels = self._revised(searches) if revisions_left > 0 else self.labels
            if not self._is_new(labels):
                fitted = self._fit(searches)
                labels = self._relabelled(fitted)
                keeps_all = len(np.unique(labels)) == len(self.rows)
                if keeps_all and (revisions_left <= 0 or not self._is_new(labels)):
                    self.labels = labels
                    return fitted
            self._adopt(pd.factorize(labels)[0])
            searches, revisions_left = self._search(), revisions_left - 1

    def _adopt(self, labels: np.ndarray) -> None:
        self.labels, self.rows = labels, rows_of_regimes(labels, self.usable, labels.max() + 1)

    def _search(self) -> RegimeSearches:
        self.clean = artefacts.cleaned(self.series, self.labels, self.backgrounds)
        searches = RegimeSearches(self.clean.series, self.rows, self.task, self.settings)
        searches.drifts = self.clean.drifts
        return searches.run()

    def _first_search(self) -> RegimeSearches:
        """It also decides whether the readings are better searched without their artefacts."""
        searches, as_read = self._search(), self.clean
        if "artefacts" not in self.settings.without:
            self.backgrounds = artefacts.suspected(searches, self.series, self.labels)
        if self.backgrounds and artefacts.is_better(cleaner := self._search(), searches):
            return cleaner
        self.clean, self.backgrounds = as_read, {}
        return searches

    def _revised(self, searches: RegimeSearches) -> np.ndarray:
        revision = Revision(searches, self.labels, self.proposer)
        labels = revision.run(self.most)
        self.near |= revision.near
        return labels

    def _relabelled(self, fitted: Round) -> np.ndarray:
        """The model's labels, unless they lose the profile's evidence.

        A regime that the model never chooses is dropped, if the others can be fitted.
        """
        chain, screen = fitted.model.chain, self.proposer.screen
        labels = chain.path(fitted.log_density, self.series.breaks)
        count = len(np.unique(labels))
        can_stand = count == len(self.rows) or self._is_new(labels)
        if not (can_stand and screen(labels).keeps_profile_of(screen(self.labels))):
            labels = self.labels
        elif count < len(self.rows):
            self.most = count  # or the next round would cut it out again
        self.probability = chain.probability(fitted.log_density, labels)
        return labels

    def _is_new(self, labels: np.ndarray) -> bool:
        """Whether these regimes can be fitted, and differ enough from the present ones."""
        overlap = pd.crosstab(labels[self.usable], self.labels[self.usable]).to_numpy()
        if self.task.n_regimes not in (None, len(overlap)) or overlap.sum(1).min() < MIN_ROWS:
            return False
        return len(overlap) != len(overlap.T) or overlap.max(1).sum() < _SETTLED * overlap.sum()

    def _fit(self, searches: RegimeSearches) -> Round:
        """The mechanisms on the graphs that the `searches` found, and the model that they make."""
        task, labels, found = self.task, self.labels, inferred(searches)
        graphs, regimes = (
            without_drivers_of_inputs(found.graphs, task.inputs),
            range(len(self.rows)),
        )
        differences = {
            (a, b): searches.differences(searches.rows[a], searches.rows[b])
            for a, b in compared_pairs(labels, regimes)
        }
        recording = self._recording(n_lags=graphs.kinds.shape[1])
        wanted = list(outlines(found, task.inputs))
        mechanisms = fit_mechanisms(wanted, graphs, differences, recording, task.monitor)
        long_memories = searches.long_memories()
        chain, profile = self.proposer.describe(labels, long_memories)
        model = SwitchingModel(
            list(self.series.names),
            recording.readings.sensors,
            [refit.mechanism for refit in mechanisms.refits],
            mechanisms.places,
            np.array(regimes),
            chain.with_stays(labels, len(regimes)),
            np.array(task.inputs, dtype=int),
            recording.calendar,
            profile,
        )
        task.monitor.progress("labelling the rows", 0, 1)
        likelihood = model.log_likelihood(recording.readings)
        # Where one step describes the rows badly, the mechanisms are too sure beside the profile.
        if profile is not None and (temperings := [t for _, t in leads(likelihood, labels)]):
            weight = float(np.median(temperings)) ** long_memories
            model = model._replace(chain=model.chain._replace(weight=weight))
        log_density = model.with_profile(likelihood, self.series)
        return Round(graphs, found, differences, model, mechanisms, recording, log_density)

    def _recording(self, n_lags: int) -> Recording:
        series, task = self.series, self.task
        sensors = list(side_by_side(Sensor.fit, list(series.values.T)))
        for variable, artefact in self.clean.artefacts.items():
            sensors[variable] = sensors[variable]._replace(artefact=artefact)
        allowed = task.knowledge.constraints(series.names, max(task.max_lag, n_lags - 1)).allowed
        readings = Readings.of(series, sensors)
        return Recording.of(readings, self.labels, task.inputs, allowed[:n_lags], task.device)
