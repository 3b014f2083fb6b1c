"""`method=fantom` on small series whose answer is known by construction."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli import discover, load_result
from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom import default
from fantom_cli.methods.fantom.segmentation import proposer, sample
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.stability import block_resample


def switching(order=(0, 1), length=500, seed=0):
    """a drives b, with a sign for each regime. b drives c in the same way throughout."""
    regime = np.repeat(order, length)
    a, b, c = np.random.default_rng(seed).uniform(-1.5, 1.5, (3, len(regime)))
    b += np.where(regime, -1.5, 1.5) * np.roll(a, 1)
    return pd.DataFrame({"a": a, "b": b, "c": c + 2 * np.tanh(b), "regime": regime})


def fit(frame, **settings):
    return discover(frame, label_column="regime", hardware="cpu", **settings)


def fit_graph(frame, **settings):
    return fit(frame, known_regimes=True, **settings)


def regimes(frame, n_regimes=None, **settings):
    series = Series(frame[["a", "b", "c"]].to_numpy(), ("a", "b", "c"))
    return proposer.Proposer(series, Task(n_regimes=n_regimes), EngineSettings(**settings))


def agreement(found, frame):
    same = np.mean(found.labels[1:] == frame["regime"][1:])
    return max(same, 1 - same)


def links(result):
    return set(result.edges[["regime", "cause", "effect", "lag"]].itertuples(index=False))


@pytest.fixture(scope="module")
def fitted():
    return fit(switching((0, 1, 0)))


def test_a_regime_recurs_and_has_its_graph(fitted):
    assert fitted.segments["regime"].tolist() == [0, 1, 0]
    assert fitted.metrics["regime_accuracy"] > 0.995
    assert links(fitted) == {(k, *edge) for k in (0, 1) for edge in [("a", "b", 1), ("b", "c", 0)]}


def test_the_tables_name_the_count_and_the_one_changed_mechanism(fitted):
    counts = fitted.tables["regime_counts"].set_index("n_regimes")
    assert counts["evidence"].idxmax() == counts["chosen"].idxmax() == 2
    assert {1, 2, 3} <= set(counts.index)
    assert fitted.tables["mechanism_changes"].query("changed")["variable"].tolist() == ["b"]


def test_the_two_directions_of_an_edge_share_one_probability(fitted):
    now = fitted.scores.query("regime == 0 and lag == 0")
    matrix = now.pivot(index="cause", columns="effect", values="score").fillna(0).to_numpy()
    assert matrix.min() >= 0 and (matrix + matrix.T).max() <= 1 + 1e-9


def test_a_saved_model_labels_another_recording_by_column_name(fitted, tmp_path):
    saved, new = load_result(fitted.save(tmp_path / "run")), switching((1, 0, 1), 300, seed=1)
    assert np.mean(saved.label(new[["c", "a", "b"]]).regimes["regime"] == new["regime"]) > 0.99
    assert (saved.label(new[:300]).regimes["regime"] == 1).all()
    with pytest.raises(InputError, match="lacks b"):
        saved.label(new[["a", "c"]])


SPOILERS = {
    "drift": lambda x, rng: x + 0.3 * rng.normal(size=x.shape).cumsum(0),
    "autocorrelation": lambda x, rng: np.hstack(
        [x[:, :1], lfilter([1], [1, -0.95], x[:, 1:], axis=0)]
    ),
    "quantisation": lambda x, rng: x.round(),
    "heavy tails": lambda x, rng: x + 0.3 * rng.standard_t(2, x.shape),
    "an outlier": lambda x, rng: x + 1e3 * (np.arange(x.size) == 901).reshape(x.shape),
    "a huge value": lambda x, rng: x + 1e9 * (np.arange(x.size) == 901).reshape(x.shape),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("order", [(0, 0), (0, 1)])
def test_the_regimes_survive_what_sensors_do(spoiler, order):
    frame, names = switching(order, 1000), ["a", "b", "c"]
    frame[names] = SPOILERS[spoiler](frame[names].to_numpy(), np.random.default_rng(1))
    found = regimes(frame)
    assert found.labels.max() == max(order) and agreement(found, frame) > 0.99


def test_a_rare_event_in_an_otherwise_constant_column_is_no_regime():
    frame = switching(length=700)
    frame["c"] = 5.0 * (frame.index == 100)
    assert agreement(regimes(frame), frame) > 0.99


@pytest.mark.parametrize("step", [0, 4])
def test_a_step_in_an_autocorrelated_level_is_not_taken_for_drift(step):
    noise = np.random.default_rng(0).normal(size=(1500, 3))
    frame = pd.DataFrame(lfilter([0.44], [1, -0.9], noise, axis=0), columns=["a", "b", "c"])
    frame["regime"] = (frame.index // 500 == 1) & (step > 0)
    frame["a"] += step * frame["regime"]
    assert agreement(regimes(frame), frame) > 0.99


def test_regimes_that_alternate_faster_than_the_window_are_found():
    frame = switching((0, 1) * 8, 100)
    assert agreement(regimes(frame), frame) > 0.97


def test_a_huge_value_leaves_the_graph_as_it_was():
    frame = switching((0,))
    frame.loc[200, "b"] = 1e9
    assert links(fit_graph(frame)) == {(0, "a", "b", 1), (0, "b", "c", 0)}


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_given_count_is_kept_whatever_the_evidence(count):
    assert len(np.unique(regimes(switching(), count).labels[1:])) == count


def test_a_long_series_is_searched_thinned_and_labelled_row_by_row(monkeypatch):
    monkeypatch.setattr(sample, "_SEARCH_ROWS", 1000)
    assert fit(switching(length=2003)).metrics["regime_accuracy"] > 0.999


def test_short_recordings_each_take_a_shared_regime():
    order = np.random.default_rng(0).integers(2, size=60)
    frame = switching(order, 40).assign(subject=np.repeat(np.arange(60), 40))
    assert fit(frame, id_column="subject").metrics["regime_accuracy"] > 0.99


def test_segments_are_no_shorter_than_asked():
    labels = regimes(switching((0, 1, 0, 0, 1, 1), 100), min_regime_length=150).labels[1:]
    assert np.diff([0, *np.flatnonzero(np.diff(labels)) + 1, len(labels)]).min() >= 150


def test_a_quantised_or_binary_effect_keeps_its_cause():
    frame = switching((0,), 1000)
    frame["c"] = (frame["c"] > 0).astype(float)
    frame["a"] = frame["a"].round()
    assert {(cause, effect) for _, cause, effect, _ in links(fit_graph(frame))} == {
        ("a", "b"),
        ("b", "c"),
    }


@pytest.mark.parametrize("refine", [True, False])
def test_an_edge_required_at_any_lag_appears_against_the_data(refine):
    result = fit_graph(switching((0,)), require=[{"cause": "c", "effect": "a"}], refine=refine)
    assert len(result.edges.query("cause == 'c' and effect == 'a'")) == 1


@pytest.mark.parametrize("kind", ["restarts", "bootstraps"])
def test_clear_edges_are_stable(kind):
    edges = fit_graph(switching((0,)), **{kind: 2}).edges
    assert edges["stability"].tolist() == [1.0, 1.0]


def test_a_block_resample_draws_runs_of_the_rows():
    rows = np.arange(100, 500)
    drawn = block_resample(rows, np.random.default_rng(0))
    assert len(drawn) == 400 and set(drawn) < set(rows)
    assert np.mean(np.diff(drawn) == 1) > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_regimes": 3, "min_regime_length": 400}, "cannot hold 3 regimes"),
        ({"window": 900}, "window must be between"),
        ({"restarts": 2, "bootstraps": 2}, "not both"),
        ({"n_regimes": 2, "max_regimes": 5}, "max_regimes=5 has no effect"),
        ({"known_regimes": True, "window": 100}, "window=100 has no effect"),
    ],
)
def test_settings_that_cannot_apply_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        fit(switching(), **settings)


def test_a_resumed_fit_repeats_no_training():
    class Keeper(Monitor):
        def checkpoint_due(self):
            return True

        def save_checkpoint(self, name, state):
            saved[name] = state

        def load_checkpoint(self, name):
            return saved.get(name)

    saved, monitors = {}, (Keeper(), Keeper())
    series = Series(switching().to_numpy()[:, :3], ("a", "b", "c"))
    first, again = (
        default.fit(series, Task(monitor=m), EngineSettings(refine=False, steps=40))
        for m in monitors
    )
    np.testing.assert_array_equal(first.graph.scores, again.graph.scores)
    assert monitors[0].curves and not monitors[1].curves
