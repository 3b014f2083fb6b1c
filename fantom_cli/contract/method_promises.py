"""What every method promises. Each function raises if the method breaks that promise."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

from fantom_cli import registry
from fantom_cli.contract import series
from fantom_cli.contract.candidate import MethodUnderTest
from fantom_cli.contract.series import A, B, C, chain, noise
from fantom_cli.core.errors import InputError, TimedOut
from fantom_cli.core.graph import is_acyclic
from fantom_cli.core.method import Option, Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.series import Series
from fantom_cli.pipeline.graph_warnings import instantaneous_matrix
from fantom_cli.result import Result, load_result


def links(result: Result, regime: int = 0) -> set[tuple[str, str, int | None]]:
    """(cause, effect, lag) without the waves; the lag of a summary edge is None."""
    return {
        (e.cause.partition("@")[0], e.effect.partition("@")[0], None if pd.isna(e.lag) else e.lag)
        for e in result.edges[result.edges["regime"] == regime].itertuples()
    }


def pairs(result: Result, regime: int = 0) -> set[tuple[str, str]]:
    return {link[:2] for link in links(result, regime)}


def warned(result: Result, *words: str) -> bool:
    return any(all(word in warning for word in words) for warning in result.warnings)


def direction_and_lag(tested: MethodUnderTest) -> None:
    """The edges of a chain are found at their lags, and never reversed."""
    result = tested.on_chain
    lags = (None, None) if result.run["summary"] else (1, 2)
    assert {(A, B, lags[0]), (B, C, lags[1])} <= links(result)
    assert not {(B, A), (C, B)} & pairs(result)
    assert np.isfinite(result.edges["score"]).all()


def result_files(tested: MethodUnderTest) -> None:
    """The run folder has the documented files and columns."""
    result = tested.on_chain
    with tempfile.TemporaryDirectory() as scratch:
        folder = result.save(Path(scratch, "run"))
        edges, regimes, segments = (
            pd.read_csv(folder / f"{name}.csv") for name in ("edges", "regimes", "segments")
        )
        metrics, record = (
            json.loads((folder / f"{name}.json").read_text("utf-8")) for name in ("metrics", "run")
        )
        assert (folder / "report.html").stat().st_size > 0
        pd.testing.assert_frame_equal(load_result(folder).edges, result.edges)
    assert list(edges)[:6] == ["regime", "cause", "effect", "lag", "kind", "score"]
    assert {"strength", "strength_low", "strength_high", "share"} <= set(edges)
    assert set(edges["kind"]) <= {"directed", "undirected", "bidirected", "conflict", "partial"}
    assert edges.empty != tested.finds_graph
    assert list(regimes)[:4] == ["row", "time", "regime", "probability"]
    assert regimes["row"].tolist() == list(range(400))
    assert (regimes["regime"] == 0).all() and regimes["probability"].between(0, 1).all()
    assert segments["rows"].tolist() == [400]
    assert {"n_regimes", "fit_seconds"} <= set(metrics)
    assert record["status"] == "finished" and record["score_meaning"]
    assert not any(" failed " in warning for warning in record["warnings"])


def repeatable(tested: MethodUnderTest) -> None:
    """Seed 0 gives the same tables twice, whatever the state of NumPy's global generator."""
    first = tested.on_chain
    np.random.seed(123)
    again = tested.run_stationary(chain(), max_lag=2, seed=0)
    for key, table in first.frames().items():
        pd.testing.assert_frame_equal(table, again.frames()[key], check_exact=True)


def order_and_units(tested: MethodUnderTest) -> None:
    """The order and the units of the columns do not change the edges."""
    frame = chain()[[C, A, B]]
    frame[B] *= 1000
    assert links(tested.run_stationary(frame, max_lag=2)) == links(tested.on_chain)


def joins_and_gaps(tested: MethodUnderTest) -> None:
    """No lag crosses a gap or a join between recordings."""
    result = tested.run_stationary(series.joined(), id_column="trial")
    assert ("a", "b") in pairs(result)
    assert not {link for link in links(result) if link[0] != link[1] == "c" and link[2] != 0}
    assert warned(result, "23 in a", "22 in c")


def lag_0(tested: MethodUnderTest) -> None:
    """An edge without a direction is kept, once, and a cycle is never silent."""
    result = tested.run_stationary(series.looped())
    assert len({("x", "y"), ("y", "x")} & pairs(result)) == 1
    if not result.has_waves:
        acyclic = is_acyclic(instantaneous_matrix(result.edges, result.variables))
        assert acyclic or (not tested.acyclic and warned(result, "cycle"))


def prior_knowledge(tested: MethodUnderTest) -> None:
    """Prior knowledge is applied. The same fit must warn that its max_lag is too short."""
    options: dict[Option, Any] = {
        "forbid": [{"cause": "a", "effect": "b"}],
        "require": [{"cause": "slow", "effect": "a", "lag": 1}],
        "instantaneous": False,
    }
    asked = {str(option): options[option] for option in options if option in tested.method.honours}
    result = tested.run_stationary(series.with_long_memory(), **asked)
    if result.has_waves:  # a hidden cause may still join the two
        forbidden = result.edges.query("cause == 'a@1' and effect == 'b@2'")
        assert (forbidden["cause_mark"] == "arrow").all()
        return
    assert ("a", "b") not in pairs(result)
    assert "require" not in asked or ("slow", "a", 1) in links(result)
    assert "instantaneous" not in asked or (result.edges["lag"] > 0).all()
    if "background" in result.tables:  # the method models long memory, and reports it
        memory = result.tables["background"].query("kind == 'memory'")
        assert memory[["variable", "rows"]].to_numpy().tolist() == [["slow", 3]]
        assert not warned(result, "max_lag")
    else:
        assert warned(result, "slow", "max_lag=3")


def refusals(tested: MethodUnderTest) -> None:
    """An option that is not honoured is refused, as is a setting that does not exist."""
    rule = [{"cause": "a", "effect": "b"}]
    options = {"n_regimes": 2, "known_regimes": True, "forbid": rule, "require": rule}
    for option, value in (options | {"instantaneous": False, "no_such_setting": 1}).items():
        if option not in tested.method.honours:
            with pytest.raises(InputError, match=option):
                tested.run(noise(100, "a", "b"), **{option: value})


def empty_graph(tested: MethodUnderTest) -> None:
    """Noise has no edges, and the run names the largest score left out."""
    result = tested.run_stationary(noise(400, "a", "b"))
    assert result.edges.empty
    assert warned(result, "largest", f"{result.scores['score'].max():.3g}")


def given_regimes(tested: MethodUnderTest) -> None:
    """Each given regime has its graph, despite flat and binary columns."""
    frame = series.switching()
    result = tested.run(frame, label_column="regime", known_regimes=True)
    assert result.run["known_regimes"]
    assert result.regimes["regime"].tolist() == frame["regime"].tolist()
    assert ("a", "b") in pairs(result, 0)
    if not result.run["summary"]:
        assert ("a", "c") in pairs(result, 1)
        assert ("a", "c") not in pairs(result, 0) and ("a", "b") not in pairs(result, 1)
    assert warned(result, "dead") and warned(result, "sticks")
    assert "gaps" in tested.method.honours or warned(result, "valve")  # as `check_series` has it


def switch(tested: MethodUnderTest) -> None:
    """A sharp switch is found at its row."""
    result = tested.run(series.switching(), label_column="regime")
    assert not result.run["known_regimes"]
    assert result.segments["start_row"].tolist() == [0, series.SWITCH_ROW]


def stationary(tested: MethodUnderTest) -> None:
    """A stationary series is one regime."""
    assert tested.run(chain(1200), max_lag=2).metrics["n_regimes"] == 1


def progress(tested: MethodUnderTest) -> None:
    """A fit reports its progress, and so can be stopped."""
    method = tested.method
    settings = registry.build_settings(method.settings, tested.settings)
    n_regimes = 2 if "n_regimes" in method.honours else None
    task = Task(n_regimes=n_regimes, monitor=Monitor(time_limit=-1))
    with pytest.raises(TimedOut):
        method.fit(Series(chain().to_numpy(), (A, B, C)), task, settings)


def applicable(tested: MethodUnderTest) -> dict[Callable[[MethodUnderTest], None], bool]:
    """Every promise, and whether it applies to this method."""
    graph, honours = tested.finds_graph, tested.method.honours
    return {
        direction_and_lag: graph,
        result_files: True,
        repeatable: True,
        order_and_units: graph,
        joins_and_gaps: graph,
        lag_0: graph,
        prior_knowledge: "forbid" in honours,
        refusals: True,
        empty_graph: graph and "panel" not in tested.method.takes,
        given_regimes: "known_regimes" in honours,
        switch: "n_regimes" in honours,
        stationary: "n_regimes" in honours,
        progress: True,
    }
