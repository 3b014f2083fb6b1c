"""Whose mechanism differs between two sets of rows, and which regimes therefore share one."""

from collections.abc import Sequence

import numpy as np

from fantom_cli.core.method import Task
from fantom_cli.methods.fantom.fitting.evidence import cost
from fantom_cli.methods.fantom.fitting.fitter import FLEXIBLE, LINEAR, Estimate, Fitter
from fantom_cli.methods.fantom.fitting.homogeneity import CLEAR, Difference, Linearised
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.fitting.screening import promises
from fantom_cli.methods.fantom.recording.excerpt import Parent, thinned
from fantom_cli.methods.fantom.recording.sample import Sample
from fantom_cli.methods.fantom.recording.survey import FEWEST_ROWS, Survey
from fantom_cli.methods.fantom.structure.search import MAX_PARENTS, GraphSearch
from fantom_cli.methods.fantom.workers import side_by_side

_ROWS = 1200  # of each regime, in a fit that serves only to compare them
_POLL = 6  # variables: if half of all have changed, the whole poll has once in 64 times

Group = tuple[int, ...]  # regimes
Parents = list[list[Sequence[Parent]]]  # [regime][variable]


class Comparer:
    """It follows the `search` and its `parents` as they change."""

    def __init__(self, survey: Survey, search: GraphSearch, parents: Parents, task: Task) -> None:
        self.survey, self.search, self.parents, self.task = survey, search, parents, task
        self.rows = [survey.excerpt.rows_of([regime]) for regime in range(len(parents))]
        self.variables = range(survey.excerpt.n_variables)
        rows = np.concatenate([thinned(own, _ROWS) for own in self.rows])
        self._pooled = Sample(survey.excerpt, np.sort(rows), task.seed)
        self.drifts: dict[int, np.ndarray] = {}  # (rows,) that were taken off the readings
        self._joint: dict[int, tuple[Fitter, Estimate]] = {}

    def linearised(
        self, variable: int, rows: np.ndarray, inputs: Sequence[int] = ()
    ) -> Linearised | None:
        """One mechanism for all these rows, with the parents that it has in any of them.

        The `inputs` may explain it too, though they have no edge to it.
        """
        regimes = np.unique(self.survey.excerpt.regime[rows]).tolist()
        if self._pooled.flat[variable] or len(self._pooled.seen_rows(variable)) < FEWEST_ROWS:
            return None
        fixed = [Parent(cause, lag) for cause in inputs for lag in (0, 1)]
        nodes = self.search.nodes_of(variable, regimes)
        if len(nodes) == 1 and set(regimes) <= set(nodes[0].regimes):
            if nodes[0].fitter.sample.flat[variable]:
                return None
            fit, further = (nodes[0].fitter, nodes[0].current), self._union(variable, regimes)
        else:
            fit, further = self._joint_fit(variable), []
        return Linearised(*fit, further, fixed, self.drifts.get(variable))

    def differences(
        self, before: np.ndarray, after: np.ndarray, variables: Sequence[int] | None = None
    ) -> dict[int, list[Difference]]:
        def compared(variable: int) -> list[Difference]:
            joint = self.linearised(variable, np.concatenate([before, after]))
            found = joint.differences(before, after) if joint else []
            if {own.kind for own in found if own.evidence > CLEAR} - {"noise"} == {"level"}:
                # Past a gross step its own past tells the regime, and a network hides a new gain.
                fitter, best = self._joint_fit(variable)
                straight = fitter, fitter.fresh(list(best.parents), LINEAR)
                plain = Linearised(*straight, [], [], self.drifts.get(variable))
                found += [own for own in plain.differences(before, after) if own.kind == "link"]
            return found

        asked = self.variables if variables is None else variables
        found = side_by_side(compared, asked, self.task.monitor, "comparing mechanisms")
        return dict(zip(asked, found, strict=True))

    def groups(self) -> list[list[Group]]:
        """For each variable, the regimes that share its links. The longest stands for a group."""
        order = sorted(range(len(self.rows)), key=lambda regime: -len(self.rows[regime]))
        groups: list[dict[int, Group]] = [{} for _ in self.variables]
        for place, regime in enumerate(order):
            waiting = set(self.variables)
            for leader in order[:place]:
                asked = [variable for variable in sorted(waiting) if leader in groups[variable]]
                for variable in self._alike(asked, self.rows[leader], self.rows[regime]):
                    groups[variable][leader] += (regime,)
                    waiting.remove(variable)
            for variable in waiting:
                groups[variable][regime] = (regime,)
        return [[tuple(sorted(group)) for group in own.values()] for own in groups]

    def _alike(self, variables: list[int], one: np.ndarray, other: np.ndarray) -> list[int]:
        """Where most variables' links have clearly changed, the rest probably have too."""
        alike: list[int] = []
        shuffled = np.random.default_rng(0).permutation(variables).tolist()
        for asked in (shuffled[:_POLL], shuffled[_POLL:]):
            for variable, found in self.differences(one, other, asked).items():
                alike += [variable] * all(own.kind in ("level", "noise") for own in found)
            if not alike:
                break
        return alike if 2 * (len(variables) - len(alike)) <= len(self.variables) else []

    def _union(self, variable: int, regimes: Sequence[int]) -> list[Parent]:
        return sorted({p for regime in regimes for p in self.parents[regime][variable]})[
            :MAX_PARENTS
        ]

    def _joint_fit(self, variable: int) -> tuple[Fitter, Estimate]:
        parents = self._union(variable, range(len(self.rows)))
        if variable not in self._joint:
            sketch = self.survey.sketch(self._pooled, variable)
            fitter = Fitter(self._pooled, variable, sketch.background)
        elif list((known := self._joint[variable])[1].parents) == parents:
            return known
        else:
            fitter = known[0]
        forms = [form for form in (LINEAR, FLEXIBLE) if form in fitter.affordable(len(parents))]
        best = min((fitter.fresh(parents, form) for form in forms), key=cost)
        self._joint[variable] = fitter, best
        return fitter, best


def local_parents(node: Node, candidates: Sequence[Parent]) -> dict[int, Parent]:
    """By regime, the candidate that clearly acts in it alone.

    A link that flips its sign cancels over the regimes of a shared mechanism, where the search
    would never try it.
    """
    fitter, found = node.fitter, {}
    listed = [parent for parent in candidates if not fitter.sample.flat[parent.cause]]
    if len(node.regimes) < 2 or not listed or fitter.sample.flat[node.variable]:
        return {}
    columns = fitter.sample.columns(listed, fitter.rows).astype(np.float32)
    for regime in node.regimes:
        inside = fitter.sample.excerpt.regime[fitter.rows] == regime
        _, straight = promises(fitter, node.current, columns * inside)
        if straight.max() > CLEAR:
            found[regime] = listed[straight.argmax()]
    return found
