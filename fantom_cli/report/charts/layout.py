"""Places a graph in layers, causes above effects (Sugiyama, Tagawa and Toda, 1981)."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

from fantom_cli.report.style import shorten

HALF_HEIGHT = 0.24  # of a variable, in layers; its width is 1
_LAYER_SIZE = 5  # variables
_PASSING_WIDTH = 0.25  # of an arrow that crosses a layer
_PORTS_WIDTH = 0.5  # over which the arrows' ends are spread
_LETTERS = 13  # on a line of a variable's name
_SWEEPS, _STEPS = 8, 9


class Layout(NamedTuple):
    """x runs from 0 to `width`, and y down from layer 0 to `depth` - 1."""

    places: dict[str, tuple[float, int]]
    routes: list[np.ndarray]  # (points, 2) for each pair, from its first variable to its second
    width: float
    depth: int

    def label_spots(self, wanted: Sequence[bool]) -> list[np.ndarray]:
        """A point (2,) on each route, near its middle and clear of the earlier `wanted` labels."""
        spots, taken = [], np.full((1, 2), np.inf)
        for route, is_wanted in zip(self.routes, wanted, strict=True):
            free = route.reshape(-1, _STEPS, 2)[:, 3:-3].reshape(-1, 2)  # clear of the heads
            room = np.abs((free[:, None] - taken) / (0.5, 0.17)).max(2).min(1).clip(max=1)
            off_centre = np.abs(np.linspace(-1, 1, len(free)))
            spots.append(free[np.argmax(room - off_centre / 100)])
            taken = np.vstack([taken, spots[-1]]) if is_wanted else taken
        return spots


def name_lines(name: str) -> list[str]:
    """A name on one or two lines that fit its box."""
    short = shorten(name, 2 * _LETTERS)
    lines = textwrap.wrap(short, _LETTERS) or [short]
    return lines if len(lines) <= 2 else [short[:_LETTERS], short[_LETTERS:]]


def lay_out(names: Sequence[str], pairs: Sequence[tuple[str, str]]) -> Layout:
    """Where `pairs` form a loop, the last of them points up. None joins a variable to itself."""
    layer_of: dict[Hashable, int] = dict(_layers(names, pairs).items())
    chains: list[list[Hashable]] = []
    for number, pair in enumerate(pairs):
        upper, lower = sorted(pair, key=layer_of.__getitem__)
        passing = [(number, layer) for layer in range(layer_of[upper] + 1, layer_of[lower])]
        layer_of |= {point: point[1] for point in passing}
        chains.append([upper, *passing, lower])
    x = _across(layer_of, nx.Graph(step for chain in chains for step in pairwise(chain)))
    ports, routes = _ports(chains, x), []
    for number, (pair, chain) in enumerate(zip(pairs, chains, strict=True)):
        across = [ports[number, 0], *(x[point] for point in chain[1:-1]), ports[number, -1]]
        route = _curve(np.array(across), layer_of[chain[0]])
        routes.append(route if chain[0] == pair[0] else route[::-1])
    places = {name: (x[name], layer_of[name]) for name in names}
    return Layout(places, routes, max(x.values()) + 0.5, max(layer_of.values()) + 1)


def _layers(names: Sequence[str], pairs: Sequence[tuple[str, str]]) -> dict[str, int]:
    """Puts each variable below its causes, in the first layer with room, and lone ones last."""
    graph = nx.DiGraph()
    graph.add_nodes_from(names)
    for cause, effect in pairs:
        graph.add_edge(*((effect, cause) if nx.has_path(graph, effect, cause) else (cause, effect)))
    layers: dict[str, int] = {}
    sizes: Counter[int] = Counter()
    alone = list(nx.isolates(graph))
    for name in (name for name in nx.topological_sort(graph) if name not in alone):
        layer = max((layers[cause] + 1 for cause in graph.pred[name]), default=0)
        layers[name] = next(at for at in range(layer, len(names)) if sizes[at] < _LAYER_SIZE)
        sizes[layers[name]] += 1
    size = max([3, *sizes.values()])
    return layers | {name: len(sizes) + at // size for at, name in enumerate(alone)}


def _across(layer_of: dict[Hashable, int], steps: nx.Graph) -> dict[Hashable, float]:
    """Each point moves to the mean of its neighbours, as far as the others in its layer allow."""
    layers, x = defaultdict(list), dict.fromkeys(layer_of, 0.0)
    for point, layer in layer_of.items():
        layers[layer].append(point)
    for sweep in range(_SWEEPS):
        for _, points in sorted(layers.items(), reverse=bool(sweep % 2)):
            wanted = {p: sum(x[q] for q in steps[p]) / len(steps[p]) for p in points if p in steps}
            points.sort(key=lambda point: wanted.get(point, 0.0))
            widths = np.array([1 if isinstance(point, str) else _PASSING_WIDTH for point in points])
            packed = widths.cumsum() - widths / 2
            shifts = isotonic_regression([wanted.get(point, 0.0) for point in points] - packed).x
            x.update(zip(points, (packed + shifts).tolist(), strict=True))
    left = min(x.values()) - 0.5
    return {point: place - left for point, place in x.items()}


def _ports(chains: list[list[Hashable]], x: dict[Hashable, float]) -> dict[tuple[int, int], float]:
    """The x at which each end of each chain meets its box, in an order that avoids crossings."""
    sides, ports = defaultdict(list), {}
    for number, chain in enumerate(chains):
        for end, beside in ((0, 1), (-1, -2)):
            sides[chain[end], end].append((x[chain[beside]], number))
    for (name, end), arrows in sides.items():
        for place, (_, number) in enumerate(sorted(arrows)):
            ports[number, end] = x[name] + _PORTS_WIDTH * ((place + 0.5) / len(arrows) - 0.5)
    return ports


def _curve(across: np.ndarray, top: int) -> np.ndarray:
    """(points, 2) upright within each layer, and an S between two."""
    t = np.linspace(0, 1, _STEPS)
    x = across[:-1, None] + np.diff(across)[:, None] * (t + t**2 * (3 - 2 * t)) / 2
    y = top + np.arange(len(across) - 1)[:, None] + HALF_HEIGHT + t * (1 - 2 * HALF_HEIGHT)
    return np.column_stack([x.ravel(), y.ravel()])
