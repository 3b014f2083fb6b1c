"""CIM against the outputs of its author's R code."""

import json

import numpy as np
import pandas as pd
import pytest

from fantom_cli.core.method import Task
from fantom_cli.core.panel import Panel
from fantom_cli.methods.cim.cim import METHOD, CimSettings, run_cim
from fantom_cli.methods.cim.gcm import GcmTest, centred_ranks
from fantom_cli.methods.cim.oracle import Mixture, Oracle
from fantom_cli.methods.cim.search import Search

both_modes = pytest.mark.parametrize(
    ("compatible", "expected"), [(True, "reference_output"), (False, "default_output")]
)


def cases(reference_dir, name):
    return json.loads((reference_dir / "golden" / f"{name}_cases.json").read_text())["cases"]


def panel_of(reference_dir, case):
    frame = pd.read_csv(reference_dir / "golden" / case["csv"])
    return Panel(frame.to_numpy(), tuple(frame.columns), tuple(case["waves"]))


@both_modes
@pytest.mark.parametrize("number", range(30))
def test_oracle_case(reference_dir, number, compatible, expected):
    case = cases(reference_dir, "oracle")[number]
    mixture = Mixture(case["n_vertices"], case["components"], case["mixing"])
    not_ancestor = np.zeros((len(case["waves"]),) * 2, dtype=bool)
    for j, i in case["prior_not_ancestor"]:
        not_ancestor[j, i] = True
    settings = CimSettings(reference_compatible=compatible)
    oracle = Oracle(mixture, case["observed"], case["selection"])
    search = Search(oracle, case["waves"], settings, not_ancestor)
    run_cim(search, settings)
    assert search.graph.at == case[expected]


@both_modes
@pytest.mark.parametrize("number", range(3))
def test_data_case(reference_dir, number, compatible, expected):
    case = cases(reference_dir, "data")[number]
    settings = CimSettings(regressor="linear", reference_compatible=compatible)
    fit = METHOD.fit(panel_of(reference_dir, case), Task(), settings)
    assert fit.graph.marks.tolist() == case[expected]


@pytest.mark.parametrize("number", range(3))
def test_p_values(reference_dir, number):
    case = cases(reference_dir, "data")[number]
    test = GcmTest(centred_ranks(panel_of(reference_dir, case).values), "linear")
    for query in case["p_values"]:
        [p] = test.p_values(query["x"], query["y"], [tuple(query["given"])])
        assert p == pytest.approx(query["p"], rel=1e-6, abs=0)
