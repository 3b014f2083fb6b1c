import numpy as np
import pandas as pd
import pytest

from fantom_cli import discover
from fantom_cli.report.page import render_page


@pytest.fixture(scope="session")
def plant():
    """A simulated recording with lost rows, and its fit. The valve's gain falls from 2 to 0.5."""
    rng = np.random.default_rng(0)
    valve, flow, heat = rng.laplace(size=(3, 1200)) * [[1], [0.2], [0.2]]
    valve += 3
    flow[2:] += np.repeat([2, 0.5], 600)[2:] * valve[:-2]
    for row in range(1, 1200):
        heat[row] += 0.5 * heat[row - 1] + 0.3 * flow[row - 1]
    time = pd.date_range("2024-03-01", periods=1200, freq="min")
    frame = pd.DataFrame({"time": time, "<b>valve</b>": valve, "flow": flow, "$heat$": heat})
    frame = frame[(rng.random(1200) > 0.03) & (frame.index > 20)].reset_index(drop=True)
    return frame, discover(frame, max_lag=2)


@pytest.fixture(scope="session")
def plant_page(plant):
    return render_page(plant[1], plant[1].dataset)
