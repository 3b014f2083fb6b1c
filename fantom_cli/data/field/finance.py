"""`dataset=finance`: simulated returns (Kleinberg, Causality, Probability, and Time, 2013)."""

import pandas as pd

from fantom_cli.data.field.published import TCDF, Benchmark, Case, Locate


def read(case: str, locate: Locate) -> Case:
    name = case if case == "manyinputs" else f"random-rels_{case.removeprefix('rels_')}"
    stem = f"{TCDF}/Finance/{name}"
    rows = pd.read_csv(locate(f"{stem}_returns30007000_header.csv"))
    truth = pd.read_csv(locate(f"{stem}.csv"), header=None)
    return rows, [(f"S{cause}", f"S{effect}") for cause, effect, _ in truth.to_numpy()]


SOURCE = Benchmark(
    "Finance CPT, simulated daily returns",
    (
        "Kleinberg (2013), from TCDF's copy, under CC BY-NC 3.0: not for commercial use.",
        "Three unrecorded market factors act on every column within the same row.",
    ),
    read,
    suite=[  # each has a letter, or the command line would read 40_1 as the number 401
        *(f"20_1{letter}" for letter in "ABCDE"),
        *("rels_20_1_3", "rels_40_1", "rels_40_1_3", "manyinputs"),
    ],
).source()
