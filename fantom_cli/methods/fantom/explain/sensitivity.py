"""How large a lasting offset of one sensor the monitor would flag."""

from collections.abc import Iterator

import numpy as np

from fantom_cli.core.method import Table
from fantom_cli.methods.fantom.explain.charts import LEVEL_SPAN, QUICK_SPAN
from fantom_cli.methods.fantom.explain.monitor import Charts, Watch
from fantom_cli.methods.fantom.graph.excerpt import thinned
from fantom_cli.methods.fantom.model.readings import Readings, Sensor
from fantom_cli.methods.fantom.stats.dependence import running_mean

_ROWS = 5 * LEVEL_SPAN  # by which a running mean has settled
_SURE = 1.3  # deviations past a limit, so that 9 offsets in 10 are flagged
_SAMPLE_ROWS = 2000


def sensitivity(watch: Watch, readings: Readings, places: np.ndarray) -> Table:
    """Of the chart that sees it first, in the least favourable regime among `places` (rows,).

    Where `rows` is 1, it is the jump that is flagged.
    """
    model, (low, high) = watch.model, watch.model.ranges()
    lines = [[(float(own), 1)] for own in high - low + watch.reaches]
    for check in watch.checks:
        step = _step(model.sensors[variable := check.mechanism.variable])
        offset = (check.limit + _SURE * check.spread) / running_mean(step, LEVEL_SPAN).max()
        leap = check.leap + np.exp(check.mechanism.scale_bounds[1]) * _SURE
        lines[variable] += [(offset, _ROWS), (max(leap, 2 * _SURE * check.spread), 1)]
    for variable, sensor in enumerate(model.sensors):
        by_regime = []
        for at in {*model.places[:, variable]} - {-1} if variable not in model.inputs else ():
            rows = np.flatnonzero((model.places[places, variable] == at) & (places >= 0))
            if len(rows := thinned(rows, _SAMPLE_ROWS)):
                prediction = model.mechanisms[at].predict_at(readings, rows)
                scale = np.quantile(np.sqrt(prediction.scale**2 + prediction.doubt), 0.9)
                size, within = min(_by_charts(watch.charts[at], sensor, watch.limit))
                by_regime.append((scale * size, within))
        lines[variable] += sorted(by_regime)[-1:]
    offsets, rows = np.array([min(own) for own in lines]).T
    return {
        "variable": np.array(model.names),
        "offset": np.where(np.isfinite(offsets), offsets, np.nan),
        "rows": rows.astype(np.int64),
    }


def _by_charts(charts: Charts, sensor: Sensor, limit: float) -> Iterator[tuple[float, int]]:
    """Offsets in the scale of the noise, each with its rows."""
    yield (charts.leap.flags_from(limit) + _SURE) / (1 - 1 / QUICK_SPAN), 1
    level = charts.level
    peak = level._replace(centre=0.0).distances(level.limit * _step(sensor)).max() / level.limit
    yield (level.limit + _SURE * level.spread) / peak, _ROWS


def _step(sensor: Sensor) -> np.ndarray:
    """(rows,) what is left of a unit offset where the sensor's drift and cycles are taken off."""
    step = np.repeat([0.0, 1.0], [10 * _ROWS, _ROWS])
    return (step - sensor.artefact.tracked(step, np.isfinite(step))[0])[-_ROWS:]
