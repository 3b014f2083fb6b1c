"""What each table shows. Which runs it needs stands in its file in `conf/experiment/`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

Job = Mapping[str, str]  # one run's overrides, each value as Hydra reads it
Axes = Mapping[str, Callable[[Job], str]]  # a column's heading, and its text for a job


@dataclass(frozen=True)
class Metric:
    key: str  # in metrics.json
    heading: str
    digits: int = 1
    factor: float = 1.0


@dataclass(frozen=True)
class Panel:
    heading: str
    metrics: tuple[Metric, ...]


@dataclass(frozen=True)
class Layout:
    label: str
    panels: tuple[Panel, ...]
    axes: Axes = field(default_factory=dict)  # what tells rows apart, besides the method
    note: str = ""
    pooled: bool = False  # a last row for each method, over all of its cases
    figure: bool = False  # the paper draws bars and prints no number


def _edge_scores(kind: str) -> tuple[Metric, ...]:
    return (
        Metric(f"{kind}_shd", "SHD"),
        Metric(f"{kind}_f1", "F1 %", factor=100),
        Metric(f"{kind}_nhd", "NHD", 3),
        Metric(f"{kind}_ratio", "Ratio", 2),
    )


ACCURACY = Metric("regime_accuracy", "Regime accuracy %", factor=100)
COUNT = Metric("n_regimes", "Regimes")
SECONDS = Metric("fit_seconds", "Seconds", 0)
SEARCH_SECONDS = Metric("search_seconds", "Seconds", 3)
INST_F1 = Metric("inst_f1", "Inst. F1 %", factor=100)
LAG_F1 = Metric("lag_f1", "Lag F1 %", factor=100)
SUMMARY = Panel("", (INST_F1, LAG_F1, Metric("summary_f1", "Summary F1 %", factor=100), ACCURACY))
SHORT = (Metric("inst_shd", "Inst. SHD"), INST_F1, Metric("lag_shd", "Lag SHD"), LAG_F1, ACCURACY)
TAILS = tuple(Metric(key, key.capitalize(), 2) for key in ("sensitivity", "fallout", "distance"))
COUNTS = (
    Metric("n_scored_edges", "True edges scored"),
    Metric("n_adjacencies", "Adjacencies found"),
    Metric("adjacency_precision", "Adjacency precision", 2),
)

WINDOW_GRAPH = (
    Panel("Instantaneous edges, and regimes", (*_edge_scores("inst"), ACCURACY)),
    Panel("Lagged edges", _edge_scores("lag")),
)
BOTH_GRAPHS = (*WINDOW_GRAPH, Panel("Summary graph", _edge_scores("summary")))

DATA_NAMES = {"mixture": "simulated", "framingham": "Framingham", "stard": "STAR*D"}
NOISE: Axes = {"Noise": lambda job: job["dataset.noise"].replace("non_gaussian", "non-Gaussian")}
REGIMES: Axes = {"K": lambda job: job["dataset.n_regimes"]}
DATA: Axes = {"Data": lambda job: DATA_NAMES[job["dataset"]]}
WINDOWS: Axes = {
    "K": lambda job: str(len(job["dataset.regime_lengths"].split(","))),
    "Window": lambda job: job["method.window"],
    "Shortest": lambda job: job["method.min_regime_length"],
}
SCALING: Axes = {
    "Data": lambda job: "standardised" if job["dataset.standardise"] == "True" else "raw"
}


def _one(*metrics: Metric) -> tuple[Panel, ...]:
    return (Panel("", metrics),)


def _window_table(number: int) -> Layout:
    note = "The paper's seconds were measured on a Tesla V100."
    return Layout(f"FANTOM, Table {number}", _one(*SHORT, SECONDS), WINDOWS, note)


LAYOUTS = {
    "table1": Layout("FANTOM, Table 1", BOTH_GRAPHS, NOISE),
    "table2": Layout(
        "FANTOM, Table 2",
        _one(*(m for m in _edge_scores("summary") if m.heading != "NHD"), ACCURACY),
        note="fantom_paper_windtunnel has the paper's 8 lags, and the others the data set's own.",
    ),
    "table3": Layout(
        "FANTOM, Table 3",
        _one(ACCURACY, COUNT),
        {"Patient": lambda job: job["dataset.patient"]},
        "The paper does not say which of a patient's seizures it used. These runs take the first.",
        pooled=True,
    ),
    "table4": Layout(
        "FANTOM, Table 4",
        _one(*SHORT, COUNT),
        REGIMES,
        "Here the paper's dash means that the method collapsed to one regime.",
    ),
    "table5": _window_table(5),
    "table6": _window_table(6),
    "table7": Layout("FANTOM, Table 7", _one(*SHORT), {**REGIMES, **SCALING}),
    **{f"table{n}": Layout(f"FANTOM, Table {n}", WINDOW_GRAPH) for n in range(8, 14)},
    **{f"table{n}": Layout(f"FANTOM, Table {n}", BOTH_GRAPHS) for n in range(14, 20)},
    "table20": Layout(
        "FANTOM, Table 20",
        _one(*SHORT),
        {**REGIMES, "d": lambda job: job["dataset.n_nodes"]},
        "The paper merges the two lags before scoring. Here an edge at the wrong lag is wrong.",
    ),
    "figure14": Layout("FANTOM, Figure 14", _one(ACCURACY, COUNT), figure=True),
    "cim_figure6": Layout(
        "CIM, Figure 6",
        (*_one(*TAILS), Panel("What those shares rest on", COUNTS)),
        DATA,
        "A run on Framingham or STAR*D gives the mean over its bootstraps.",
        figure=True,
    ),
    "cim_figure7": Layout("CIM, Figure 7", _one(SEARCH_SECONDS), DATA, figure=True),
}
