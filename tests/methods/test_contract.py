"""What every method promises. A new file in conf/method is tested here without a change.

Fits are the cost of this suite, so each series serves several promises.
"""

import dataclasses
import json
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest

from fantom_cli import discover, load_result, registry
from fantom_cli.core.errors import InputError, TimedOut
from fantom_cli.core.graph import is_acyclic
from fantom_cli.core.method import Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.series import Series

# Settings that are enough for the easy series here. A preset takes those of its method.
BRIEF_LAGRANGIAN = {
    **{"rounds": 1, "round_steps": 250, "batch_size": 32, "hidden": 16},
    **{"learning_rate": 0.01, "temperature": 1.0, "sparsity": 2.5, "sparsity_warmup": 0.0},
}
QUICK = {
    "fantom_paper": BRIEF_LAGRANGIAN,
    "rhino": BRIEF_LAGRANGIAN | {"sparsity": 10.0},  # or absent edges score about 0.5
    "castor": {"iterations": 4},
    "fantom": {},
    "rpcmci": {"iterations": 2, "restarts": 1},
}
VARIANTS = {
    "castor:nonlinear": {"linear": False, "steps": 25, "iterations": 2},
    "pcmci_plus:nonlinear": {"test": "rcot"},
}
NO_GRAPH = {"hmm", "kcp"}
BLIND = {"complete"}  # its graph ignores the data
NEVER_CYCLIC = {"castor", "dynotears", "fantom", "fantom_paper", "rhino", "varlingam"}
# The promises that a method does not make, each with its reason.
EXEMPT = {
    ("rpcmci", "switch"): "quadratic in rows; its own tests use a shorter series",
    ("rpcmci", "stationary"): "is told the number of regimes",
    ("rpcmci", "lag_0"): "finds lagged edges only",
    ("castor:nonlinear", "switch"): "one network can fit both levels; its own tests flip a sign",
    ("castor:nonlinear", "stationary"): "merges by the same rule as the linear model",
    ("fantom_paper", "switch"): "its soft prior blurs a boundary; its own tests allow for that",
    ("fantom_paper", "stationary"): "the published search never gets below two regimes",
}

A, B, C = "a", "b (mV)", "Ç"
NAMES = registry.choices("method")


def method_of(name):
    return registry.entry("method", name.partition(":")[0])[0]


def family(name):
    """The plainest choice that runs the same code: presets differ from it in settings only."""
    return min((other for other in NAMES if method_of(other) is method_of(name)), key=len)


EVERY = [*NAMES, *VARIANTS]
DISTINCT = [name for name in EVERY if name in VARIANTS or family(name) == name]
GRAPHS = [name for name in DISTINCT if name not in NO_GRAPH | BLIND]
SERIES_GRAPHS = [name for name in GRAPHS if "panel" not in method_of(name).takes]


def promising(promise, names):
    return pytest.mark.parametrize("name", [n for n in names if (n, promise) not in EXEMPT])


def honouring(option):
    return [name for name in DISTINCT if option in method_of(name).honours and name not in BLIND]


def quick(name):
    return QUICK.get(family(name), {}) | QUICK.get(name, {}) | VARIANTS.get(name, {})


def run(name, frame, **options):
    return discover(frame, name.partition(":")[0], hardware="cpu", **quick(name) | options)


def run_stationary(name, frame, **options):
    one = {"n_regimes": 1} if "n_regimes" in method_of(name).honours else {}
    return run(name, frame, **one | options)


def links(result, regime=0):
    """(cause, effect, lag) without the waves; the lag of a summary edge is None."""
    return {
        (e.cause.partition("@")[0], e.effect.partition("@")[0], None if pd.isna(e.lag) else e.lag)
        for e in result.edges[result.edges["regime"] == regime].itertuples()
    }


def pairs(result, regime=0):
    return {link[:2] for link in links(result, regime)}


def warned(result, *words):
    return any(all(word in warning for word in words) for warning in result.warnings)


def noise(n_rows, *names):
    return pd.DataFrame(np.random.default_rng(1).normal(size=(n_rows, len(names))), columns=names)


def past(column, lag=1):
    return column.shift(lag, fill_value=0.0)


def chain(n_rows=400):
    """A drives B at lag 1, and B drives C at lag 2."""
    frame = noise(n_rows, A, B, C)
    frame[B] += 0.8 * past(frame[A])
    frame[C] += 0.8 * past(frame[B], 2)
    return frame


def switching():
    """At row 1003 a turns from driving b to driving c, the levels jump and a sensor sticks."""
    frame = noise(1600, "a", "b", "c", "sticks")
    late = frame.index >= 1003
    frame["b"] += np.where(late, 12, 0.9 * past(frame["a"]))
    frame["c"] += np.where(late, 0.9 * past(frame["a"]) - 12, 0)
    frame.loc[late, "sticks"] = 0.0
    valve = np.random.default_rng(2).integers(2, size=len(frame))
    return frame.assign(dead=3.0, valve=valve, regime=late.astype(int))


@cache
def on_chain(name):
    return run_stationary(name, chain(), max_lag=2, seed=0)


@pytest.mark.parametrize("name", [name for name in EVERY if name not in NO_GRAPH | BLIND])
def test_direction_lag_and_names(name):
    result = on_chain(name)
    lags = (None, None) if result.run["summary"] else (1, 2)
    assert {(A, B, lags[0]), (B, C, lags[1])} <= links(result)
    assert not {(B, A), (C, B)} & pairs(result)
    assert np.isfinite(result.edges["score"]).all()


@pytest.mark.parametrize("name", EVERY)
def test_result_files(name, tmp_path):
    result = on_chain(name)
    folder = result.save(tmp_path / "run")
    edges, regimes = (pd.read_csv(folder / file) for file in ("edges.csv", "regimes.csv"))
    assert list(edges)[:6] == ["regime", "cause", "effect", "lag", "kind", "score"]
    assert {"strength", "strength_low", "strength_high", "share"} <= set(edges)
    assert set(edges["kind"]) <= {"directed", "undirected", "bidirected", "conflict", "partial"}
    assert edges.empty == (name in NO_GRAPH)
    assert list(regimes)[:4] == ["row", "time", "regime", "probability"]
    assert regimes["row"].tolist() == list(range(400))
    assert (regimes["regime"] == 0).all() and regimes["probability"].between(0, 1).all()
    assert pd.read_csv(folder / "segments.csv")["rows"].tolist() == [400]
    assert {"n_regimes", "fit_seconds"} <= set(json.loads((folder / "metrics.json").read_text()))
    record = json.loads((folder / "run.json").read_text("utf-8"))
    assert record["status"] == "finished" and record["score_meaning"]
    assert not any(" failed " in warning for warning in record["warnings"])
    assert (folder / "report.html").stat().st_size > 0
    pd.testing.assert_frame_equal(load_result(folder).edges, result.edges)


@pytest.mark.parametrize("name", DISTINCT)
def test_seed_zero_twice_gives_the_same_tables(name):
    first = on_chain(name)
    np.random.seed(123)  # nothing may depend on the global generator
    again = run_stationary(name, chain(), max_lag=2, seed=0)
    for key, table in first.frames().items():
        pd.testing.assert_frame_equal(table, again.frames()[key], check_exact=True)


@pytest.mark.parametrize("name", GRAPHS)
def test_order_and_units_of_columns_do_not_matter(name):
    frame = chain()[[C, A, B]]
    frame[B] *= 1000
    assert links(run_stationary(name, frame, max_lag=2)) == links(on_chain(name))


@pytest.mark.parametrize("name", GRAPHS)
def test_no_lag_crosses_a_join_or_a_gap(name):
    """Across joins a seems to drive c, and across gaps b seems to. Only a to b is real."""
    lengths = [200, *[5, 6, 7] * 30]
    frame = noise(sum(lengths), "a", "b", "c")
    starts = np.cumsum(lengths)[:-1]
    joins, gaps = starts[::2], starts[1::2]
    frame.loc[joins - 1, "a"] *= 4
    frame["b"] += 0.8 * past(frame["a"])
    frame.loc[gaps - 2, "b"] *= 4
    frame.loc[joins, "c"] = frame.loc[joins - 1, "a"].to_numpy()
    frame.loc[gaps, "c"] = frame.loc[gaps - 2, "b"].to_numpy()
    frame.loc[gaps[::2] - 1, "a"] = frame.loc[gaps[1::2] - 1, "c"] = np.nan
    frame["trial"] = np.searchsorted(joins, frame.index, side="right")
    result = run_stationary(name, frame, id_column="trial")
    assert ("a", "b") in pairs(result)
    assert not {link for link in links(result) if link[0] != link[1] == "c" and link[2] != 0}
    assert warned(result, "23 in a", "22 in c")


@promising("lag_0", GRAPHS)
def test_an_edge_without_a_direction_is_kept_and_a_cycle_is_never_silent(name):
    frame = noise(800, "x", "y", "p", "q", "r")
    frame["y"] += frame["x"]
    loop = np.linalg.inv(np.eye(3) - 0.7 * np.roll(np.eye(3), 1, axis=1))
    frame[["p", "q", "r"]] = frame[["p", "q", "r"]].to_numpy() @ loop
    result = run_stationary(name, frame)
    assert len({("x", "y"), ("y", "x")} & pairs(result)) == 1
    if family(name) in ("pcmci_plus", "cdnod"):
        assert result.edges.query("cause == 'x' and effect == 'y'")["kind"].tolist() == [
            "undirected"
        ]
    if name in SERIES_GRAPHS:
        present = result.edges[(result.edges["lag"].fillna(-1) == 0)].query("kind == 'directed'")
        matrix = pd.crosstab(present["cause"], present["effect"])
        acyclic = is_acyclic(matrix.reindex(index=list(frame), columns=list(frame)).to_numpy() > 0)
        assert acyclic or (family(name) not in NEVER_CYCLIC and warned(result, "cycle"))


@pytest.mark.parametrize("name", honouring("forbid"))
def test_prior_knowledge_is_applied_and_a_short_max_lag_is_named(name):
    frame = noise(600, "a", "b", "c", "slow")
    frame["b"] += 0.9 * past(frame["a"])
    frame["c"] += frame["a"]
    for row in range(3, len(frame)):
        frame.loc[row, "slow"] += 0.8 * frame.loc[row - 3, "slow"]
    wishes = {
        "forbid": [{"cause": "a", "effect": "b"}],
        "require": [{"cause": "slow", "effect": "a", "lag": 1}],
        "instantaneous": False,
    }
    asked = {option: wishes[option] for option in wishes if option in method_of(name).honours}
    result = run_stationary(name, frame, **asked)
    if result.has_waves:  # a hidden cause may still join the two
        forbidden = result.edges.query("cause == 'a@1' and effect == 'b@2'")
        assert (forbidden["cause_mark"] == "arrow").all()
        return
    assert ("a", "b") not in pairs(result)
    assert "require" not in asked or ("slow", "a", 1) in links(result)
    assert "instantaneous" not in asked or (result.edges["lag"] > 0).all()
    if "background" in result.tables:  # a variable's own long memory is modelled, and said
        memory = result.tables["background"].query("kind == 'memory'")
        assert memory[["variable", "rows"]].to_numpy().tolist() == [["slow", 3]]
        assert not warned(result, "max_lag")
    else:
        assert warned(result, "slow", "max_lag=3")


@pytest.mark.parametrize("name", NAMES)
def test_an_option_that_is_not_honoured_is_refused(name):
    rule = [{"cause": "a", "effect": "b"}]
    wishes = {"n_regimes": 2, "known_regimes": True, "forbid": rule, "require": rule}
    for option, value in (wishes | {"instantaneous": False}).items():
        if option not in method_of(name).honours:
            with pytest.raises(InputError, match=option):
                run(name, noise(100, "a", "b"), **{option: value})
    with pytest.raises(InputError, match="no_such_setting"):
        run(name, noise(100, "a", "b"), no_such_setting=1)


@pytest.mark.parametrize("name", SERIES_GRAPHS)
def test_an_empty_graph_names_the_largest_score_left_out(name):
    result = run_stationary(name, noise(400, "a", "b"))
    assert result.edges.empty
    assert warned(result, "largest", f"{result.scores['score'].max():.3g}")


@pytest.mark.parametrize("name", honouring("known_regimes"))
def test_given_regimes_have_a_graph_each_despite_flat_and_binary_columns(name):
    frame = switching()
    result = run(name, frame, label_column="regime", known_regimes=True)
    assert result.run["known_regimes"]
    assert result.regimes["regime"].tolist() == frame["regime"].tolist()
    assert ("a", "b") in pairs(result, 0)
    if not result.run["summary"]:
        assert ("a", "c") in pairs(result, 1)
        assert ("a", "c") not in pairs(result, 0) and ("a", "b") not in pairs(result, 1)
    assert all(warned(result, column) for column in ("dead", "sticks", "valve"))


@promising("switch", honouring("n_regimes"))
def test_a_sharp_switch_is_found_at_its_row(name):
    result = run(name, switching(), label_column="regime")
    assert not result.run["known_regimes"]
    assert result.segments["start_row"].tolist() == [0, 1003]


@promising("stationary", honouring("n_regimes"))
def test_a_stationary_series_is_one_regime(name):
    assert run(name, chain(1200), max_lag=2).metrics["n_regimes"] == 1


@pytest.mark.parametrize("name", EVERY)
def test_a_fit_reports_progress_and_so_can_be_stopped(name):
    method, preset = registry.entry("method", name.partition(":")[0])
    settings = registry.build_settings(method.settings, preset | quick(name))
    task = Task(monitor=Monitor(time_limit=-1))
    if "n_regimes" in method.honours:
        task = dataclasses.replace(task, n_regimes=2)
    with pytest.raises(TimedOut):
        method.fit(Series(chain().to_numpy(), (A, B, C)), task, settings)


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
