import json
from importlib import import_module
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def script(workspace, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    yield import_module("benchmark_real")
    import_module("joblib.externals.loky").get_reusable_executor(reuse=True).shutdown()


@pytest.fixture
def questions(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    return import_module("real_data.questions")


def test_f1_gives_half_of_each_direction_to_an_open_link(questions):
    truth = {"edges": [["a", "b"], ["b", "c"]], "unknown": [["c", "d"]], "confounded": []}
    found = [("a", "b", "directed"), ("c", "b", "undirected"), ("c", "d", "directed")]
    found.append(("a", "c", "conflict"))
    precision, recall = 1.5 / 2, 1.5 / 2
    assert questions.graph_f1(found, truth) == pytest.approx(200 / (1 / precision + 1 / recall))
    assert questions.graph_f1([*found, ("a", "d", "bidirected")], truth) == pytest.approx(300 / 4.5)


@pytest.mark.parametrize("causes", [["a"], ["b"], ["b", "d"], ["e"], ["absent"]])
def test_tied_origins_score_their_mean_over_every_order(questions, causes):
    ranks = pd.Series({"a": 1, "b": 2, "c": 2, "d": 2, "e": 3})
    orders = [sorted(order, key=ranks.get) for order in permutations(ranks.index)]
    for places in (1, 3):
        expected = np.mean([bool(set(order[:places]) & set(causes)) for order in orders])
        assert questions.chance_among(ranks, causes, places) == pytest.approx(expected)


def test_the_table_counts_a_time_out_and_a_second_call_resumes(script, frame, fits, capsys):
    Path("cases/graphs/toy").mkdir(parents=True)
    frame.to_csv("cases/graphs/toy/one.csv.gz", index=False)
    Path("cases/graphs/toy/one.json").write_text(json.dumps({"edges": [["a", "b"]]}))
    Path("mine/method").mkdir(parents=True)
    for name in ("fit", "wait"):
        Path(f"mine/method/{name}.yaml").write_text(f"module: scripted_method\nact: {name}")
    command = ["cases", "graphs/toy", "--config-dir=mine"]
    assert script.main([*command, "--methods=fit,complete"]) == 0
    for _ in range(2):
        assert script.main([*command, "--methods=fit,complete,wait,kcp", "--time-limit=1"]) == 0
    # The scripted method claims a to b and b to c, and the complete graph all six pairs.
    row = f"| graphs | F1 | toy | 1 | **{200 / 3:.1f}** | {200 / 7:.1f} | 1 timed out |\n"
    assert row in Path("outputs/real/table.md").read_text("utf-8") and len(fits()) == 2
    assert script.main(["cases", "regimes"]) == 1
    assert "holds no case" in capsys.readouterr().err
