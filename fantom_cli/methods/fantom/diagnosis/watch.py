"""The monitor: how unlike every known regime each row is, from that row and earlier ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.diagnosis.equation import MOST_ROWS, Equation
from fantom_cli.methods.fantom.diagnosis.gauge import Gauge
from fantom_cli.methods.fantom.diagnosis.readings import Readings
from fantom_cli.methods.fantom.model.packing import pack, unpack
from fantom_cli.methods.fantom.recording.excerpt import Parent

_SWITCH_PRICE = 15.0  # nats by which another regime must fit the latest rows better
_SETTLING_ROWS = 200  # after a switch, by when a running mean has forgotten the earlier regime
_ROWS_AT_ONCE = 512  # changes only the time, and the best count is unmeasured


class Verdicts(NamedTuple):
    """Each is (rows,)."""

    surprise: np.ndarray  # 3 where one healthy row in 1,000 is as strange
    unfamiliar: np.ndarray
    suspect: np.ndarray  # a name, or empty where the row is familiar


@dataclass(frozen=True)
class Watch:
    names: np.ndarray  # (variables,)
    centre: np.ndarray  # (variables,)
    unit: np.ndarray  # (variables,)
    false_alarms: float  # the share of healthy rows that may be flagged
    gauges: list[list[Gauge]]  # of each regime

    @classmethod
    def fit(
        cls,
        series: Series,
        labels: np.ndarray,
        parents: Sequence[Sequence[Sequence[Parent]]],
        false_alarms: float,
    ) -> "Watch":
        """`labels` (rows,) number the regimes of `parents`, which is [regime][variable]."""
        readings, chance, gauges = Readings.of(series), false_alarms / series.n_variables, []
        for regime, own in enumerate(parents):
            rows = np.flatnonzero(labels == regime)
            equations = (Equation.fit(readings, v, rows, own[v]) for v in range(len(own)))
            # The latest rows, since a running mean needs them unbroken.
            fitted = (Gauge.fit(readings, e, rows[-5 * MOST_ROWS :], chance) for e in equations)
            gauges.append([gauge for gauge in fitted if gauge])
        known = [own for own in gauges if own]
        return cls(np.array(series.names), readings.centre, readings.unit, false_alarms, known)

    @property
    def threshold(self) -> float:
        return float(-np.log10(self.false_alarms))

    def arrays(self) -> dict[str, np.ndarray]:
        records = [
            gauge.record() | {"regime": regime}
            for regime, own in enumerate(self.gauges)
            for gauge in own
        ]
        own = {f"watch_{k}": np.asarray(value) for k, value in vars(self).items() if k != "gauges"}
        return own | pack("gauge", records)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Watch | None":
        """None for a model that was fitted without one."""
        gauges: dict[int, list[Gauge]] = {}
        for record in unpack("gauge", arrays):
            gauges.setdefault(record["regime"], []).append(Gauge.from_record(record))
        if not gauges:
            return None
        names, centre, unit = (arrays[f"watch_{name}"] for name in ("names", "centre", "unit"))
        return cls(names, centre, unit, float(arrays["watch_false_alarms"]), list(gauges.values()))

    def judge(self, series: Series) -> Verdicts:
        readings = Readings.of(series.select(self.names.tolist()), (self.centre, self.unit))
        every = np.arange(series.n_rows)
        regimes = [_Regime(own, readings, every) for own in self.gauges]
        # Under this a surprise rounds to 0, and a blame of twice as much names no suspect.
        least = min(np.log(len(self.names)), np.log(len(self.names) / self.false_alarms) / 2)
        nats, suspect = np.full(series.n_rows, np.inf), np.zeros(series.n_rows, dtype=int)
        for regime, began, rows in _accounts(regimes, series):
            own, blamed = (part[rows - began] for part in regime.worst(began, rows[-1] + 1, least))
            better = own < nats[rows]
            nats[rows[better]], suspect[rows[better]] = own[better], blamed[better]
        # The strangest of so many variables is less of a surprise.
        surprise = (nats / np.log(10) - np.log10(len(self.names))).clip(0).round(3)
        unfamiliar = surprise > self.threshold
        return Verdicts(surprise, unfamiliar, np.where(unfamiliar, self.names[suspect], ""))


class _Regime:
    """A regime's gauges, with what does not depend on when it began."""

    def __init__(self, gauges: list[Gauge], readings: Readings, every: np.ndarray) -> None:
        self.gauges, self.readings = gauges, readings
        self.shocks = [gauge.equation.shocks(readings, every) for gauge in gauges]
        self.counts = [gauge.equation.counts(readings, every) for gauge in gauges]

    def misfit(self) -> np.ndarray:
        """(rows,)."""
        pairs = zip(self.gauges, self.shocks, strict=True)
        return reduce(np.add, (gauge.misfit(shocks, self.readings) for gauge, shocks in pairs))

    def worst(self, began: int, stop: int, least: float) -> tuple[np.ndarray, np.ndarray]:
        """(stop - began,) the largest surprise of any variable, and the variable most to blame."""
        runs, (nats, most) = self.readings.runs(np.arange(began, stop)), np.zeros((2, stop - began))
        blamed = np.zeros(stop - began, dtype=int)
        for gauge, shocks, counts in zip(self.gauges, self.shocks, self.counts, strict=True):
            surprise, blame = gauge.judge(shocks[began:stop], counts[began:stop], runs, least)
            blamed[blame > most] = gauge.equation.variable
            nats, most = np.maximum(nats, surprise), np.maximum(most, blame)
        return nats, blamed


def _accounts(regimes: list[_Regime], series: Series) -> Iterator[tuple[_Regime, int, np.ndarray]]:
    """Ways to explain rows: a regime, the row where it began, and the rows that it speaks for.

    A regime may have held throughout a recording, or since a switch that shows by now.
    """
    ids = series.recording
    joins = [] if ids is None else (np.flatnonzero(ids[1:] != ids[:-1]) + 1).tolist()
    misfits = np.transpose([regime.misfit() for regime in regimes]) if len(regimes) > 1 else None
    for start, end in pairwise([0, *joins, series.n_rows]):
        yield from ((regime, start, np.arange(start, end)) for regime in regimes)
        if misfits is None:
            continue
        leads = [*_leads(misfits[start:end]), (end - start, 0, 0)]
        spoken: dict[tuple[int, int], list[int]] = {}  # a switch may take the lead several times
        for (first, leader, began), (stop, _, _) in pairwise(leads):
            if 0 < began > first - _SETTLING_ROWS:
                rows = range(start + first, start + min(stop, began + _SETTLING_ROWS))
                spoken.setdefault((leader, start + began), []).extend(rows)
        yield from ((regimes[k], began, np.array(rows)) for (k, began), rows in spoken.items())


def _leads(misfits: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Viterbi's forward pass over (rows, regimes), which never looks back from a later row.

    Whenever another regime than before, at first 0, takes the lead: the row, that regime, and the
    row of its switch. Until then every switch is from the leader, so many rows are solved at once.
    """
    behind, began = np.zeros(misfits.shape[1]), np.zeros(misfits.shape[1], dtype=int)
    row, leader = 0, 0
    while row < len(misfits):
        ahead = misfits[row : row + _ROWS_AT_ONCE]
        lost = (ahead - ahead[:, [leader]]).cumsum(0)  # against the leader, since `row`
        # Less `lost`: the cost of going on as before, and that of a switch into each row.
        openings = np.vstack(
            [behind, np.full_like(behind, _SWITCH_PRICE), _SWITCH_PRICE - lost[:-1]]
        )
        costs = np.minimum.accumulate(openings)[1:] + lost
        overtaken = costs.argmin(1) != leader
        last = int(overtaken.argmax()) if overtaken.any() else len(ahead) - 1
        opened = openings[: last + 2].argmin(0)
        behind, began = costs[last] - costs[last].min(), np.where(opened, row + opened - 1, began)
        if overtaken[last]:
            leader = int(behind.argmin())
            yield row + last, leader, int(began[leader])
        row += last + 1
