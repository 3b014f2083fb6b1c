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


LATEST = Path(__file__).parent / "format_3"
ASKED_ABOUT_ROWS = pytest.mark.parametrize("name", ["mill", "logger", "gait", "ripple"])


def asked(name):
    return load_result(LATEST / "runs" / name), pd.read_csv(LATEST / f"{name}_today.csv")


def test_format_3_holds_every_part_that_its_release_writes():
    models = [asked(name)[0].model for name in ("logger", "gait", "ripple")]
    parts = ["profile_slopes", "sensor_artefact_frequencies", "mechanism_frequencies"]
    parts += ["mechanism_partners", "mechanism_drift_span", "mechanism_log_scale_outer"]
    assert all(any(np.any(model.get(part, 0)) for model in models) for part in parts)


@ASKED_ABOUT_ROWS
def test_format_3_gives_its_labels_and_alarms(name):
    (result, today), then = asked(name), pd.read_csv(LATEST / f"{name}_labels.csv")
    now = result.label(today).regimes
    assert (now["regime"] == then["regime"]).mean() > 0.99
    assert (now["unfamiliar"] == then["unfamiliar"]).mean() > 0.95
    both = (now["unfamiliar"] == 1) & (then["unfamiliar"] == 1)
    assert (now["suspect"] != then["suspect"])[both].sum() <= 0.05 * both.sum()


@ASKED_ABOUT_ROWS
@pytest.mark.filterwarnings("ignore::fantom_cli.OpenAnswerWarning")
def test_format_3_gives_its_innovations_and_counterfactual(name):
    result, today = asked(name)
    then = pd.read_csv(LATEST / f"{name}_innovations.csv")
    assert (result.innovations(today) - then).abs().mean().max() < 0.05
    then = pd.read_csv(LATEST / f"{name}_counterfactual.csv").select_dtypes("number")
    errors = (result.counterfactual(today, regime=0, start=20)[then.columns] - then).abs().mean()
    # The release took a drift for noise, and rescaled it with the regime. Now it stays as it was.
    drifts = errors.index == "north"
    assert (errors <= np.where(drifts, 0.05, 0.003) * then.std()).all()


def test_format_3_gives_its_curve():
    now = asked("mill")[0].response("load", "heat")
    np.testing.assert_allclose(now, pd.read_csv(LATEST / "mill_response.csv"), atol=0.1)
