"""Each part of the graph stage left out in turn, on a sample of the reference series.

FANTOM_REFERENCE_DIR=<folder with cases/ and bench/> python scripts/benchmark_ablation.py [PART ...]
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
from link_scores import link_f1, linked_pairs
from whole_run import print_header, print_row, reference

from fantom_cli import discover
from fantom_cli.methods.fantom.settings import REGIME_PARTS, Part

CASES = ("hetero_d10_k2", "weak_d10_k2", "signed_warped_d10_k2", "regimes_subtle")
SUITES = {
    "flaws": ("*/0",),
    "directions": ("*/memory",),
    "planted": ("*/[0-2]",),
    "graphs": ("daisy/*", "rivers/iller_danube_isar"),
    "unrelated": ("*/[0-3]",),
}
Trial = Callable[[list[str]], float]  # from the parts left out to a figure


def on_case(folder: Path, without: list[str]) -> float:
    """The F1 of the edges with their lags and regimes. The regimes are given."""
    frame = pd.read_csv(folder / "series.csv.gz")
    frame["regime"], numbers = pd.factorize(pd.read_csv(folder / "regimes.csv")["regime"])
    max_lag = json.loads((folder / "case.json").read_text("utf-8"))["max_lag"]
    edges = discover(
        frame, max_lag=max_lag, label_column="regime", known_regimes=True, without=without
    ).edges
    columns = ["regime", "cause", "effect", "lag", "kind"]
    found, true = (
        set(table[columns].itertuples(index=False))
        for table in (
            edges.assign(regime=numbers[edges["regime"]]),
            pd.read_csv(folder / "edges.csv").assign(kind="directed"),
        )
    )
    return 200 * len(found & true) / (len(found) + len(true))


def on_recording(path: Path, without: list[str]) -> float:
    """The F1 of the links, or their number where none is true."""
    truth: dict[str, Any] = json.loads(path.read_text("utf-8"))
    frame = pd.read_csv(path.with_suffix(".csv.gz"))
    edges = discover(frame, max_lag="auto", without=without).edges
    return link_f1(edges, truth) if truth["edges"] else len(linked_pairs(edges))


def trials() -> dict[str, dict[str, Trial]]:
    found: dict[str, dict[str, Trial]] = {
        "cases": {name: partial(on_case, reference("cases", name)) for name in CASES}
    }
    for suite, patterns in SUITES.items():
        folder = reference("bench", suite)
        paths = sorted(path for pattern in patterns for path in folder.glob(f"{pattern}.json"))
        found[suite] = {f"{p.parent.name}/{p.stem}": partial(on_recording, p) for p in paths}
    return found


def main() -> None:
    known = ["nothing", *(part for part in get_args(Part) if part not in REGIME_PARTS)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"from {', '.join(known)}; by default all")
    parts = parser.parse_args().parts or known
    if unknown := set(parts) - set(known):
        parser.error(f"there is no part {min(unknown)}: choose from {', '.join(known)}")
    suites = trials()
    print_header("Without", *(f"`{suite}`" for suite in suites))
    for part in parts:
        means = []
        for suite, own in suites.items():
            figures = []
            for name, trial in own.items():
                figures.append(trial([] if part == "nothing" else [part]))
                print(part, suite, name, f"{figures[-1]:.1f}", file=sys.stderr, flush=True)
            means.append(f"{np.mean(figures):.1f}")
        print_row(part, *means)


if __name__ == "__main__":
    main()
