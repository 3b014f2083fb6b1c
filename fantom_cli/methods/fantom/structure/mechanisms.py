"""From the nodes that the search ended on to the mechanisms of the switching model."""

from collections.abc import Collection, Mapping
from functools import cache

import numpy as np

from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom.fitting.homogeneity import CLEAR, Difference, Kind
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.fitting.scoring import evaluate
from fantom_cli.methods.fantom.fitting.strength import location_covariance
from fantom_cli.methods.fantom.model.departures import Departures
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.network import Network
from fantom_cli.methods.fantom.model.readings import Readings, Sensor
from fantom_cli.methods.fantom.recording.excerpt import Parent, thinned
from fantom_cli.methods.fantom.stats.dependence import FEWEST_BLOCKS, block_sums
from fantom_cli.methods.fantom.stats.regression import least_squares
from fantom_cli.methods.fantom.structure.refinement import Refined
from fantom_cli.methods.fantom.workers import side_by_side

Differences = Mapping[tuple[int, int], dict[int, list[Difference]]]  # by regimes and variable

DRAWS = 40  # of each mechanism's errors: an interval's width is then known to about a tenth
_GROSS = {"level": 3.0, "noise": 1.5}  # usual deviations
MOST_ROWS = 20_000  # that a mechanism's level and noise are fitted to


def fit_mechanisms(
    refined: Refined,
    differences: Differences,
    readings: Readings,
    sensors: list[Sensor],
    labels: np.ndarray,
    monitor: Monitor,
) -> tuple[list[Mechanism], np.ndarray]:
    """The distinct mechanisms, and (regimes, variables) the place of each one's, or -1.

    A gross change, which need not be a sharp step, is added to the `differences`.
    """
    mechanisms: list[Mechanism] = []
    places, sharing = np.full((len(refined.graphs.kinds), len(sensors)), -1), []

    predictor = cache(Node.for_prediction)

    @cache
    def fit(node: Node, *group: int) -> tuple[Mechanism | None, np.ndarray]:
        mechanism = _mechanism(predictor(node), list(group), refined.listed(node))
        rows = np.flatnonzero(np.isin(labels, group))
        rows = rows[mechanism.has_past(readings, rows)]
        if len(rows := thinned(rows, MOST_ROWS)) < FEWEST_BLOCKS:
            return None, rows
        return mechanism.fit(readings, rows, sensors[node.variable].resolution), rows

    def of_variable(variable: int) -> list[tuple[list[int], Node, Mechanism, np.ndarray]]:
        sensor = sensors[variable]
        nodes = {
            k: node for node in refined.odds if node.variable == variable for k in node.regimes
        }
        for (against, regime), found in differences.items():
            if against in nodes and (old := fit(nodes[against], against)[0]):
                sides = labels == against, labels == regime
                departures = Departures.of(old, readings, *sides, sensor.resolution)
                gross = _gross(departures, old, readings.values[variable])
                # Under another link or level, the old mechanism's residuals grow too.
                is_explained = any(own.evidence > CLEAR for own in found[variable])
                found[variable] += [own for own in gross if own.kind == "level" or not is_explained]
        groups = ((group, nodes[group[0]]) for group in _alike(refined, nodes, differences))
        fits = ((group, node, *fit(node, *group)) for group, node in groups)
        return [(group, node, own, rows) for group, node, own, rows in fits if own]

    for found in side_by_side(of_variable, range(len(sensors)), monitor, "storing mechanisms"):
        for group, node, mechanism, rows in found:
            places[group, node.variable] = len(mechanisms)
            mechanisms.append(mechanism)
            shared = [p.cause for p in refined.listed(node) if p.noise and not p.lag]
            sharing.append((shared, group[0], rows))

    def scores(mechanism: Mechanism, rows: np.ndarray) -> np.ndarray:
        expected, scale = mechanism.moments(mechanism.terms(readings, rows))
        return np.tanh((readings.values[mechanism.variable, rows] - expected) / scale / 2)

    for place, (partners, regime, rows) in enumerate(sharing):
        if partners := [own for own in partners if places[regime, own] >= 0]:
            noises = [scores(mechanisms[at], rows) for at in (place, *places[regime, partners])]
            centred = np.array([(own - own.mean()) / (own.std() or 1) for own in noises])
            loadings = least_squares(centred[1:], centred[0])
            mechanisms[place] = mechanisms[place]._replace(
                partners=np.array(partners), loadings=loadings
            )
    return mechanisms, places


def _gross(departures: Departures, mechanism: Mechanism, values: np.ndarray) -> list[Difference]:
    """On a curve, it must outweigh what was only guessed where the causes left their range."""
    prediction, rows, found = departures.prediction, departures.after, []
    jolts = np.abs(np.diff(prediction.standardised, prepend=0))
    signs: dict[Kind, np.ndarray] = {"level": departures.values, "noise": jolts}
    for kind, series in signs.items() if departures.can_be_judged else ():
        size, nats = departures.shift(series)
        if kind == "level":  # it must show in the `values` too: an integrator's departures walk
            size = min(size, np.sqrt(size * departures.shift(values)[0]))
        guess = prediction.guess[rows].mean() * bool(mechanism.location.outer.size)
        if size > _GROSS[kind] and np.abs(prediction.residual[rows]).mean() > guess:
            found.append(Difference(kind, None, size * len(rows) / 2, nats, nats))
    return found


def _alike(refined: Refined, nodes: dict[int, Node], differences: Differences) -> list[list[int]]:
    """The regimes of one variable's `nodes`, in groups with the same edges and no clear change."""
    groups: list[list[int]] = []
    for regime, node in sorted(nodes.items()):
        for group in groups:
            found = [
                own[node.variable]
                for pair, own in differences.items()
                if regime in pair and {*pair} & {*group}
            ]
            is_clear = any(each.evidence > CLEAR for own in found for each in own)
            if (
                found
                and not is_clear
                and {*refined.listed(node)} == {*refined.listed(nodes[group[0]])}
            ):
                group.append(regime)
                break
        else:
            groups.append([regime])
    return groups


def _mechanism(node: Node, regimes: list[int], listed: Collection[Parent]) -> Mechanism:
    """With the `listed` parents alone. The others, the trend and the bursts stay at their means."""
    fitter, (location, scale) = node.fitter, node.current.networks
    sample, background = fitter.sample, fitter.background
    problem = fitter.problem(node.parents)
    inside = np.isin(sample.excerpt.regime[fitter.rows], regimes)
    inside |= not inside.any()
    memory = [Parent(node.variable, lag + 1) for lag in range(background.memory)]
    kept = [parent for parent in node.parents if parent in listed and not parent.noise]
    terms = list(dict.fromkeys([*kept, *memory]))
    # (old inputs, new inputs): each old one is a new one, or else a constant.
    inputs = np.zeros((1 + len(node.parents), 1 + len(terms)))
    inputs[:, 0] = problem.inputs[:, inside].mean(1)
    for parent in kept:
        inputs[1 + node.parents.index(parent)] = np.eye(1 + len(terms))[1 + terms.index(parent)]
    level, spread = (
        np.outer(own[:, inside].mean(1), np.eye(1 + len(terms))[0]) for own in problem.backgrounds
    )
    level[: len(memory)] = np.eye(1 + len(terms))[[1 + terms.index(lag) for lag in memory]]

    def rebased(network: Network, others: np.ndarray) -> Network:
        linear = network.linear @ inputs[: len(network.linear)] + network.background @ others
        return Network(network.inner @ inputs, network.outer, linear, np.empty(0))

    errors = []
    for draw in _errors(node):
        error = rebased(location.with_weights(draw[:-1]), level)
        error.linear[0] += draw[-1]
        errors.append(error.flat)
    own = Parent(node.variable, 0)
    moves = float(not sample.flat[node.variable])
    location = rebased(location, level)
    return Mechanism(
        node.variable,
        float(sample.scaling(node.variable).mean),
        sample.unit(own),
        np.array([term.cause for term in terms], dtype=int),
        np.array([term.lag for term in terms], dtype=int),
        np.array([sample.scaling(term.cause).mean for term in terms]),
        np.array([sample.unit(term) for term in terms]),
        location.with_weights(moves * location.flat),
        rebased(scale, spread),
        moves * np.array(errors, dtype=np.float32),
        np.array(background.cycles, dtype=float),
        len(fitter.rows) / background.trend if background.trend else 0.0,
    )


def _errors(node: Node) -> np.ndarray:
    """(draws, weights + 1) of the location and the noise's mean, widened as blocks of time ask."""
    problem = node.fitter.problem(node.parents)
    point = evaluate(node.current.networks, problem)
    quadratic, pulls = location_covariance(point, problem)
    covariance, blocks = quadratic.solve(np.eye(len(pulls))), block_sums(pulls)
    excess = np.sum(blocks * (covariance @ blocks)) / np.sum(covariance * quadratic.information)
    sizes, directions = np.linalg.eigh((covariance + covariance.T) / 2)
    rng = np.random.default_rng([node.fitter.sample.seed, node.variable, *node.regimes])
    draws = rng.standard_normal((DRAWS, len(sizes))) * np.sqrt(sizes.clip(0)) @ directions.T
    draws[:, -1] *= np.exp(point.log_scale).mean()
    return np.sqrt(np.fmax(1, excess)) * draws
