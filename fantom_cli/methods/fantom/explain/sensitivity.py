"""How large a lasting offset of one sensor the monitor would flag."""

from collections.abc import Iterator

import numpy as np

from fantom_cli.core.method import Table
from fantom_cli.methods.fantom.explain.charts import LEVEL_SPAN, QUICK_SPAN
from fantom_cli.methods.fantom.explain.monitor import Charts, Watch, rows_of_mechanism
from fantom_cli.methods.fantom.graph.excerpt import thinned
from fantom_cli.methods.fantom.model.readings import Readings, Sensor
from fantom_cli.methods.fantom.stats.dependence import running_mean

_ROWS = 5 * LEVEL_SPAN  # by which a running mean has settled
_SURE = 1.3  # deviations past a limit, so that 9 offsets in 10 are flagged
_SAMPLE_ROWS = 2000


def sensitivity(watch: Watch, readings: Readings, places: np.ndarray) -> Table:
    """For each variable, the smallest offset that any check flags, and the rows that this takes.

    A mechanism's charts count in the least favourable regime among `places` (rows,). Where `rows`
    is 1, it is the jump that is flagged.
    """
    model, (low, high) = watch.model, watch.model.ranges()
    flagged = [[(float(offset), 1)] for offset in high - low + watch.reaches]
    for check in watch.checks:
        step = _step(model.sensors[variable := check.mechanism.variable])
        offset = (check.limit + _SURE * check.spread) / running_mean(step, LEVEL_SPAN).max()
        leap = check.leap + np.exp(check.mechanism.scale_bounds[1]) * _SURE
        flagged[variable] += [(offset, _ROWS), (max(leap, 2 * _SURE * check.spread), 1)]
    worst: dict[int, tuple[float, int]] = {}
    for at, (mechanism, charts) in enumerate(zip(model.mechanisms, watch.charts, strict=True)):
        rows = thinned(np.flatnonzero(rows_of_mechanism(model, at, places)), _SAMPLE_ROWS)
        if len(rows) and (variable := mechanism.variable) not in model.inputs:
            prediction = mechanism.predict_at(readings, rows)
            scale = np.quantile(np.sqrt(prediction.scale**2 + prediction.doubt), 0.9)
            size, within = min(_by_charts(charts, model.sensors[variable], watch.limit))
            worst[variable] = max(worst.get(variable, (0.0, 0)), (scale * size, within))
    for variable, pair in worst.items():
        flagged[variable].append(pair)
    offsets, rows = np.array(list(map(min, flagged))).T
    return {
        "variable": np.array(model.names),
        "offset": np.where(np.isfinite(offsets), offsets, np.nan),
        "rows": rows.astype(np.int64),
    }


def _by_charts(charts: Charts, sensor: Sensor, limit: float) -> Iterator[tuple[float, int]]:
    """The least offsets that two charts flag, in units of the noise, each with its rows."""
    yield (charts.leap.flags_from(limit) + _SURE) / (1 - 1 / QUICK_SPAN), 1
    level = charts.level
    peak = level._replace(centre=0.0).distances(level.limit * _step(sensor)).max() / level.limit
    yield (level.limit + _SURE * level.spread) / peak, _ROWS


def _step(sensor: Sensor) -> np.ndarray:
    """(rows,) what is left of a unit offset where the sensor's drift and cycles are taken off."""
    step = np.repeat([0.0, 1.0], [10 * _ROWS, _ROWS])
    return (step - sensor.artefact.tracked(step, np.isfinite(step))[0])[-_ROWS:]
