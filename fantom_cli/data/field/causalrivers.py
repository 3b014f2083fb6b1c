"""`dataset=causalrivers`: the Elbe flood of autumn 2024 (Stein et al., ICLR 2025)."""

import numpy as np
import pandas as pd

from fantom_cli.data.field.published import Benchmark, Case, Locate

COPY = (
    "jultrishyyy/Time-Series-Causal-Discovery-via-Differentiable-Permutations/"
    "e2201ea733665896f6bd3efaf6ed4fd7639aa891/data/Flood"
)
SETS = [f"five_{number:04}" for number in range(2139)]  # every connected set of five gauges
SAMPLE = SETS[::70]


def read(case: str, locate: Locate) -> Case:
    rows = pd.read_csv(locate(f"{COPY}/rivers_ts_flood.csv"), index_col="datetime").add_prefix("g")
    matrix = np.load(locate(f"{COPY}/summary_matrix.npy"))
    links = [(rows.columns[cause], rows.columns[effect]) for effect, cause in np.argwhere(matrix)]
    gauges = connected_sets(links, 5)[SETS.index(case)] if case in SETS else list(rows)
    return rows[gauges].reset_index(drop=True), [link for link in links if {*link} <= {*gauges}]


def connected_sets(links: list[tuple[str, str]], size: int) -> list[list[str]]:
    """Every connected set of `size` gauges, sorted by name."""
    sets = pairs = set(map(frozenset, links))
    for _ in range(size - 2):
        sets = {gauges | pair for gauges in sets for pair in pairs if len(gauges & pair) == 1}
    return sorted(map(sorted, sets))


SOURCE = Benchmark(
    "CausalRivers, real discharge during a flood",
    (
        "Stein et al. (2025), under the Datenlizenz Deutschland, attribution 2.0.",
        "Only the next gauge downstream counts as an effect. It nearly always carries more water, "
        "so a method that reads the units can score well by them alone.",
    ),
    read,
    suite=SAMPLE,
    further=["all_42", *(case for case in SETS if case not in SAMPLE)],
).source()
