"""Fitting the switching model: regimes and graphs improve each other, and all answers follow."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fantom_cli.core.graph import RegimeGraphs
from fantom_cli.core.method import Fit, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.brief_regimes import StandIns
from fantom_cli.methods.fantom.explain.backtest import backtest
from fantom_cli.methods.fantom.explain.boundaries import boundaries
from fantom_cli.methods.fantom.explain.changes import Compared, change_tables, compared_pairs
from fantom_cli.methods.fantom.explain.monitor import Watch
from fantom_cli.methods.fantom.explain.sensitivity import sensitivity
from fantom_cli.methods.fantom.explain.strengths import (
    with_inputs,
    with_strengths,
    without_drivers_of_inputs,
)
from fantom_cli.methods.fantom.fit.mechanisms import (
    Differences,
    Mechanisms,
    fit_mechanisms,
    outlines,
)
from fantom_cli.methods.fantom.fit.outline import Recording
from fantom_cli.methods.fantom.graph.artefacts import (
    Background,
    Cleaned,
    cleaned,
    is_better,
    suspected,
)
from fantom_cli.methods.fantom.graph.edges import MEANING, Inferred, inferred
from fantom_cli.methods.fantom.graph.findings import findings
from fantom_cli.methods.fantom.graph.sharing import RegimeSearches
from fantom_cli.methods.fantom.model.packing import pack
from fantom_cli.methods.fantom.model.readings import Readings, Sensor
from fantom_cli.methods.fantom.model.switching import SwitchingModel
from fantom_cli.methods.fantom.segmentation.proposer import Proposer
from fantom_cli.methods.fantom.segmentation.revision import Revision
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stability import with_stability
from fantom_cli.methods.fantom.stats.paths import leads
from fantom_cli.methods.fantom.workers import side_by_side
from fantom_cli.methods.regime_rows import MIN_ROWS, rows_by_regime, rows_of_regimes

_ANSWERING = "reading the answers"
_ROUNDS = 4  # each costs a search for the graphs; most series need one or two
_SETTLED = 0.98  # of the rows that keep their regime, from which the graphs are not fitted again


class _Fitted(NamedTuple):
    graphs: RegimeGraphs
    found: Inferred
    differences: Differences
    model: SwitchingModel
    mechanisms: Mechanisms
    recording: Recording
    density: np.ndarray  # (rows, regimes) its log, by that model


def fit_switching_model(series: Series, task: Task, settings: EngineSettings) -> Fit:
    given, stand_ins = task.partition, StandIns.of(series, task)
    rounds = _Rounds(series, stand_ins.task(task) if stand_ins else task, settings)
    graphs, found, differences, model, mechanisms, recording, density = rounds.run()
    readings = recording.readings
    graphs = with_strengths(with_inputs(graphs, mechanisms, recording), mechanisms, readings)
    task.monitor.progress(_ANSWERING, 0, 3)
    tested = backtest(mechanisms, recording, series)
    task.monitor.progress(_ANSWERING, 1, 3)
    if stand_ins:
        numbers = stand_ins.fitted.tolist()
        model = model._replace(regime_numbers=stand_ins.fitted)
        differences = {(numbers[a], numbers[b]): own for (a, b), own in differences.items()}
    labels = rounds.labels if given is None else given
    tables = rounds.proposer.tables(labels, rounds.near)
    if given is None:
        tables["boundaries"] = boundaries(density, labels, series)
    untrusted = [own.variable for own in tested.failures]
    compared = Compared(model, graphs, readings, labels, untrusted, task.device)
    tables |= change_tables(compared, series, differences) | tested.tables
    tables["background"], notes = findings(found, series, rounds.clean.artefacts)
    task.monitor.progress(_ANSWERING, 2, 3)
    watch = Watch.fit(model, recording, rounds.labels, settings.false_alarms)
    tables["sensitivity"] = sensitivity(watch, readings, rounds.labels)
    arrays = watch.arrays() | pack("failure", tested.failures)
    graphs = with_stability(graphs, rounds.clean.series, rounds.rows, rounds.task, settings)
    fit = Fit(graphs, MEANING, labels, rounds.probability, tables, model=arrays, notes=notes)
    return stand_ins.fit(fit) if stand_ins else fit


class _Rounds:
    """Hard EM, in which a round may also join or cut regimes. `labels` (rows,) are the latest."""

    def __init__(self, series: Series, task: Task, settings: EngineSettings) -> None:
        self.series, self.task, self.settings = series, task, settings
        self.rows = rows_by_regime(series.without_gaps(), task)
        self.usable, self.proposer = np.concatenate(self.rows), Proposer(series, task, settings)
        self.artefacts: dict[int, Background] = {}
        self.labels, self.clean = self.proposer.labels, Cleaned(series, {}, {})
        self.probability: np.ndarray | None = None
        self.most = task.n_regimes or settings.max_regimes
        self.near: set[int] = set()  # counts of regimes that nearly won
        if task.partition is None:
            self.rows = rows_of_regimes(self.labels, self.usable, self.labels.max() + 1)

    def run(self) -> _Fitted:
        is_given = self.task.partition is not None
        last = 0 if is_given or "revision" in self.settings.without else _ROUNDS - 1
        for done in range(last + 2):  # one more, if the last drops a regime
            search = self._search()
            if not done and "artefacts" not in self.settings.without:
                search = self._cleaner(search)
            labels = self._revised(search) if done < last else self.labels
            if not self._is_new(labels):
                fitted = self._fitted(search)
                if is_given:
                    break
                labels = self._relabelled(fitted, may_refit=done <= last)
                is_whole = len(np.unique(labels)) == len(self.rows)
                if is_whole and (done >= last or not self._is_new(labels)):
                    self.labels = labels
                    break
            labels = pd.factorize(labels)[0]
            self.rows = rows_of_regimes(labels, self.usable, labels.max() + 1)
            self.labels = labels
        return fitted

    def _search(self) -> RegimeSearches:
        self.clean = cleaned(self.series, self.labels, self.artefacts)
        search = RegimeSearches(self.clean.series, self.rows, self.task, self.settings)
        search.drifts = self.clean.drifts
        return search.run()

    def _cleaner(self, search: RegimeSearches) -> RegimeSearches:
        """The same search, or a better one on readings without their artefacts."""
        as_read, self.artefacts = self.clean, suspected(search, self.series, self.labels)
        if self.artefacts and is_better(other := self._search(), search):
            return other
        self.clean, self.artefacts = as_read, {}
        return search

    def _revised(self, search: RegimeSearches) -> np.ndarray:
        revision = Revision(search, self.labels, self.proposer)
        labels = revision.run(self.most)
        self.near |= revision.near
        return labels

    def _relabelled(self, fitted: _Fitted, may_refit: bool) -> np.ndarray:
        """The model's labels, unless they lose the profile's evidence.

        A regime that the model never chooses is dropped if another round can follow.
        """
        chain, screen = fitted.model.chain, self.proposer.screen
        labels = chain.path(fitted.density, self.series.breaks)
        count = len(np.unique(labels))
        can_stand = count == len(self.rows) or (may_refit and self._is_new(labels))
        if not (can_stand and screen(labels).keeps_profile_of(screen(self.labels))):
            labels = self.labels
        elif count < len(self.rows):
            self.most = count  # or the next round would cut it out again
        self.probability = chain.probability(fitted.density, labels)
        return labels

    def _is_new(self, labels: np.ndarray) -> bool:
        """Whether these regimes can be fitted, and differ enough from the present ones."""
        overlap = pd.crosstab(labels[self.usable], self.labels[self.usable]).to_numpy()
        if self.task.n_regimes not in (None, len(overlap)) or overlap.sum(1).min() < MIN_ROWS:
            return False
        return len(overlap) != len(overlap.T) or overlap.max(1).sum() < _SETTLED * overlap.sum()

    def _fitted(self, search: RegimeSearches) -> _Fitted:
        series, labels, found = self.series, self.labels, inferred(search)
        graphs = without_drivers_of_inputs(found.graphs, self.task.inputs)
        pairs = compared_pairs(labels, regimes := range(len(self.rows)))
        differences = {(a, b): search.differences(search.rows[a], search.rows[b]) for a, b in pairs}
        sensors = list(side_by_side(Sensor.fit, list(series.values.T)))
        for variable, artefact in self.clean.artefacts.items():
            sensors[variable] = sensors[variable]._replace(artefact=artefact)
        readings = Readings.of(series, sensors)
        task, n_lags = self.task, graphs.kinds.shape[1]
        allowed = task.knowledge.constraints(series.names, max(task.max_lag, n_lags - 1)).allowed
        recording = Recording.of(readings, labels, task.inputs, allowed[:n_lags], task.device)
        wanted = list(outlines(found, task.inputs))
        mechanisms = fit_mechanisms(wanted, graphs, differences, recording, task.monitor)
        chain, profile = self.proposer.describe(labels, long_memories := search.long_memories())
        model = SwitchingModel(
            list(series.names),
            sensors,
            [own.mechanism for own in mechanisms.refits],
            mechanisms.places,
            np.array(regimes),
            chain.with_stays(labels, len(regimes)),
            np.array(task.inputs, dtype=int),
            recording.calendar,
            profile,
        )
        task.monitor.progress("labelling the rows", 0, 1)
        likelihood = model.log_likelihood(readings)
        # Where one step describes the rows badly, the mechanisms are too sure beside the profile.
        if profile is not None and (weights := [own for _, own in leads(likelihood, labels)]):
            weight = float(np.median(weights)) ** long_memories
            model = model._replace(chain=model.chain._replace(weight=weight))
        density = model.with_profile(likelihood, series)
        return _Fitted(graphs, found, differences, model, mechanisms, recording, density)
