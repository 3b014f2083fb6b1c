"""The monitor: how unlike every known regime each row is, from that row and earlier ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.diagnosis.equation import MOST_ROWS, Equation
from fantom_cli.methods.fantom.diagnosis.gauge import Gauge
from fantom_cli.methods.fantom.diagnosis.readings import Readings
from fantom_cli.methods.fantom.packing import pack, unpack
from fantom_cli.methods.fantom.recording.excerpt import Parent

_SWITCH_PRICE = 15.0  # nats by which another regime must fit the latest rows better
_SETTLING_ROWS = 200  # after a switch, by when a running mean has forgotten the earlier regime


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
        nats, suspect = np.full(series.n_rows, np.inf), np.zeros(series.n_rows, dtype=int)
        for regime, rows, first in self._accounts(readings, series):
            own, blamed = _worst(self.gauges[regime], readings, rows)
            better = (own < nats[rows]) & (rows >= first)
            nats[rows[better]], suspect[rows[better]] = own[better], blamed[better]
        # The strangest of so many variables is less of a surprise.
        surprise = (nats / np.log(10) - np.log10(len(self.names))).clip(0).round(3)
        unfamiliar = surprise > self.threshold
        return Verdicts(surprise, unfamiliar, np.where(unfamiliar, self.names[suspect], ""))

    def _accounts(
        self, readings: Readings, series: Series
    ) -> Iterator[tuple[int, np.ndarray, int]]:
        """Ways to explain rows: a regime, the rows since it began, and the first it speaks for.

        A regime may have held throughout a recording, or since a switch that shows by now.
        """
        ids, every = series.recording, np.arange(series.n_rows)
        for rows in np.split(every, [] if ids is None else np.flatnonzero(ids[1:] != ids[:-1]) + 1):
            yield from ((regime, rows, 0) for regime in range(len(self.gauges)))
            if len(self.gauges) > 1:
                misfits = [
                    np.sum([g.misfit(readings, rows) for g in own], 0) for own in self.gauges
                ]
                for regime, began, first, stop in _switches(np.transpose(misfits)):
                    yield regime, rows[began : min(stop, began + _SETTLING_ROWS)], rows[first]


def _worst(gauges: list[Gauge], readings: Readings, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """(rows,) the largest surprise of any variable, and the variable most to blame."""
    nats, most, blamed = np.zeros(len(rows)), np.zeros(len(rows)), np.zeros(len(rows), dtype=int)
    for gauge in gauges:
        surprise, blame = gauge.judge(readings, rows)
        blamed[blame > most] = gauge.equation.variable
        nats, most = np.maximum(nats, surprise), np.maximum(most, blame)
    return nats, blamed


def _switches(misfits: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
    """Viterbi's forward pass over (rows, regimes), which never looks back from a later row.

    For each stretch in which the best account is a switch: its regime, the switch's row, and the
    stretch's first row and end.
    """
    regimes = range(misfits.shape[1])
    costs, began, best = [0.0 for _ in regimes], [0 for _ in regimes], []
    for row, own in enumerate(misfits.tolist()):
        switched = min(costs) + _SWITCH_PRICE
        for regime in regimes:
            if switched < costs[regime]:
                costs[regime], began[regime] = switched, row
            costs[regime] += own[regime]
        leader = costs.index(min(costs))
        best.append((leader, began[leader]))
    firsts = [row for row in range(len(best)) if not row or best[row] != best[row - 1]]
    for first, stop in zip(firsts, [*firsts[1:], len(best)], strict=True):
        if 0 < best[first][1] > first - _SETTLING_ROWS:
            yield *best[first], first, stop
