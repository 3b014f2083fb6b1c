"""Mechanisms run forward together, in many chains at once."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
import torch
from scipy.special import ndtr

from fantom_cli.methods.fantom.model.basis import Bases, padded
from fantom_cli.methods.fantom.model.calendar import calendar_signal
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.noise import censoring_shifts
from fantom_cli.methods.fantom.model.readings import Readings, Sensor
from fantom_cli.methods.fantom.stats.dependence import carried_over_gaps, restarted_mean

RUNAWAY = 1e6  # deviations, at which a path is held
_SPANS_REMEMBERED = 3  # of the longest running mean, after which a twentieth of it is left
_ROOMS = np.linspace(0, 5, 2000)  # from a bound, in the scale of the noise
Signal = tuple[int, float]  # a source and a span


def related(mechanisms: Iterable[Mechanism], variables: Iterable[int], upstream: bool) -> set[int]:
    """The variables with their ancestors, or else with their descendants, at any lag."""
    graph = nx.DiGraph((cause, own.variable) for own in mechanisms for cause in own.causes)
    graph.add_nodes_from(variables := set(variables))
    layers = nx.bfs_layers(graph.reverse(copy=False) if upstream else graph, list(variables))
    return {variable for layer in layers for variable in layer}


def within_a_row(mechanisms: Iterable[Mechanism]) -> nx.DiGraph:
    """The graph of the links at lag 0."""
    graph = nx.DiGraph()
    for own in mechanisms:
        graph.add_node(own.variable)
        graph.add_edges_from((cause, own.variable) for cause, lag in own.links if not lag)
    return graph


class Layout:
    """The signals that a run keeps, of which a state has the last `reach` rows.

    A state is (reach, signals, chains). Sources from `n_variables` on are the variables' residuals.
    """

    def __init__(self, mechanisms: Collection[Mechanism], sensors: Sequence[Sensor]) -> None:
        self.sensors, self.n_variables = [own.beneath() for own in sensors], len(sensors)
        read = {signal for own in mechanisms for signal, _ in self.reads(own)}
        read |= {(source, 1.0) for source, _ in read}
        read |= {(own.variable + at, 1.0) for own in mechanisms for at in (0, len(sensors))}
        self.signals = sorted(read, key=lambda signal: (signal[1] > 1, signal))
        self.places = {signal: place for place, signal in enumerate(self.signals)}
        self.reach = max([1, *(lag for own in mechanisms for _, lag in self.reads(own))])
        self.calendar = [source for source, _ in self.signals if source < 0]
        self.variables = {source for source, _ in self.signals if 0 <= source < len(sensors)}

    def reads(self, mechanism: Mechanism) -> list[tuple[Signal, int]]:
        """With their lags: the signals of its terms, and then those of its memory."""
        lags, spans, *_ = mechanism.memory
        residual = self.n_variables + mechanism.variable
        terms = [((source, span), lag) for source, lag, span in mechanism.basis.terms]
        return terms + [((residual, span), lag) for lag, span in zip(lags, spans, strict=True)]

    def before(
        self,
        readings: Readings,
        rows: np.ndarray,
        remembering: Iterable[Mechanism] = (),
        counts: np.ndarray | None = None,
    ) -> np.ndarray:
        """The state before each of `rows` (chains,), which may be one past the last row.

        Only the `remembering` start with residuals: those of the rows that `counts` (all rows,).
        """
        first = readings.start[rows.clip(max=len(readings.start) - 1)]
        past = np.maximum(rows - np.arange(self.reach, 0, -1)[:, None], first)
        state = np.zeros((self.reach, len(self.signals), len(rows)))
        for place, (source, span) in enumerate(self.signals):
            if source < self.n_variables:
                state[:, place] = readings.signal(source, span)[past]
        for own in (own for own in remembering if len(own.memory.lags)):
            length = self.reach + int(_SPANS_REMEMBERED * own.memory.spans.max())
            window = (rows[:, None] - np.arange(length, 0, -1)).ravel()
            distinct, places = np.unique(window.clip(0), return_inverse=True)
            expected = own.moments(own.terms(readings, distinct))[0] + own.cycles(distinct)
            residual = (readings.values[own.variable, distinct] - expected)[places]
            known = own.can_judge(readings, distinct) & (counts is None or counts[distinct])
            known = known[places] & (window >= first.repeat(length))
            start, persistence = np.arange(len(window)) // length * length, own.memory.persistence
            filled = carried_over_gaps(residual, known, start, persistence)[0]
            for span in {1.0, *own.memory.spans}:
                means = restarted_mean(filled, start, span, persistence).reshape(-1, length)
                place = self.places[self.n_variables + own.variable, span]
                state[:, place] = means[:, -self.reach :].T
        return state

    def at_rest(self, means: np.ndarray, chains: int) -> np.ndarray:
        """With each variable at its entry of `means` (variables,)."""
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
    # (mechanisms, chains) at the first step. It lingers as noise does, and a switch it only sets.
    push: np.ndarray | None = None
    is_fresh: bool = True  # whether the noise is drawn from the flows


class _Level(NamedTuple):
    """Mechanisms of which none reads another within the row. Tensors are (mechanisms, ...)."""

    members: slice
    bases: Bases
    reads: tuple[torch.Tensor, ...]  # (mechanisms * reads,) in the ring of rows, for each phase
    # Weights leave out the constant, and those of the value are in the variable's deviations.
    shared: torch.Tensor  # (mechanisms, 2, features) of the scale's log, and of the value
    weights: torch.Tensor | None  # (mechanisms, features, chains) of the value, where they differ
    constants: tuple[torch.Tensor, torch.Tensor]  # (mechanisms, chains or 1) of the two
    deviations: torch.Tensor  # (mechanisms, 1)
    memory: torch.Tensor  # (mechanisms, 1, terms)
    limits: tuple[torch.Tensor, ...]  # four (mechanisms, 1): of the scale's log, and of the value
    censoring: list[tuple[int, torch.Tensor]]  # a side's sign, and its shifts (mechanisms, rooms)
    switches: torch.Tensor | None  # (mechanisms, 1)
    acting: torch.Tensor | None  # (2 * variables, chains) places among its values and residuals
    writes: torch.Tensor  # (2 * variables,) the places of the values, then of the residuals

    def moments(self, terms: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """(mechanisms, chains) the expected value without cycles or memory, and the scale."""
        features = self.bases.features(terms)
        logs, sums = self.shared.bmm(features).unbind(1)
        if self.weights is not None:
            sums = features.mul_(self.weights).sum(1)
        scale = (logs + self.constants[0]).clamp_(*self.limits[:2]).exp_()
        return self.constants[1].addcmul(sums, self.deviations), scale


class System:
    """A variable may have several mechanisms, each of which acts in its own chains.

    `weights` (features, chains) replace each mechanism's own. `acts` is (mechanisms, chains).
    A `rough` one has its features in single precision, which is ample for a mean or a band.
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
        self.layout, self.mechanisms, self.device = layout, mechanisms, device
        weights = [own.weights[:, None] for own in mechanisms] if weights is None else weights
        self.variables, depth = [own.variable for own in mechanisms], _depths(mechanisms)
        self.order = np.argsort(depth, kind="stable")
        self.acts, self.dtype = acts, torch.float32 if rough else torch.float64
        ends = np.cumsum([0, *np.unique(depth, return_counts=True)[1]]).tolist()
        self.levels = [self._level(slice(*own), weights) for own in pairwise(ends)]

    def noise(self, scores: np.ndarray) -> np.ndarray:
        """(steps, mechanisms, chains) from normal `scores` (steps, variables, chains).

        A switch's is uniform, so that its expected value is the chance of its upper value.
        """
        noise = np.empty((len(scores), len(self.mechanisms), scores.shape[2]))
        for at, own in enumerate(self.mechanisms):
            normal, is_switch = scores[:, own.variable], self.layout.sensors[own.variable].is_switch
            noise[:, at] = ndtr(normal) - 1 / 2 if is_switch else own.from_normal(normal)
        return noise

    def cycles(self, rows: np.ndarray) -> np.ndarray | None:
        """(steps, mechanisms, chains) at these `rows` (steps, chains), if there are any."""
        if not any(len(own.frequencies) for own in self.mechanisms):
            return None
        return np.stack([own.cycles(rows) for own in self.mechanisms], 1)

    @torch.inference_mode()
    def run(self, state: np.ndarray, drive: Drive) -> tuple[np.ndarray, np.ndarray]:
        """(steps, mechanisms, chains) the values of each one's variable, and the last state."""
        layout, n_steps, chains = self.layout, len(drive.noise), state.shape[2]
        ring = self._tensor(np.concatenate([state, state[-1:]]))
        flat, rows = ring.view(-1, chains), ring.unbind()
        noise, offset, shock = (
            None if own is None else self._tensor(own.take(self.order, 1))
            for own in (drive.noise, drive.offset, drive.shock)
        )
        assert noise is not None
        push = None if drive.push is None else self._tensor(drive.push[self.order])
        outside = [(self._places(p), self._tensor(v)) for p, v in self._outside(drive)]
        slow = [signal for signal in layout.signals if signal[1] > 1]
        means = slice(len(layout.signals) - len(slow), None)
        averaged = self._places([source for source, _ in slow])
        rates = self._tensor(np.array([1 / span for _, span in slow])[:, None])
        results = self._places(self.variables)
        found = ring.new_empty(n_steps, len(self.mechanisms), chains)
        for step in range(n_steps):
            phase = (layout.reach + step) % len(rows)
            row = rows[phase].copy_(rows[phase - 1])
            for places, values in outside:
                row[places] = values[step]
            for level in self.levels:
                own, count, (low, high) = (
                    level.members,
                    level.bases.scales.shape[1],
                    level.limits[2:],
                )
                read = flat.index_select(0, level.reads[phase]).view(len(low), -1, chains)
                value, scale = level.moments(read[:, :count])
                residual = scale * noise[step, own]
                if offset is not None:
                    value += offset[step, own]
                if shock is not None:
                    residual += shock[step, own]
                moved = value + residual
                if level.memory.numel():
                    drift = level.memory.bmm(read[:, count:])[:, 0]
                    value, moved, residual = value + drift, moved + drift, residual + drift
                for side, shifts in level.censoring if drive.is_fresh else ():
                    room = (value - low if side > 0 else high - value) / scale / _ROOMS[1]
                    shift = shifts.gather(1, room.clamp_(0, len(_ROOMS) - 1).long())
                    moved.addcmul_(shift, scale, value=-side)
                value = moved.clamp_(low, high)
                if push is not None and not step:
                    value, residual = value + push[own], residual + push[own]
                if level.switches is not None:
                    value = low.where(2 * value < low + high, high).where(level.switches, value)
                new = torch.cat([value, residual])
                new = new if level.acting is None else new.gather(0, level.acting)
                row.index_copy_(0, level.writes, new)
            if slow:
                row[means].lerp_(row.index_select(0, averaged), rates)
            torch.index_select(row, 0, results, out=found[step])
        return found.cpu().numpy(), ring.roll(-n_steps, 0)[:-1].cpu().numpy()

    def _outside(self, drive: Drive) -> Iterable[tuple[list[int], np.ndarray]]:
        """Sources, and their values (steps, sources, chains or 1)."""
        if given := [v for v in drive.given if (v, 1.0) in self.layout.places]:
            yield given, np.stack(np.broadcast_arrays(*(drive.given[v] for v in given)), 1)
        if calendar := self.layout.calendar:
            assert drive.seconds is not None
            distinct, places = np.unique(drive.seconds, return_inverse=True)
            table = np.array([calendar_signal(signal, distinct) for signal in calendar])
            yield calendar, table[:, places.reshape(drive.seconds.shape)].swapaxes(0, 1)

    def _level(self, members: slice, weights: Sequence[np.ndarray]) -> _Level:
        layout, places = self.layout, self.order[members]
        own = [self.mechanisms[at] for at in places]
        bases = Bases.of([m.basis for m in own], self.device, self.dtype)
        sensors = [layout.sensors[m.variable] for m in own]
        reads = [
            np.array([(layout.places[s], lag) for s, lag in layout.reads(m)], int) for m in own
        ]
        parts = (
            np.split(r.reshape(-1, 2), [m.basis.sizes[1]]) for r, m in zip(reads, own, strict=True)
        )
        slots, lags = np.hstack([*map(padded, zip(*parts, strict=True))]).reshape(-1, 2).T
        phases = np.arange(layout.reach + 1)[:, None]
        deviations = np.array([[sensor.deviation] for sensor in sensors])
        values = bases.weights(
            [weights[at][1:] / d for at, d in zip(places, deviations, strict=True)]
        )
        logs = bases.weights([m.log_scale[1:, None] for m in own])
        constants = (
            [m.log_scale[:1] for m in own],
            np.broadcast_arrays(*(weights[at][0] for at in places)),
        )
        switches = np.array([[sensor.is_switch] for sensor in sensors])
        variables, acting = np.array([m.variable for m in own]), None
        if self.acts is not None and len(distinct := np.unique(variables)) < len(own):
            picks = np.array(
                [(self.acts[places] * (variables == v)[:, None]).argmax(0) for v in distinct]
            )
            variables, acting = distinct, self._tensor(np.vstack([picks, picks + len(own)]))
        return _Level(
            members,
            bases,
            self._tensor((phases - lags) % len(phases) * len(layout.signals) + slots).unbind(),
            torch.stack([logs[..., 0], values[..., 0]], 1),
            values if values.shape[2] > 1 else None,
            (self._tensor(np.array(constants[0])), self._tensor(np.array(constants[1]))),
            self._tensor(deviations),
            self._tensor(padded([m.memory.weights[None] for m in own])),
            self._tensor(np.array([*map(_limits, own, sensors)]).T[..., None]).unbind(),
            [(side, self._tensor(shifts)) for side, shifts in _censoring(own, layout.sensors)],
            self._tensor(switches) if switches.any() else None,
            acting,
            self._places([*variables, *variables + layout.n_variables]),
        )

    def _places(self, sources: Sequence[int]) -> torch.Tensor:
        return self._tensor(np.array([self.layout.places[s, 1.0] for s in sources], dtype=int))

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(np.ascontiguousarray(values), device=self.device)


def normal_scores(
    mechanisms: Collection[Mechanism], shape: tuple[int, int, int], rng: np.random.Generator
) -> np.ndarray:
    """(steps, variables, chains), correlated where noise is shared. Successive chains mirror."""
    steps, count, chains = shape
    scores = rng.standard_normal((steps, count, (chains + 1) // 2))
    if any(len(own.partners) for own in mechanisms):
        loadings = np.zeros((count, count))
        for own in mechanisms:
            loadings[own.variable, own.partners] = own.loadings
        mixing = np.linalg.inv(np.eye(count) - loadings)
        # Each one's own noise makes up a variance of 1, though its partners are correlated.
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
        for own, mechanism in zip(shifts, mechanisms, strict=True):
            sensor, (least, _, most) = sensors[mechanism.variable], mechanism.span
            room = least - sensor.lowest if side > 0 else sensor.highest - most
            if room < np.exp(mechanism.scale_bounds[0]) and not sensor.is_switch:
                own[:-1] = censoring_shifts(side * mechanism.noise, _ROOMS[:-1] + _ROOMS[1] / 2)
        if shifts.any():
            yield side, shifts


def _limits(mechanism: Mechanism, sensor: Sensor) -> list[float]:
    """The least and largest log of its scale, and then value."""
    reach = RUNAWAY * sensor.deviation
    values = [max(sensor.lowest, sensor.mean - reach), min(sensor.highest, sensor.mean + reach)]
    logs = np.log(np.ptp(values).repeat(2)) if sensor.is_switch else mechanism.scale_bounds
    return [*logs, *values]


def _depths(mechanisms: Sequence[Mechanism]) -> list[int]:
    """Of each within a row, causes first.

    The lag-0 edges of two regimes together may hold a cycle. The link that closes it, which is
    the later mechanism's, then reads the row before.
    """
    graph = nx.DiGraph()
    graph.add_nodes_from(own.variable for own in mechanisms)
    for own in mechanisms:
        for cause, lag in own.links:
            if not lag and cause in graph and not nx.has_path(graph, own.variable, cause):
                graph.add_edge(cause, own.variable)
    depth = {v: at for at, own in enumerate(nx.topological_generations(graph)) for v in own}
    return [depth[own.variable] for own in mechanisms]
