"""`dataset=dream3`: simulated gene expression (DREAM3 challenge 4; Prill et al., 2010)."""

import pandas as pd

from fantom_cli.data.field.published import ESRU, Benchmark, Case, Locate
from fantom_cli.data.folder import RECORDING

NETWORKS = ("ecoli1", "ecoli2", "yeast1", "yeast2", "yeast3")
RUN_ROWS = 21


def read(case: str, locate: Locate) -> Case:
    import torch

    size, network = map(str.capitalize, case.split("_"))
    path = locate(f"{ESRU}/dream3/Dream3TensorData/{size}{network}.pt")
    values = torch.load(path, weights_only=True)["TsData"].double().numpy()
    rows = pd.DataFrame(values).rename(columns=lambda column: f"G{column + 1}")
    path = locate(f"{ESRU}/dream3/TrueGeneNetworks/InSilico{size}-{network}.tsv")
    truth = pd.read_csv(path, sep="\t", header=None)
    links = list(zip(truth[0], truth[1], strict=True))
    return rows.assign(**{RECORDING: rows.index // RUN_ROWS}), links


SOURCE = Benchmark(
    "DREAM3, simulated gene expression",
    (
        "Prill et al. (2010), from eSRU's copy; no licence is stated for the data.",
        f"The rows are separate runs of {RUN_ROWS}. Self-links do not count here, as they do in "
        "some published figures.",
    ),
    read,
    suite=[f"size100_{network}" for network in NETWORKS],
    further=[f"size{size}_{network}" for size in (10, 50) for network in NETWORKS],
).source()
