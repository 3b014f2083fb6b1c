"""The default method from the fit to the folder, with gaps, long delays and tiny values."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fantom_cli import discover, load_result
from fantom_cli.core.errors import InputError

pytestmark = pytest.mark.usefixtures("workspace", "no_reports")


def recording(order, length, seed):
    rng, regime = np.random.default_rng(seed), np.repeat(order, length)
    rain, level, gauge, tide = rng.uniform(-1, 1, (4, len(regime)))
    level += 1.5 * np.roll(rain, 30) + 4 * regime
    tide += np.sin(np.arange(len(regime)) * 2 * np.pi / 24)
    frame = pd.DataFrame({"rain": rain, "level": level, "tide": tide})
    frame = frame.mask(rng.random(frame.shape) < 0.2)
    return frame.assign(gauge=np.where(frame.index % 5, np.nan, gauge), regime=regime)


@cache
def fitted():
    frame = recording((0, 1), 900, 0)
    return discover(frame, max_lag="auto", label_column="regime", hardware="cpu")


def test_everything_after_the_fit_works():
    result = load_result(fitted().save("out"))
    assert result == fitted() and result.run["max_lag"] >= 30
    assert [text for text in result.warnings if not text.startswith("Missing values")] == []
    assert result.metrics["regime_accuracy"] > 0.98 and "heldout_loglik" in result.metrics
    explained = result.tables["residuals"].query("variable == 'level'")["explained"]
    assert explained.tolist() == pytest.approx([0.69, 0.69], abs=0.08)
    assert "a cycle of 24 rows in tide" in result.run["findings"][-1]


def test_the_model_labels_a_gappy_recording_from_its_first_rows():
    today = recording((1, 0), (60, 200), 1)
    result = fitted()
    brief = replace(result, model=result.model | {"chain_shortest": np.array([15])})
    labelled = brief.label(today)
    assert (labelled.regimes["regime"] == today["regime"]).mean() > 0.95
    assert labelled.tables.keys() == {"background", "backtest", "sensitivity"}


def test_a_model_of_format_1_bridges_no_gap():
    stored = Path(__file__).parents[1] / "release" / "format_1"
    today = pd.read_csv(stored / "today.csv")
    today.loc[::2, "heat"] = np.nan
    with pytest.raises(InputError, match="no complete row"):
        load_result(stored / "runs" / "default").label(today)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_tiny_column_is_fitted_as_at_any_scale_or_else_refused_by_name(frame):
    usual, tiny = (discover(frame * [1, scale, 1], max_lag="auto") for scale in (1, 1e-140))
    columns = ["cause", "effect", "lag", "kind"]
    pd.testing.assert_frame_equal(tiny.edges[columns], usual.edges[columns])
    unit = {"a": 1, "b": 1e-140, "c": 1}
    scales = usual.edges["effect"].map(unit) / usual.edges["cause"].map(unit)
    np.testing.assert_allclose(tiny.edges["strength"], usual.edges["strength"] * scales, rtol=0.01)
    assert load_result(tiny.save("out")).warnings == usual.warnings
    with pytest.raises(InputError, match="'b' varies by only"):
        discover(frame * [1, 1e-300, 1], max_lag="auto")


def test_a_short_max_lag_is_warned_of_once():
    values = np.random.default_rng(0).normal(size=(400, 2))
    values[5:, 1] += values[:-5, 0]
    warnings = discover(values, max_lag=1, n_regimes=1).warnings
    (advice,) = [text for text in warnings if "max_lag" in text]
    assert "'x1' follows 'x0' at lag 5" in advice
