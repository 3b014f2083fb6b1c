"""`dataset=netsim`: simulated fMRI (Smith et al., NeuroImage 54, 2011)."""

import numpy as np
import pandas as pd

from fantom_cli.data.field.published import ESRU, TCDF, Benchmark, Case, Locate
from fantom_cli.data.folder import RECORDING

POOLED = "pooled_1_to_5"


def read(case: str, locate: Locate) -> Case:
    if case == POOLED:
        subjects = [read(f"subject{number}", locate) for number in range(1, 6)]
        frames = [rows.assign(**{RECORDING: at}) for at, (rows, _) in enumerate(subjects)]
        return pd.concat(frames, ignore_index=True), subjects[0][1]
    if case.startswith("subject"):
        with np.load(locate(f"{ESRU}/netsim/sim3_subject_{int(case[7:])}.npz")) as arrays:
            rows, links = pd.DataFrame(arrays["X_np"].T), np.argwhere(arrays["Gref"])
    else:
        rows = pd.read_csv(locate(f"{TCDF}/fMRI/timeseries{int(case[3:])}.csv"))
        truth = pd.read_csv(locate(f"{TCDF}/fMRI/sim{int(case[3:])}_gt_processed.csv"), header=None)
        links = truth[[0, 1]].to_numpy()
    # Both copies put the effect first, though TCDF's own loader reads it as the cause.
    return rows.add_prefix("x"), [(f"x{cause}", f"x{effect}") for effect, cause in links]


SOURCE = Benchmark(
    "NetSim, simulated fMRI",
    (
        "Smith et al. (2011), from the copies of TCDF and eSRU; no licence is stated for the data.",
        "The truth points as in Smith's files. TCDF's truth files are reversed, and so are the "
        "oriented scores of papers that read them as they stand.",
    ),
    read,
    suite=[f"sim{number:02}" for number in range(1, 29)],
    further=[*(f"subject{number:02}" for number in range(50)), POOLED],
).source()
