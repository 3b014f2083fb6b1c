"""A stored model still labels, monitors and answers what if as its release did."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fantom_cli import load_result

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("format_*/mill.csv"))


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


def test_format_2_holds_every_array_that_its_release_writes():
    model = load_result(Path(__file__).parent / "format_2/runs/mill").model
    assert {"law_inner", "gauge_equation_weights", "profile_slopes", "filters"} <= set(model)


def test_it_labels_and_monitors(folder):
    then = pd.read_csv(folder / "mill_labels.csv")
    now = load_result(folder / "runs/mill").label(pd.read_csv(folder / "mill_today.csv")).regimes
    assert now["regime"].tolist() == then["regime"].tolist()
    np.testing.assert_allclose(now["probability"], then["probability"], atol=1e-3)
    for rows in (then, now):  # the fault begins at row 600
        assert rows["unfamiliar"][:600].mean() < 0.03 and rows["unfamiliar"][620:].mean() > 0.95
        assert rows["suspect"][600:].mode()[0] == "heat"


def test_it_answers_what_if(folder):
    result, then = load_result(folder / "runs/mill"), pd.read_csv(folder / "mill_effects.csv")
    now = pd.concat(result.effect("feed", "heat", steps=4, regime=k) for k in (0, 1))
    assert then["effect"].abs().max() > 0.5
    columns = ["effect", "low", "high"]
    np.testing.assert_allclose(now[columns], then[columns], atol=0.08)
    simulated = result.simulate(5000, do={"load": 1.0}).agg(["mean", "std"])
    then = pd.read_csv(folder / "mill_simulated.csv", index_col=0)
    np.testing.assert_allclose(simulated, then, atol=0.15)
