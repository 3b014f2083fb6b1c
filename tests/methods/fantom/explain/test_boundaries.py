"""The interval of a switch, against the true row. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli import discover
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.explain.boundaries import boundaries
from fantom_cli.report.story import tell

ROWS = np.arange(1000)


@pytest.mark.parametrize(("shift", "memory"), [(0.5, 0.0), (1.0, 0.0), (1.0, 0.6)])
def test_it_holds_the_true_row_even_where_the_model_overlooks_a_memory(shift, memory):
    covered, widths = [], []
    for noise in np.random.default_rng(0).normal(size=(300, len(ROWS))):
        x = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise) + shift * (ROWS >= 400)
        density = -np.square(x[:, None] - [0, shift]) / 2
        best = 1 + np.argmax(np.cumsum(density @ [1, -1]))
        found = boundaries(density, 1 * (best <= ROWS), Series(x[:, None], ("x",)))
        covered.append(found["earliest_row"][0] <= 400 <= found["latest_row"][0])
        widths.append(found["latest_row"][0] - found["earliest_row"][0])
    assert 0.92 < np.mean(covered) < 0.995
    assert np.median(widths) < 22 * (1 + memory) / (1 - memory) / shift**2  # Bai's (1997) width


def test_the_headline_gives_a_wide_one_in_the_rows_of_the_file():
    x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    y = np.roll(x, 1) + noise + 0.5 * (np.arange(3000) >= 1800)
    frame = pd.DataFrame({"time": pd.date_range("2024", periods=3000, freq="min"), "x": x, "y": y})
    result = discover(frame.drop(range(50, 1000, 10))[::-1])
    ((switch, earliest, latest),) = result.tables["boundaries"].filter(like="row").to_numpy()
    assert switch == result.segments["start_row"][1] and earliest >= 1199 >= latest
    assert f"only between {frame['time'][2999 - earliest]} and" in " ".join(tell(result))
