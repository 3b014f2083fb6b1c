"""The reliability curve: whether an arrow's score is the share of such arrows that are true.

FANTOM_REFERENCE_DIR=<folder with bench/> python scripts/benchmark_scores.py [SUITE ...]
"""

import argparse
import json
from itertools import pairwise
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from whole_run import print_header, print_row, reference

from fantom_cli import discover

SUITES = ("field", "graphs", "planted", "plants", "mixed", "flaws")
BINS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1)


def judged(case: Path) -> pd.DataFrame:
    """Each ordered pair whose truth is known: its highest score, and whether it is true."""
    truth, frame = json.loads(case.read_text("utf-8")), pd.read_csv(case.with_suffix(".csv.gz"))
    true, unknown = ({(a, b) for a, b in truth.get(key, ())} for key in ("edges", "unknown"))
    runs = "recording" if "recording" in frame else None
    scores = discover(frame, id_column=runs).scores.query("cause != effect")
    highest = scores.groupby(["cause", "effect"])["score"].max()
    lines = [(score, pair in true) for pair, score in highest.items() if pair not in unknown]
    return pd.DataFrame(lines, columns=["score", "true"]).astype(float)


def binned(pairs: pd.DataFrame) -> pd.DataFrame:
    bins = pairs.groupby(pd.cut(pairs["score"], BINS, include_lowest=True), observed=False)
    return bins.mean().assign(count=bins.size())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help="whose truths have edges")
    parser.add_argument("--figure", type=Path, default=Path("docs/reliability.png"))
    asked = parser.parse_args()
    print_header("Percent true (pairs)", *(f"{low} to {high}" for low, high in pairwise(BINS)))
    pairs = {
        f"`{suite}`": pd.concat(map(judged, sorted(reference("bench", suite).glob("*/*.json"))))
        for suite in asked.suites
    }
    figure = Figure(figsize=(4.5, 4.5), layout="constrained")
    axes = figure.add_subplot(xlabel="Score of an arrow", ylabel="Share that is true")
    axes.axline((0, 0), (1, 1), color="gray", linestyle=":")
    for name, of_suite in (pairs | {"All": pd.concat(pairs)}).items():
        curve = binned(of_suite.reset_index(drop=True))
        cells = zip(curve["true"], curve["count"], strict=True)
        print_row(
            name, *(f"{100 * true:.0f} ({count:,})" if count else "" for true, count in cells)
        )
        style = {"color": "black", "marker": "o"} if name == "All" else {"linewidth": 0.8}
        axes.plot("score", "true", data=curve.dropna(), label=name.strip("`"), **style)
    axes.legend(frameon=False)
    figure.savefig(asked.figure, dpi=110)


if __name__ == "__main__":
    main()
