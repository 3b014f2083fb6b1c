"""A rough forecast of the CPU time that the tables' runs take."""

from collections.abc import Iterable, Mapping
from statistics import mean
from typing import Any, NamedTuple

from fantom_cli import registry
from fantom_cli.comparison.papers.results import Run
from fantom_cli.data.synthetic import PAPER_LENGTHS
from fantom_cli.methods.baselines import rpcmci


class Cost(NamedTuple):
    seconds: float  # for a run of Table 1, on one core of a 2.6 GHz Xeon
    power: float  # of the number of variables, or of lags, by which that grows


TABLE_1_ROWS, TABLE_1_VARIABLES = 6000, 10
# The networks' costs are from timing their steps at 10 and 40 variables. The other methods' powers
# are guesses from their algorithms.
FLOW = Cost(1250, 1.5)
COSTS = {
    "fantom_paper_gauss": Cost(320, 1.0),
    "fantom_paper_non_gaussian": Cost(320, 1.0),
    "fantom_paper_spline": Cost(320, 1.0),
    "rhino": Cost(340, 1.4),
    "fantom": Cost(40, 1.0),
    "castor": Cost(100, 2.0),
    "pcmci_plus": Cost(150, 2.0),
    "cdnod": Cost(25, 2.0),
}
QUICK = Cost(5, 1.0)
WAVE_SECONDS = 2.0  # for each search
REAL_SIZES = {"windtunnel": (20_000, 16), "tusz": (25_000, 19)}  # rows and variables


def core_hours(runs: Iterable[Run]) -> float:
    return sum(_seconds(run.config) for run in runs) / 3600


def _seconds(config: Mapping[str, Any]) -> float:
    method, limit = config["method"], config["time_limit"] or float("inf")
    name = method["name"]
    if "panel" in registry.entry("method", name)[0].takes:
        return WAVE_SECONDS * (1 + method["bootstraps"])
    n_rows, n_variables = _size(config["dataset"])
    if name == "rpcmci":
        n_regimes = config["n_regimes"]
        if rpcmci.gigabytes(n_rows, n_regimes) > method["max_memory_gb"]:
            return 0  # it refuses
        rounds = method["iterations"] * method["restarts"]
        return min(rpcmci.longest_seconds(n_rows, n_regimes, rounds), limit)
    cost = COSTS.get(name, FLOW if name.startswith("fantom_paper") else QUICK)
    width = n_variables * (config["max_lag"] + 1) / (2 * TABLE_1_VARIABLES)
    # The published search trains a network for each window, so longer windows make up for rows.
    windows = 1000 / (method.get("window") or 1000) if name.startswith("fantom_paper") else 1
    return min(cost.seconds * n_rows / TABLE_1_ROWS * windows * width**cost.power, limit)


def _size(dataset: Mapping[str, Any]) -> tuple[int, int]:
    """Rows and variables, without reading or drawing the data."""
    if dataset["name"] != "synthetic":
        return REAL_SIZES.get(dataset["name"], (TABLE_1_ROWS, TABLE_1_VARIABLES))
    lengths = dataset["regime_lengths"] or mean(PAPER_LENGTHS)
    n_rows = sum(lengths) if isinstance(lengths, list) else lengths * dataset["n_regimes"]
    return int(n_rows), dataset["n_nodes"]
