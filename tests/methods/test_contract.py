"""The package's own choices under its contract. A new file in conf/method needs no change here."""

import subprocess
import sys

import pytest

from fantom_cli import discover, registry
from fantom_cli.contract import MethodUnderTest, SourceUnderTest, parametrize_with_promises
from fantom_cli.contract.series import looped

# Settings that are enough for the easy series here. A preset takes those of its method.
BRIEF_LAGRANGIAN = {
    **{"rounds": 1, "round_steps": 250, "batch_size": 32, "hidden": 16},
    **{"learning_rate": 0.01, "temperature": 1.0, "sparsity": 2.5, "sparsity_warmup": 0.0},
}
QUICK = {
    "fantom_paper": BRIEF_LAGRANGIAN,
    "rhino": BRIEF_LAGRANGIAN | {"sparsity": 10.0},  # or absent edges score about 0.5
    "castor": {"iterations": 4, "steps": 30},
    "rpcmci": {"iterations": 1, "restarts": 1},
}
# More steps in the same time, for the harder promises. The preset for EEG keeps the 128 bins.
STEADIER = {"fantom_paper": {"bins": 8, "round_steps": 350}}
VARIANTS = {
    "castor:nonlinear": {"linear": False, "steps": 15, "iterations": 1, "hidden": 4},
    "pcmci_plus:nonlinear": {"test": "rcot"},
}
NO_GRAPH = {"hmm", "kcp"}
NEVER_CYCLIC = {"castor", "dynotears", "fantom", "fantom_paper", "rhino", "varlingam"}
# The promises that a method does not make, each with its reason.
EXEMPT = {
    ("rpcmci", "switch"): "quadratic in rows; its own tests use a shorter series",
    ("rpcmci", "stationary"): "is told the number of regimes",
    ("rpcmci", "lag_0"): "finds lagged edges only",
    ("var_granger", "lag_0"): "finds lagged edges only",
    ("castor:nonlinear", "switch"): "one network can fit both levels; its own tests flip a sign",
    ("castor:nonlinear", "stationary"): "merges by the same rule as the linear model",
    ("fantom_paper", "switch"): "its soft prior blurs a boundary; its own tests allow for that",
    ("fantom_paper", "stationary"): "the published search never gets below two regimes",
}
# A preset differs from its method in settings only, so it is fitted once at most.
WITHOUT_A_FIT = ("refusals", "progress")
OF_A_PRESET = ("direction_and_lag", "result_files", *WITHOUT_A_FIT)
ONLY = {
    "complete": ("result_files", "repeatable", *WITHOUT_A_FIT),  # it ignores the data
    "fantom_paper_non_gaussian": WITHOUT_A_FIT,  # under QUICK it equals fantom_paper_spline
    "fantom_paper_windtunnel": WITHOUT_A_FIT,  # fantom_paper is fitted with its 8 bins
    # It is fantom_paper with another noise and one given regime, which selects its rows.
    "rhino": (*OF_A_PRESET, "joins_and_gaps"),
}


def under_test(name):
    method, preset = registry.entry("method", name.partition(":")[0])
    family = registry.name_of(method)
    only = OF_A_PRESET if name != family and name not in VARIANTS else None
    return MethodUnderTest(
        method,
        preset | QUICK.get(family, {}) | STEADIER.get(name, {}) | VARIANTS.get(name, {}),
        {promise: reason for (other, promise), reason in EXEMPT.items() if other == name},
        finds_graph=name not in NO_GRAPH,
        acyclic=family in NEVER_CYCLIC,
        only=ONLY.get(name, only),
        name=name,
    )


@parametrize_with_promises(*map(under_test, [*registry.choices("method"), *VARIANTS]))
def test_method(promise):
    promise()


@parametrize_with_promises(
    SourceUnderTest(registry.entry("dataset", "synthetic")[0], {"regime_lengths": 50}),
    SourceUnderTest(registry.entry("dataset", "mixture")[0]),
)
def test_data_set(promise):
    promise()


@pytest.mark.parametrize("name", ["pcmci_plus", "pcmci_plus:nonlinear", "cdnod"])
def test_a_test_of_independence_leaves_a_gaussian_pair_undirected(name):
    edges = discover(looped(), name.partition(":")[0], **VARIANTS.get(name, {})).edges
    assert edges.query("cause == 'x' and effect == 'y'")["kind"].tolist() == ["undirected"]


def test_no_method_loads_its_library_before_it_runs():
    script = (
        "import sys; from fantom_cli import registry;"
        "[registry.entry('method', name) for name in registry.choices('method')];"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"causallearn", "ortools", "ruptures", "scipy", "sklearn", "tigramite", "torch", "zuko"}
    heavy |= {"hmmlearn", "statsmodels"}
    assert not heavy & set(loaded)
