"""The graph stage, from a surveyed recording and a first guess to every regime's edges."""

from typing import NamedTuple

from fantom_cli.core.graph import RegimeGraphs, leads_to
from fantom_cli.core.method import Task
from fantom_cli.methods.fantom.fitting.fitter import Fitter
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.fitting.strength import Strength, strengths
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.recording.sketch import Sketch
from fantom_cli.methods.fantom.recording.survey import FEWEST_ROWS, Survey
from fantom_cli.methods.fantom.structure.confounding import SharedDriver
from fantom_cli.methods.fantom.structure.copies import less_doubles
from fantom_cli.methods.fantom.structure.directions import direction_odds
from fantom_cli.methods.fantom.structure.drivers import propose_drivers
from fantom_cli.methods.fantom.structure.edges import presence_odds, regime_graphs
from fantom_cli.methods.fantom.structure.leaks import Odds, less_leaks
from fantom_cli.methods.fantom.structure.ordering import propose_orders
from fantom_cli.methods.fantom.structure.precedence import reorient
from fantom_cli.methods.fantom.structure.rules import Rules, without_parents
from fantom_cli.methods.fantom.structure.search import MAX_PARENTS, ROUNDS, GraphSearch
from fantom_cli.methods.fantom.structure.sharing import Comparer, Group, Parents, local_parents
from fantom_cli.methods.fantom.workers import side_by_side

_REORIENTATIONS = 3  # the search that follows one may add further edges


class Refined(NamedTuple):
    graphs: RegimeGraphs
    odds: dict[Node, Odds]
    strengths: dict[Node, dict[Parent, Strength]]
    survey: Survey
    is_confounded: bool  # whether something unrecorded probably drives many variables


class Refinement:
    def __init__(self, survey: Survey, parents: Parents, rules: Rules, task: Task) -> None:
        """Climbs from the first guess in `parents`, far enough for the regimes to be judged."""
        self.survey, self.parents, self.task = survey, parents, task
        self.search = search = GraphSearch(rules, len(parents))
        self.comparer = Comparer(survey, search, parents, task)
        apart: list[Group] = [(regime,) for regime in range(len(parents))]
        # The first guess may hold false parents and lack true ones, so sharing is judged twice.
        for _ in range(2):
            _add_local_parents(search, survey, parents)
            shares = "sharing" not in survey.without
            groups = self.comparer.groups() if shares else [apart] * search.n_variables
            self._climb(_regroup(search, survey, groups, parents, task))

    def inherited(self, sources: list[list[int]]) -> Parents:
        """A first guess for other regimes, each of which draws on the `sources` among these."""
        return [
            [list(dict.fromkeys(p for k in own for p in self.parents[k][v])) for v in variables]
            for own in sources
            for variables in [self.comparer.variables]
        ]

    def finish(self, threshold: float) -> Refined:
        search, task, without = self.search, self.task, self.survey.without
        steps = ((propose_orders, {"order"}), (propose_drivers, {"hidden", "drivers"}))
        for propose, needs in steps:
            for proposal in () if needs & set(without) else propose(search):
                task.monitor.progress("trying other structures", 0, 1)
                if proposal.is_better(search):
                    search.nodes = [u for u in search.nodes if u not in proposal.old] + proposal.new
                    self._climb(proposal.new)
        is_confounded = self._driver().is_likely
        for _ in range(0 if "precedence" in without else _REORIENTATIONS):
            self._climb(reorient(search, is_confounded))
        if search.cut_short:
            task.monitor.warn(
                "A graph was still changing when its refinement reached the limit of work, as "
                "happens when nearly everything depends on everything. Trust its strong edges only."
            )
        sizes = dict(zip(search.nodes, side_by_side(strengths, search.nodes), strict=True))
        penalties = search.penalties()
        odds = {node: presence_odds(search, penalties, node, sizes[node]) for node in search.nodes}
        if "leaks" not in without:
            odds = less_leaks(odds)
        driver = self._driver()
        odds, max_lag = less_doubles(driver.discounted(odds), search.copies), task.max_lag
        if task.open_lag:
            required = (rule.lag or 0 for rule in task.knowledge.require)
            max_lag = max([_longest_delay(odds), *required])
        directions = direction_odds(search, odds, driver.is_likely)
        graphs = regime_graphs(search, odds, sizes, directions, max_lag, threshold)
        return Refined(graphs, odds, sizes, self.survey, driver.is_likely)

    def _driver(self) -> SharedDriver:
        return SharedDriver.of([] if "confounding" in self.survey.without else self.search.nodes)

    def _climb(self, new: list[Node]) -> None:
        """Search on from the `new` nodes, and bring `parents` up to date."""
        for done in self.search.climb(new) if new else ():
            self.task.monitor.progress("refining graphs", done, ROUNDS)
        for node in self.search.nodes:
            for regime in node.regimes:
                self.parents[regime][node.variable] = node.parents


def _add_local_parents(search: GraphSearch, survey: Survey, parents: Parents) -> None:
    for node in (node for node in search.nodes if len(node.regimes) > 1):
        delayed = [
            p for p in survey.candidates[node.variable] if search.rules.allows(p, node.variable)
        ]
        near = search.rules.candidates(node.variable, node.parents, search.rules.near_parents)
        listed = {*near, *delayed} - {*node.parents}
        values = sorted(parent for parent in listed if not parent.noise)
        for regime, parent in local_parents(node, values).items():
            parents[regime][node.variable] = [*node.parents, parent]


def _regroup(
    search: GraphSearch, survey: Survey, groups: list[list[Group]], parents: Parents, task: Task
) -> list[Node]:
    """Give the search a node for each variable and group, and return those that are new."""
    wanted = [(variable, group) for variable, own in enumerate(groups) for group in own]
    is_first = not search.nodes
    search.nodes = [node for node in search.nodes if (node.variable, node.regimes) in wanted]
    kept = {(node.variable, node.regimes) for node in search.nodes}
    samples = {node.regimes: node.fitter.sample for node in search.nodes}
    for _, group in wanted:
        samples.setdefault(group, Sample(survey.excerpt, survey.excerpt.rows_of(group), task.seed))
    missing = [
        (samples[group], variable, group)
        for variable, group in wanted
        if (variable, group) not in kept and len(samples[group].seen_rows(variable)) >= FEWEST_ROWS
    ]

    def prepared(place: tuple[Sample, int, Group]) -> tuple[Sketch, Fitter]:
        sketch = survey.sketch(*place[:2])
        return sketch, Fitter(*place[:2], sketch.background)

    new: list[Node] = []
    for (sample, variable, group), (sketch, fitter) in zip(
        missing, side_by_side(prepared, missing), strict=True
    ):
        task.monitor.progress("fitting mechanisms", len(new), len(missing))
        inherited = [parent for regime in group for parent in parents[regime][variable]]
        start = _start(search, sample, variable, group, [*inherited, *sketch.parents * is_first])
        start = without_parents(start, fitter.redundant(start))
        new.append(Node(fitter, start, "blocks" not in survey.without))
        search.nodes = [*search.nodes, new[-1]]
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


def _longest_delay(odds: dict[Node, Odds]) -> int:
    """Of the links between variables, and of a variable's own past where it is no long memory."""
    lags = [
        parent.lag
        for node, own in odds.items()
        for parent in node.parents
        if own[parent] > 0 and not parent.noise
        if parent.cause != node.variable or not node.fitter.background.memory
    ]
    return max([1, *lags])
