"""The graph stage, from a surveyed recording and a first guess to every regime's edges."""

from typing import NamedTuple

import numpy as np

from fantom_cli.core.graph import RegimeGraphs, leads_to
from fantom_cli.core.method import Task
from fantom_cli.methods.fantom.graphs.drivers import propose_drivers
from fantom_cli.methods.fantom.graphs.edges import presence_odds, regime_graphs
from fantom_cli.methods.fantom.graphs.leaks import Odds, less_leaks
from fantom_cli.methods.fantom.graphs.ordering import propose_orders
from fantom_cli.methods.fantom.graphs.precedence import reorient
from fantom_cli.methods.fantom.graphs.rules import Rules, without_parents
from fantom_cli.methods.fantom.graphs.search import MAX_PARENTS, ROUNDS, GraphSearch
from fantom_cli.methods.fantom.graphs.sharing import Comparer, Group, Parents, local_parents
from fantom_cli.methods.fantom.mechanisms.fitter import Fitter
from fantom_cli.methods.fantom.mechanisms.strength import Strength, strengths
from fantom_cli.methods.fantom.mechanisms.unit import Unit
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.recording.survey import FEWEST_ROWS, Survey

_REORIENTATIONS = 3  # the search that follows one may add further edges


class Refined(NamedTuple):
    graphs: RegimeGraphs
    odds: dict[Unit, Odds]
    strengths: dict[Unit, dict[Parent, Strength]]
    comparer: Comparer
    parents: Parents


def refine_graphs(
    survey: Survey, guess: np.ndarray, rules: Rules, task: Task, threshold: float
) -> Refined:
    """`guess` (regimes, lags, cause, effect) holds the edges that the search starts from."""
    n_regimes, n_variables = len(guess), survey.excerpt.n_variables
    parents: Parents = [
        [
            [Parent(c, lag) for lag, c in np.argwhere(own).tolist()]
            for own in graph.transpose(2, 0, 1)
        ]
        for graph in guess
    ]
    search = GraphSearch(rules, n_regimes)
    comparer = Comparer(survey, n_regimes, task, search.workers)
    # The first guess may hold false parents and lack true ones, so sharing is judged twice.
    for _ in range(2):
        _add_local_parents(search, survey, parents)
        apart: list[list[Group]] = [[(regime,) for regime in range(n_regimes)]] * n_variables
        groups = apart if "sharing" in survey.without else comparer.groups(parents)
        new = _regroup(search, survey, groups, parents, task)
        _climb(search, new, parents, task)
    for propose, needs in ((propose_orders, {"order"}), (propose_drivers, {"hidden", "drivers"})):
        for proposal in () if needs & set(survey.without) else propose(search):
            task.monitor.progress("trying other structures", 0, 1)
            if proposal.is_better(search):
                search.units = [u for u in search.units if u not in proposal.old] + proposal.new
                _climb(search, proposal.new, parents, task)
    for _ in range(0 if "precedence" in survey.without else _REORIENTATIONS):
        _climb(search, reorient(search), parents, task)
    if search.cut_short:
        task.monitor.warn(
            "A graph was still changing when its refinement reached the limit of work, as "
            "happens when nearly everything depends on everything. Trust its strong edges only."
        )
    sizes = {unit: strengths(unit) for unit in search.units}
    prices = search.prices()
    odds = {unit: presence_odds(search, prices, unit, sizes[unit]) for unit in search.units}
    if "leaks" not in survey.without:
        odds = less_leaks(odds)
    max_lag = task.max_lag
    if task.open_lag:
        max_lag = max([_longest_delay(odds), *(rule.lag or 0 for rule in task.knowledge.require)])
    graphs = regime_graphs(search, odds, sizes, max_lag, threshold)
    return Refined(graphs, odds, sizes, comparer, parents)


def _climb(search: GraphSearch, new: list[Unit], parents: Parents, task: Task) -> None:
    """Search on from the `new` units, and bring `parents` up to date."""
    for done in search.climb(new) if new else ():
        task.monitor.progress("refining graphs", done, ROUNDS)
    for unit in search.units:
        for regime in unit.regimes:
            parents[regime][unit.variable] = unit.parents


def _add_local_parents(search: GraphSearch, survey: Survey, parents: Parents) -> None:
    for unit in search.units:
        delayed = [
            p for p in survey.candidates[unit.variable] if search.rules.allows(p, unit.variable)
        ]
        listed = {*search.rules.candidates(unit.variable, unit.parents), *delayed} - {*unit.parents}
        values = sorted(parent for parent in listed if not parent.noise)
        for regime, parent in local_parents(unit, values).items():
            parents[regime][unit.variable] = [*unit.parents, parent]


def _regroup(
    search: GraphSearch, survey: Survey, groups: list[list[Group]], parents: Parents, task: Task
) -> list[Unit]:
    """Give the search a unit for each variable and group, and return those that are new."""
    wanted = [(variable, group) for variable, own in enumerate(groups) for group in own]
    is_first = not search.units
    search.units = [unit for unit in search.units if (unit.variable, unit.regimes) in wanted]
    kept = {(unit.variable, unit.regimes) for unit in search.units}
    samples = {unit.regimes: unit.fitter.sample for unit in search.units}
    new: list[Unit] = []
    for variable, group in wanted:
        task.monitor.progress("fitting mechanisms", len(new), len(wanted))
        rows = survey.excerpt.rows_of(group)
        sample = samples.setdefault(group, Sample(survey.excerpt, rows, task.seed))
        if (variable, group) in kept or len(sample.seen_rows(variable)) < FEWEST_ROWS:
            continue
        sketch = survey.sketch(sample, variable)
        inherited = [parent for regime in group for parent in parents[regime][variable]]
        start = _start(search, sample, variable, group, [*inherited, *sketch.parents * is_first])
        fitter = Fitter(sample, variable, sketch.background)
        new.append(Unit(fitter, start, "blocks" not in survey.without))
        search.units.append(new[-1])
    return new


def _start(
    search: GraphSearch, sample: Sample, variable: int, group: Group, offered: list[Parent]
) -> tuple[Parent, ...]:
    """Those of the `offered` parents that the rules allow and that close no cycle."""
    rules, present = search.rules, search.present(group)
    present |= rules.constraints.required[0]
    kept: list[Parent] = []
    for parent in sorted(dict.fromkeys(offered), key=lambda p: not rules.needs(p.cause, variable)):
        is_live = not (sample.flat[parent.cause] or sample.flat[variable])
        is_open = is_live and len(kept) < MAX_PARENTS
        if not parent.lag:
            is_open &= not leads_to(present, variable, parent.cause)
            is_open &= parent._replace(noise=not parent.noise) not in kept
        if rules.allows(parent, variable) and (is_open or rules.needs(parent.cause, variable)):
            kept.append(parent)
    return without_parents(kept, ())


def _longest_delay(odds: dict[Unit, Odds]) -> int:
    """Of the links between variables, and of a variable's own past where it is no long memory."""
    lags = [
        parent.lag
        for unit, own in odds.items()
        for parent in unit.parents
        if own[parent] > 0 and not parent.noise
        if parent.cause != unit.variable or not unit.fitter.background.memory
    ]
    return max([1, *lags])
