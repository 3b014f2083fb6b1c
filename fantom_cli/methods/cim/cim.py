"""Causal inference over mixtures (Strobl).

A mixture of DAGs can show a collider where there is none, so arrowheads come only from the waves
and from prior knowledge. The tests add tails.
"""

from dataclasses import dataclass

from fantom_cli.methods.cim.fitting import wave_method
from fantom_cli.methods.cim.marks import ARROW, TAIL
from fantom_cli.methods.cim.search import Search, SearchSettings, extensions


@dataclass(frozen=True)
class CimSettings(SearchSettings):
    reference_compatible: bool = False  # leave out the tails that the author's code skips


def run_cim(search: Search, settings: CimSettings) -> None:
    graph = search.graph
    search.find_skeleton()
    search.put_known_arrowheads()
    for a, b, c in graph.arrows_into_circles():
        # In a minimal separator, b is an ancestor of a, c or the selection; a is ruled out.
        searched = not settings.reference_compatible or ARROW in graph.at[c]
        if b in search.separators[a, c] or (searched and _has_separator_with(search, a, b, c)):
            graph.put(TAIL, at=b, facing=c)
    graph.put_transitive_tails()


def _has_separator_with(search: Search, a: int, b: int, c: int) -> bool:
    """Whether a set as small as the known separator of a and c holds b and separates them too."""
    known = search.separators[a, c]
    if not known:
        return False
    pool = [v for v in search.in_window(a, c, search.graph.neighbours[a]) if v != b]
    return search.first_separator(a, c, extensions((b,), pool, len(known) - 1)) is not None


METHOD = wave_method(run_cim, CimSettings)
