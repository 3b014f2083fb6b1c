"""RFCI on waves (Colombo et al., 2012): FCI with local checks in place of Possible-D-Sep."""

from collections import deque
from collections.abc import Iterable
from functools import partial
from itertools import pairwise

from fantom_cli.methods.cim.fci import apply_pag_rules
from fantom_cli.methods.cim.fitting import wave_method
from fantom_cli.methods.cim.marks import Triple
from fantom_cli.methods.cim.search import BaselineSettings, Search


def run_rfci(search: Search, settings: BaselineSettings) -> None:
    search.find_skeleton()
    search.put_known_arrowheads(settings.wave_arrowheads)
    _put_checked_colliders(search, search.graph.unshielded_triples())
    apply_pag_rules(search, partial(_path_survives, search))


def _put_checked_colliders(search: Search, triples: Iterable[Triple]) -> None:
    """A triple counts only if both its edges survive the separator of its ends."""
    graph = search.graph
    queue, checked = deque(triples), []
    while queue:
        a, b, c = triple = queue.popleft()
        if not graph.is_unshielded(*triple):
            continue
        given = [v for v in search.separators[a, c] if v != b]
        for end in (a, c):
            if search.independent(end, b, given):
                queue.extend(_remove_if_separable(search, end, b, given) or ())
        checked.append(triple)
    search.put_colliders(triple for triple in checked if graph.is_unshielded(*triple))


def _remove_if_separable(search: Search, x: int, y: int, pool: list[int]) -> list[Triple] | None:
    """The triples that removing the edge unshields, or None if the edge stays."""
    given = search.smallest_separator(x, y, pool)
    if given is None:
        return None
    search.separate(x, y, given)
    return [(x, b, y) for b in search.graph.neighbours[x] if search.graph.at[b][y]]


def _path_survives(search: Search, path: list[int]) -> bool:
    """Whether every edge of a discriminating path survives the separator of its ends."""
    separator = search.separators[path[0], path[-1]]
    for x, y in pairwise(path):
        unshielded = _remove_if_separable(search, x, y, [v for v in separator if v not in (x, y)])
        if unshielded is not None:
            _put_checked_colliders(search, unshielded)
            return False
    return True


METHOD = wave_method(run_rfci, BaselineSettings, acyclic=True)
