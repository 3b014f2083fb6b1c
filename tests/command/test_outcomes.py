import json
import logging
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest
from submitit.core.utils import UncompletedJobError

from fantom_cli import discover, load_result
from fantom_cli.core.errors import InputError, TimedOut
from fantom_cli.core.graph import RegimeGraphs
from fantom_cli.core.method import Fit, Method
from fantom_cli.pipeline.progress import RunMonitor

pytestmark = pytest.mark.usefixtures("workspace", "no_reports")


IN_OUT = ["hydra.sweep.dir=.", "hydra.sweep.subdir=out"]


def record():
    return json.loads(Path("out/run.json").read_text())


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["method.act=fail"], "failed", "LinAlgError: Singular matrix"),
        (["method.act=diverge"], "not_converged", "kept rising"),
        (["method.act=diverge", "time_limit=100"], "not_converged", "kept rising"),
        (["method.act=crash", "time_limit=100"], "failed", "exit code -9"),
        (["method.act=wait", "time_limit=1"], "timed_out", "time limit of 1 s"),
    ],
)
def test_a_fit_without_a_result_is_an_outcome_and_no_graph(run, capsys, arguments, status, words):
    assert run(*arguments, "hydra.run.dir=out") == 1
    assert record()["status"] == status and words in record()["reason"]
    assert not Path("out/edges.csv").exists()
    assert "Traceback" not in capsys.readouterr().err
    assert ("Traceback" in Path("out/fantom.log").read_text()) == (status == "failed")
    with pytest.raises(InputError, match=status):
        load_result("out")


def test_the_time_limit_stops_a_method_that_is_stuck_in_c(run):
    assert run("method.act=hang", "time_limit=2", "hydra.run.dir=out") == 1
    assert record()["status"] == "timed_out"
    assert not psutil.pid_exists(int(Path("waiting").read_text()))


def test_a_time_limit_that_is_met_changes_nothing(run):
    run("hydra.run.dir=free")
    run("time_limit=100", "hydra.run.dir=out")
    free, limited = load_result("free"), load_result("out")
    assert limited.edges.equals(free.edges) and limited.warnings == free.warnings
    assert limited.tables["curves"]["value"].tolist() == [3, 2, 1.5]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_marks_the_run_killed_and_the_next_attempt_resumes(start, run, number):
    process = start("method.act=wait", "hydra.run.dir=out")
    assert record()["status"] == "running"
    assert not psutil.Process(process.pid).children()  # a plain fit needs no other process
    process.send_signal(number)
    assert process.wait() == 128 + number
    assert record()["status"] == "killed" and number.name in record()["reason"]
    assert "Traceback" not in Path("output.txt").read_text()

    Path("release").touch()
    assert run("method.act=wait", "hydra.run.dir=out") == 0
    assert record()["resumed"] and not list(Path("outputs/checkpoints").iterdir())


def test_checkpoints_last_until_the_run_has_a_result(run):
    def checkpoint_and_raise(error):
        def wait(task):
            task.monitor.save_checkpoint("wait", {"step": np.array(1)})
            raise error

        return wait

    for effect, status, more in [
        (checkpoint_and_raise(UncompletedJobError("timed out too often")), "killed", []),
        (MemoryError, "failed", []),
        (MemoryError, "failed", ["force=true"]),
    ]:
        with mock.patch("scripted_method.wait_for_release", side_effect=effect):
            assert run("-m", "hydra/launcher=basic", "method.act=wait", *more, *IN_OUT) == 1
        assert record()["status"] == status and list(Path("outputs/checkpoints").glob("*/*"))
    Path("release").touch()
    assert run("method.act=wait", "force=true", "hydra.run.dir=out") == 0
    assert not record()["resumed"] and not list(Path("outputs/checkpoints").iterdir())


def test_an_empty_graph_names_the_largest_score_left_out(run):
    run("method.act=empty", "hydra.run.dir=out")
    assert any(
        "largest score left out is 0.25 (a to b at lag 1)" in w for w in record()["warnings"]
    )


def test_a_cycle_at_lag_0_is_kept_and_reported(run):
    run("method.act=cycle", "hydra.run.dir=out")
    assert any("regime 1 form a cycle through a, b, c" in w for w in record()["warnings"])
    assert len(load_result("out").edges.query("regime == 1")) == 3


def test_progress_is_a_plain_line_in_a_log_and_a_bar_on_a_terminal(caplog, capsys):
    with caplog.at_level(logging.INFO, "fantom_cli"):
        monitor = RunMonitor()
        for step in range(1000):
            monitor.progress("training", step, 1000)
    assert caplog.messages[0].startswith("training: 0 of 1000") and len(caplog.messages) < 5
    assert "\r" not in capsys.readouterr().err
    monitor = RunMonitor(bar=True)
    monitor.progress("training", 5, 10)
    monitor.close()
    assert "50%" in capsys.readouterr().err


def test_a_checkpoint_that_is_damaged_is_set_aside():
    monitor = RunMonitor(checkpoints=Path("kept"))
    monitor.save_checkpoint("em/1", {"labels": np.arange(3)})
    assert monitor.load_checkpoint("em/1")["labels"].tolist() == [0, 1, 2]
    next(Path("kept").iterdir()).write_bytes(b"PK")
    assert monitor.load_checkpoint("em/1") is None and monitor.warnings


def test_a_timed_fit_may_print_and_report_from_several_threads(frame):
    @dataclass
    class Settings:
        pass

    def fit(series, task, settings):
        print("Not a message to the parent.", flush=True)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda step: task.monitor.record("loss", step), range(200)))
        scores = np.zeros((1, 2, 3, 3))
        return Fit(RegimeGraphs(scores.astype(int), scores), "nothing")

    result = discover(frame, Method(Settings, fit), max_lag=1, time_limit=100)
    assert sorted(result.tables["curves"]["value"]) == list(range(200))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_time_limit_holds_when_a_worker_outlives_its_crashed_method(frame):
    @dataclass
    class Settings:
        pass

    def fit(series, task, settings):
        if not os.fork():
            time.sleep(8)  # with the pipe to the parent still open
            Path("outlived").touch()
        os._exit(1)

    with pytest.raises(TimedOut):
        discover(frame, Method(Settings, fit), max_lag=1, time_limit=0.5)
    assert not Path("outlived").exists()
