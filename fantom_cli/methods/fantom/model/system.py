"""Mechanisms run forward together, in many chains at once."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor

from fantom_cli.methods.fantom.model.basis import Bases, padded
from fantom_cli.methods.fantom.model.calendar import calendar_signal
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.noise import censoring_shifts
from fantom_cli.methods.fantom.model.readings import Readings, Sensor
from fantom_cli.methods.fantom.stats.dependence import carried_over_gaps, restarted_mean
from fantom_cli.methods.fantom.stats.paths import segment_edges

RUNAWAY = 1e6  # deviations, at which a path is clipped
_SPANS_REMEMBERED = 3  # a running mean keeps a twentieth of a value after this many spans
_ROOMS = np.linspace(0, 5, 2000)  # tabulated distances from a bound, in the scale of the noise


def related(mechanisms: Iterable[Mechanism], variables: Iterable[int], upstream: bool) -> set[int]:
    """The variables with their ancestors, or else with their descendants, at any lag."""
    graph = nx.DiGraph((cause, m.variable) for m in mechanisms for cause in m.causes)
    graph.add_nodes_from(variables := set(variables))
    layers = nx.bfs_layers(graph.reverse(copy=False) if upstream else graph, list(variables))
    return {variable for layer in layers for variable in layer}


def within_a_row(mechanisms: Iterable[Mechanism]) -> nx.DiGraph:
    """The graph of the links at lag 0. A link that would close a cycle is left out.

    Only the mechanisms of several regimes together can hold such a link.
    """
    graph = nx.DiGraph()
    for mechanism in mechanisms:
        graph.add_node(effect := mechanism.variable)
        for cause, lag in mechanism.links:
            if not lag and not (cause in graph and nx.has_path(graph, effect, cause)):
                graph.add_edge(cause, effect)
    return graph


class Layout:
    """The signals that a run keeps, each a source and the span of its running mean.

    A state (reach, signals, chains) holds their last rows. The source `n_variables + v` is the
    residual of variable v.
    """

    def __init__(self, mechanisms: Collection[Mechanism], sensors: Sequence[Sensor]) -> None:
        self.sensors, self.n_variables = [sensor.beneath() for sensor in sensors], len(sensors)
        terms = [term for m in mechanisms for term in (*m.basis.terms, *self.memory_terms(m))]
        signals = {(source, span) for source, _, span in terms}
        signals |= {(source, 1.0) for source, _ in signals}
        signals |= {(m.variable + shift, 1.0) for m in mechanisms for shift in (0, len(sensors))}
        self.signals = sorted(signals, key=lambda signal: (signal[1] > 1, signal))
        self.places = {signal: place for place, signal in enumerate(self.signals)}
        self.reach = max([1, *(lag for _, lag, _ in terms)])
        self.calendar = [source for source, _ in self.signals if source < 0]
        self.variables = {source for source, _ in self.signals if 0 <= source < len(sensors)}

    def memory_terms(self, mechanism: Mechanism) -> list[tuple[int, int, float]]:
        """The source, lag and span of each term of its residual's memory."""
        source, memory = self.n_variables + mechanism.variable, mechanism.memory
        return [(source, lag, span) for lag, span in zip(memory.lags, memory.spans, strict=True)]

    def before(
        self,
        readings: Readings,
        rows: np.ndarray,
        remembering: Iterable[Mechanism] = (),
        counts: np.ndarray | None = None,
    ) -> np.ndarray:
        """The state before each of `rows` (chains,), which may be one past the last row.

        Residuals start at 0, except those of the `remembering` in the mask `counts` (all rows,).
        """
        first = readings.start[rows.clip(max=len(readings.start) - 1)]
        past = np.maximum(rows - np.arange(self.reach, 0, -1)[:, None], first)
        state = np.zeros((self.reach, len(self.signals), len(rows)))
        for place, (source, span) in enumerate(self.signals):
            if source < self.n_variables:
                state[:, place] = readings.signal(source, span)[past]
        for m in (m for m in remembering if len(m.memory.lags)):
            length = self.reach + int(_SPANS_REMEMBERED * m.memory.spans.max())
            window = (rows[:, None] - np.arange(length, 0, -1)).ravel()
            distinct, places = np.unique(window.clip(0), return_inverse=True)
            expected = m.moments(m.terms(readings, distinct))[0] + m.cycles(distinct)
            residual = (readings.values[m.variable, distinct] - expected)[places]
            known = m.can_judge(readings, distinct) & (counts is None or counts[distinct])
            known = known[places] & (window >= first.repeat(length))
            start, persistence = np.arange(len(window)) // length * length, m.memory.persistence
            filled = carried_over_gaps(residual, known, start, persistence)[0]
            for span in {1.0, *m.memory.spans}:
                means = restarted_mean(filled, start, span, persistence).reshape(-1, length)
                place = self.places[self.n_variables + m.variable, span]
                state[:, place] = means[:, -self.reach :].T
        return state

    def at_rest(self, means: np.ndarray, chains: int) -> np.ndarray:
        """The state in which each variable has stood at its entry of `means` (variables,)."""
        values = [means[s] if 0 <= s < self.n_variables else 0.0 for s, _ in self.signals]
        return np.tile(np.array(values)[:, None], (self.reach, 1, chains))


class Drive(NamedTuple):
    """What moves a system from outside. Arrays are (steps, mechanisms, chains), or broadcast so.

    value = possible(expected + offset + residual) + push, residual = memory + scale · noise + shock
    """

    noise: np.ndarray
    given: Mapping[int, np.ndarray] = {}  # (steps, chains or 1), of variables without a mechanism
    seconds: np.ndarray | None = None  # (steps, chains or 1), for the calendar
    offset: np.ndarray | None = None
    shock: np.ndarray | None = None
    push: np.ndarray | None = None  # (mechanisms, chains) at the first step; it lingers as noise
    is_fresh: bool = True  # whether the noise is drawn from the flows


class System:
    """A variable may have several mechanisms, each of which `acts` (mechanisms, chains) in some.

    `weights` (features, chains) replace each mechanism's. A `rough` system has its features in
    single precision, which is ample for a mean or a band.
    """

    def __init__(
        self,
        layout: Layout,
        mechanisms: Sequence[Mechanism],
        weights: Sequence[np.ndarray] | None = None,
        acts: np.ndarray | None = None,
        device: str = "cpu",
        rough: bool = False,
    ) -> None:
        self.layout, self.mechanisms, self.acts, self.device = layout, mechanisms, acts, device
        self.weights = [m.weights[:, None] for m in mechanisms] if weights is None else weights
        self.dtype = torch.float32 if rough else torch.float64
        self.variables = [m.variable for m in mechanisms]
        generations = nx.topological_generations(within_a_row(mechanisms).subgraph(self.variables))
        depth = {v: at for at, generation in enumerate(generations) for v in generation}
        depths = np.array([depth[variable] for variable in self.variables])
        self.order = np.argsort(depths, kind="stable")
        edges = segment_edges(depths[self.order]) if mechanisms else []
        self.levels = [_Level(self, slice(*ends)) for ends in pairwise(edges)]

    def noise(self, scores: np.ndarray) -> np.ndarray:
        """(steps, mechanisms, chains) from normal `scores` (steps, variables, chains).

        A switch's noise is uniform, so that its expected value is the chance of its upper value.
        """
        noise = np.empty((len(scores), len(self.mechanisms), scores.shape[2]))
        for at, m in enumerate(self.mechanisms):
            normal, is_switch = scores[:, m.variable], self.layout.sensors[m.variable].is_switch
            noise[:, at] = ndtr(normal) - 1 / 2 if is_switch else m.from_normal(normal)
        return noise

    def cycles(self, rows: np.ndarray) -> np.ndarray | None:
        """(steps, mechanisms, chains) the cycles at `rows` (steps, chains), if there are any."""
        if not any(len(m.frequencies) for m in self.mechanisms):
            return None
        return np.stack([m.cycles(rows) for m in self.mechanisms], 1)

    @torch.inference_mode()
    def run(self, state: np.ndarray, drive: Drive) -> tuple[np.ndarray, np.ndarray]:
        """(steps, mechanisms, chains) the values of each one's variable, and the last state."""
        layout, n_steps, chains = self.layout, len(drive.noise), state.shape[2]
        ring = self.tensor(np.concatenate([state, state[-1:]]))  # a buffer of the last rows
        flat, rows = ring.view(-1, chains), ring.unbind()
        forces = [
            None if force is None else self.tensor(force.take(self.order, -2))
            for force in (drive.noise, drive.offset, drive.shock, drive.push)
        ]
        outside = [(self.places(sources), self.tensor(v)) for sources, v in self._outside(drive)]
        slow = [signal for signal in layout.signals if signal[1] > 1]  # these come last
        averaged, results = self.places([s for s, _ in slow]), self.places(self.variables)
        rates = self.tensor([1 / span for _, span in slow])[:, None]
        found = ring.new_empty(n_steps, len(self.mechanisms), chains)
        for step in range(n_steps):
            phase = (layout.reach + step) % len(rows)
            row = rows[phase].copy_(rows[phase - 1])
            for places, values in outside:
                row[places] = values[step]
            for level in self.levels:
                read = flat.index_select(0, level.reads[phase]).view(level.size, -1, chains)
                row.index_copy_(0, level.writes, level.advance(read, step, drive.is_fresh, *forces))
            if slow:
                row[-len(slow) :].lerp_(row.index_select(0, averaged), rates)
            torch.index_select(row, 0, results, out=found[step])
        return found.cpu().numpy(), ring.roll(-n_steps, 0)[:-1].cpu().numpy()

    def places(self, sources: Iterable[int]) -> Tensor:
        """The places of these sources among the signals."""
        return self.tensor(np.array([self.layout.places[s, 1.0] for s in sources], dtype=int))

    def tensor(self, values: np.ndarray | Sequence) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(values), device=self.device)

    def _outside(self, drive: Drive) -> Iterator[tuple[list[int], np.ndarray]]:
        """The sources that are given, and their values (steps, sources, chains or 1)."""
        if given := [v for v in drive.given if (v, 1.0) in self.layout.places]:
            yield given, np.stack(np.broadcast_arrays(*(drive.given[v] for v in given)), 1)
        if calendar := self.layout.calendar:
            assert drive.seconds is not None
            distinct, places = np.unique(drive.seconds, return_inverse=True)
            table = np.array([calendar_signal(signal, distinct) for signal in calendar])
            yield calendar, table[:, places.reshape(drive.seconds.shape)].swapaxes(0, 1)


class _Level:
    """Mechanisms of which none reads another within the row. Tensors are (mechanisms, ...)."""

    def __init__(self, system: System, members: slice) -> None:
        layout, places, tensor = system.layout, system.order[members], system.tensor
        mechanisms = [system.mechanisms[at] for at in places]
        sensors = [layout.sensors[m.variable] for m in mechanisms]
        self.members, self.size = members, len(mechanisms)
        self.bases = Bases([m.basis for m in mechanisms], system.device, system.dtype)

        def located(terms: Iterable[tuple[int, int, float]]) -> np.ndarray:
            pairs = [(layout.places[source, span], lag) for source, lag, span in terms]
            return np.array(pairs, dtype=int).reshape(-1, 2)

        # For each phase of the ring of rows: the places of the terms, then of the memory's terms.
        terms = padded([located(m.basis.terms) for m in mechanisms])
        memories = padded([located(layout.memory_terms(m)) for m in mechanisms])
        slots, lags = np.hstack([terms, memories]).reshape(-1, 2).T
        phases, self.n_terms = np.arange(layout.reach + 1)[:, None], terms.shape[1]
        self.reads = tensor((phases - lags) % len(phases) * len(layout.signals) + slots).unbind()

        # The value's weights are in the variable's deviations, so single precision can hold them.
        weights = [system.weights[at] for at in places]
        self.deviations = tensor([[sensor.deviation] for sensor in sensors])
        self.intercepts = tensor(np.broadcast_arrays(*(w[0] for w in weights)))
        scaled = [w[1:] / sensor.deviation for w, sensor in zip(weights, sensors, strict=True)]
        self.by_chain = self.bases.weights(scaled)  # (mechanisms, features, chains or 1)
        self.log_intercepts = tensor([m.log_scale[:1] for m in mechanisms])
        log_weights = self.bases.weights([m.log_scale[1:, None] for m in mechanisms])
        self.both = torch.stack([log_weights[..., 0], self.by_chain[..., 0]], 1)
        self.memory = tensor(padded([m.memory.weights[None] for m in mechanisms]))
        limits = tensor(np.array([*map(_limits, mechanisms, sensors)]).T[..., None])
        *self.log_limits, self.low, self.high = limits.unbind()
        self.censoring = [(side, tensor(table)) for side, table in _censoring(mechanisms, sensors)]
        switches = np.array([[sensor.is_switch] for sensor in sensors])
        self.switches = tensor(switches) if switches.any() else None

        variables, self.acting = np.array([m.variable for m in mechanisms]), None
        if system.acts is not None and len(distinct := np.unique(variables)) < self.size:
            picks = (system.acts[places] * (variables == distinct[:, None])[..., None]).argmax(1)
            variables, self.acting = distinct, tensor(np.vstack([picks, picks + self.size]))
        self.writes = system.places([*variables, *variables + layout.n_variables])

    def advance(self, read: Tensor, step: int, is_fresh: bool, *forces: Tensor | None) -> Tensor:
        """(2 * variables, chains) values, then residuals, from `read` (mechanisms, terms, chains).

        The `forces` are a drive's noise, offset, shock and push, in the system's order.
        """
        (noise, offset, shock, push), members, low, high = forces, self.members, self.low, self.high
        assert noise is not None
        features = self.bases.features(read[:, : self.n_terms])
        logs, sums = self.both.bmm(features).unbind(1)
        if self.by_chain.shape[2] > 1:
            sums = features.mul_(self.by_chain).sum(1)
        scale = (logs + self.log_intercepts).clamp_(*self.log_limits).exp_()
        mean = self.intercepts.addcmul(sums, self.deviations)
        residual = scale * noise[step, members]
        if offset is not None:
            mean += offset[step, members]
        if shock is not None:
            residual += shock[step, members]
        value = mean + residual
        if self.memory.numel():
            drift = self.memory.bmm(read[:, self.n_terms :])[:, 0]
            mean, value, residual = mean + drift, value + drift, residual + drift
        for side, shifts in self.censoring if is_fresh else ():
            room = (mean - low if side > 0 else high - mean) / scale / _ROOMS[1]
            shift = shifts.gather(1, room.clamp_(0, len(_ROOMS) - 1).long())
            value.addcmul_(shift, scale, value=-side)
        value.clamp_(low, high)
        if push is not None and not step:
            value, residual = value + push[members], residual + push[members]
        if self.switches is not None:
            value = low.where(2 * value < low + high, high).where(self.switches, value)
        new = torch.cat([value, residual])
        return new if self.acting is None else new.gather(0, self.acting)


def normal_scores(
    mechanisms: Collection[Mechanism], shape: tuple[int, int, int], rng: np.random.Generator
) -> np.ndarray:
    """(steps, variables, chains) antithetic normal draws, correlated where noise is shared."""
    steps, count, chains = shape
    scores = rng.standard_normal((steps, count, (chains + 1) // 2))
    if any(len(m.partners) for m in mechanisms):
        loadings = np.zeros((count, count))
        for m in mechanisms:
            loadings[m.variable, m.partners] = m.loadings
        mixing = np.linalg.inv(np.eye(count) - loadings)
        # Each variable's independent part is scaled so that its total variance is 1.
        mixing *= np.sqrt(np.linalg.solve(np.square(mixing), np.ones(count)).clip(0.01))
        scores = mixing / np.linalg.norm(mixing, axis=1, keepdims=True) @ scores
    mirrored = np.empty(shape)
    mirrored[..., ::2], mirrored[..., 1::2] = scores, -scores[..., : chains // 2]
    return mirrored


def _censoring(
    mechanisms: Sequence[Mechanism], sensors: Sequence[Sensor]
) -> Iterator[tuple[int, np.ndarray]]:
    """For a floor (1) or a ceiling (-1) that any has come near: the shifts (mechanisms, rooms)."""
    for side in (1, -1):
        shifts = np.zeros((len(mechanisms), len(_ROOMS)))
        for row, mechanism, sensor in zip(shifts, mechanisms, sensors, strict=True):
            least, _, most = mechanism.span
            room = least - sensor.lowest if side > 0 else sensor.highest - most
            if room < np.exp(mechanism.scale_bounds[0]) and not sensor.is_switch:
                row[:-1] = censoring_shifts(side * mechanism.noise, _ROOMS[:-1] + _ROOMS[1] / 2)
        if shifts.any():
            yield side, shifts


def _limits(mechanism: Mechanism, sensor: Sensor) -> list[float]:
    """The least and the largest log of its scale, and its least and largest value."""
    reach = RUNAWAY * sensor.deviation
    values = [max(sensor.lowest, sensor.mean - reach), min(sensor.highest, sensor.mean + reach)]
    logs = np.log(np.ptp(values).repeat(2)) if sensor.is_switch else mechanism.scale_bounds
    return [*logs, *values]
