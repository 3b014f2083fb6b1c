"""Print the rows a second of `result.label`, start-up aside, on a table repeated to some length."""

import argparse
import time

import numpy as np
import pandas as pd

from fantom_cli import load_result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="a run folder of method=fantom")
    parser.add_argument("table", help="a CSV file with its variables")
    parser.add_argument("--rows", type=int, default=200_000)
    arguments = parser.parse_args()
    result, table = load_result(arguments.run), pd.read_csv(arguments.table)
    long = table.iloc[np.arange(arguments.rows) % len(table)].reset_index(drop=True)
    result.label(table)  # loads the libraries
    started = time.perf_counter()
    result.label(long)
    print(len(long) / (time.perf_counter() - started))


if __name__ == "__main__":
    main()
