"""Whether an arrow's score is the share of such arrows that are true, and survives rounding.

FANTOM_REFERENCE_DIR=<folder with bench/> python scripts/benchmark_scores.py [SUITE ...]
"""

import argparse
import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from whole_run import print_header, print_row, reference

from fantom_cli import discover

SUITES = ("graphs", "planted", "plants", "flaws")
BINS = (0.5, 0.7, 0.9, 0.99, 1.0)
FIRM = 0.9
JITTER = 1e-6  # of a column's size: several times the rounding of single precision


def arrows(frame: pd.DataFrame) -> pd.Series:
    """By cause and effect, the highest score of their directed edges."""
    edges = discover(frame, progress=False).edges.query("cause != effect and kind == 'directed'")
    return edges.groupby(["cause", "effect"])["score"].max()


def judged(case: Path) -> pd.DataFrame:
    """Each scored arrow, whether it is true, and its score once the columns are rounded anew."""
    truth, frame = json.loads(case.read_text("utf-8")), pd.read_csv(case.with_suffix(".csv.gz"))
    true, unknown = ({(a, b) for a, b in truth.get(key, ())} for key in ("edges", "unknown"))
    found, numbers = arrows(frame), frame.select_dtypes(float)
    factors = np.random.default_rng(0).normal(1, JITTER, numbers.shape[1])
    again = arrows(frame.assign(**numbers * factors))
    lines = [
        (score, pair in true, again.get(pair, 0.0))
        for pair, score in found.items()
        if pair not in unknown
    ]
    return pd.DataFrame(lines, columns=["score", "true", "again"]).astype(float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help="whose truths have edges")
    suites = parser.parse_args().suites
    names = [f"{low} to {high:g}" for low, high in pairwise(BINS)]
    print_header("True arrows, by score", *names, "Firm ones that rounding removes")
    for suite in suites:
        table = pd.concat(map(judged, sorted(reference("bench", suite).glob("*/*.json"))))
        bins = table.groupby(pd.cut(table["score"], BINS), observed=False)["true"]
        cells = [f"{own.sum():.0f} of {len(own)}" if len(own) else "" for _, own in bins]
        firm = table.query(f"score >= {FIRM}")
        print_row(suite, *cells, f"{(firm['again'] == 0).sum()} of {len(firm)}")


if __name__ == "__main__":
    main()
