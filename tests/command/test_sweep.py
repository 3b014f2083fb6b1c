import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import psutil
import pytest
import yaml

from fantom_cli import find_run, load_result
from fantom_cli.command import hardware
from fantom_cli.command.config import Job
from fantom_cli.store import identity
from tests.conftest import command_line
from tests.store.indexed import all_runs

pytestmark = pytest.mark.usefixtures("workspace", "no_reports")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def statuses():
    return {run.record["config"]["seed"]: run.status for run in all_runs()}


def test_a_repeated_sweep_fits_only_what_is_new_unless_forced(sweep, fits, capsys):
    assert sweep("seed=0,1") == 0
    assert sweep("seed=0,1,2", "hardware=cpu", "method.level=1") == 0
    assert fits() == [0, 1, 2]
    assert "2 skipped as already finished, 1 finished" in capsys.readouterr().out
    assert sweep("seed=0", "force=true") == 0
    assert fits() == [0, 0, 1, 2]


def test_other_settings_data_or_version_and_a_deleted_folder_are_fitted_again(
    sweep, fits, frame, monkeypatch
):
    sweep("hydra.sweep.dir=first")
    shutil.rmtree("first")
    sweep()
    sweep("method.level=2")
    frame[1:].to_csv("series.csv", index=False)
    sweep()
    monkeypatch.setattr(identity, "__version__", "99")
    sweep()
    assert len(fits()) == 5


def test_a_sweep_that_grows_in_one_folder_overwrites_nothing(sweep, fits):
    sweep("seed=0,1", "hydra.sweep.dir=grid")
    assert sweep("seed=2,0,1", "hydra.sweep.dir=grid") == 0
    table = pd.read_csv("grid/sweep_summary.csv")
    assert [load_result(path).run["config"]["seed"] for path in table["folder"]] == [2, 0, 1]
    assert fits() == [0, 1, 2]


def test_two_sweeps_at_once_in_one_folder_keep_all_runs_and_both_summaries(sweep, monkeypatch):
    """The second runs from start to end while the first has its folder but no record yet."""
    load = Job.load

    def start_the_second_first(job, fitted):
        monkeypatch.setattr(Job, "load", load)
        arguments = command_line(["-m", "hydra/launcher=basic", "seed=2,3", "hydra.sweep.dir=grid"])
        subprocess.run([sys.executable, "-m", "fantom_cli.cli", *arguments], check=True)
        return load(job, fitted)

    monkeypatch.setattr(Job, "load", start_the_second_first)
    assert sweep("seed=0,1", "hydra.sweep.dir=grid") == 0
    assert sweep("seed=4", "hydra.sweep.dir=grid") == sweep("seed=4", "hydra.sweep.dir=grid") == 0
    seeds = [
        [load_result(path).run["config"]["seed"] for path in pd.read_csv(summary)["folder"]]
        for summary in Path("grid").glob("sweep_summary*.csv")
    ]
    assert sorted(seeds) == [[0, 1], [2, 3], [4]]
    tables = Path("grid").glob("sweep_table*.csv")
    assert sorted(pd.read_csv(table)["runs"][0] for table in tables) == [1, 2, 2]


def test_a_damaged_run_is_named_and_fitted_again(sweep, fits, capsys):
    sweep("hydra.sweep.dir=grid")
    for count, name in enumerate(["edges.csv", "metrics.json", "run.json"], start=2):
        Path("grid/0", name).write_text("")
        assert sweep("hydra.sweep.dir=grid") == 0 and len(fits()) == count
        assert name in capsys.readouterr().err
        assert len(load_result(pd.read_csv("grid/sweep_summary.csv")["folder"][0]).edges) == 2


def test_failed_jobs_stop_nothing_and_each_log_has_its_cause(sweep, fits, capsys):
    arguments = ["method.act=fail,fit", "dataset.path=series.csv,absent.csv"]
    assert sweep(*arguments, "hydra.sweep.dir=grid") == 1
    table = pd.read_csv("grid/sweep_summary.csv")
    assert table["status"].tolist() == ["failed", "refused", "finished", "refused"]
    assert "Singular matrix" in Path("grid/0/fantom.log").read_text()
    assert "absent.csv" in Path("grid/1/fantom.log").read_text()
    output = capsys.readouterr()
    assert "1 failed, 2 refused, 1 finished" in output.out and "Traceback" not in output.err
    assert "| fail | 0 of 1 (1 failed) |" in Path("grid/sweep_table.md").read_text("utf-8")
    assert sweep(*arguments) == 1
    assert len(fits()) == 3  # the failed one is tried again


def test_a_time_out_stands_until_the_limit_grows(sweep, fits):
    for limit in (1.5, 1.5, 1):
        assert sweep("method.act=wait", f"time_limit={limit}") == 1
    assert statuses() == {0: "timed_out"} and len(fits()) == 1
    Path("release").touch()
    assert sweep("method.act=wait", "time_limit=100") == 0


def test_runs_are_found_by_their_settings(sweep):
    sweep("method=dynotears", "dataset.path=series.csv,absent.csv")
    settings = ["method=dynotears", "dataset=file", "dataset.path=series.csv"]
    assert find_run([*settings, "time_limit=5"]).metrics["n_regimes"] == 1
    assert find_run([*settings, "seed=1"]) is None
    lacking = find_run([*settings, "dataset.path=absent.csv"])
    assert lacking.status == "refused" and "absent.csv" in lacking.reason


@pytest.mark.parametrize("stop", ["SIGTERM to the launcher", "SIGKILL to the launcher"])
def test_a_sweep_killed_midway_resumes_with_nothing_lost_or_repeated(start, sweep, fits, stop):
    arguments = ["seed=1,2", "method.act=wait", "method.act_on_seed=2"]
    process = start("-m", *arguments, "hardware.jobs=2")
    while list(statuses().values()).count("finished") < 1:
        assert process.poll() is None
        time.sleep(0.05)
    if stop == "SIGKILL to the launcher":
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        deadline = time.monotonic() + 60
        while any(map(is_alive, children)):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    else:
        process.terminate()
        assert process.wait() == 143
        assert statuses() == {1: "finished", 2: "killed"}
        assert "1 killed" in Path("output.txt").read_text()
    Path("release").touch()
    assert sweep(*arguments) == 0
    assert fits() == [1, 2, 2] and set(statuses().values()) == {"finished"}
    assert [run.record["resumed"] for run in all_runs()].count(True) == 1


def test_a_job_that_kills_its_worker_stops_nothing(run):
    assert run("-m", "seed=0,1", "method.act=crash", "method.act_on_seed=0", "hardware.jobs=2") == 1
    assert statuses() == {0: "failed", 1: "finished"}


def test_slurm_settings_reach_the_launcher(run, capsys):
    chosen = ["hardware=slurm", "hardware.partition=long", "hardware.gpus=1", "hardware.minutes=9"]
    assert run("--cfg=all", "--package=hydra.launcher", "--resolve", *chosen) == 0
    launcher = yaml.safe_load(capsys.readouterr().out)
    assert (launcher["partition"], launcher["gpus_per_node"]) == ("long", 1)
    assert launcher["timeout_min"] == 9 and launcher["max_num_timeout"] > 0


def test_slurm_that_is_absent_is_an_error(run, capsys, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert run("hardware=slurm") == 1
    assert "sbatch" in capsys.readouterr().err


def test_optuna_maximises_the_objective_and_passes_over_a_failed_trial(sweep, capsys):
    pytest.importorskip("optuna")
    search = ["hydra/sweeper=optuna", "hydra.sweeper.sampler.seed=0", "hydra.sweeper.n_trials=8"]
    space = ["method.level=choice(1,3)", "method.act=choice(fit,fail)", "objective=closeness"]
    assert sweep(*search, *space, "hydra.sweep.dir=search") == 1
    best = yaml.safe_load(Path("search/optimization_results.yaml").read_text())
    assert best["best_params"] == {"method.level": 3, "method.act": "fit"}
    assert "method.level=3" in capsys.readouterr().out.partition("Best:")[2]


def test_the_default_objective_is_the_held_out_likelihood(sweep):
    pytest.importorskip("optuna")
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=1", "method.level=choice(1,3)"]
    assert sweep(*search, "hydra.sweep.dir=grid") == 0
    best = yaml.safe_load(Path("grid/optimization_results.yaml").read_text())
    assert best["best_value"] == load_result("grid/0").metrics["heldout_loglik"]


def test_jobs_share_out_gpus_and_cores(monkeypatch):
    monkeypatch.setattr(hardware, "gpu_count", lambda: 2)
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert hardware.parallel_jobs(hardware.Hardware("cpu"), 100) == 1  # as OMP_NUM_THREADS is
    monkeypatch.setattr(hardware, "usable_cores", lambda: 8)
    assert hardware.parallel_jobs(hardware.Hardware("gpu"), 100) == 2
    assert hardware.parallel_jobs(hardware.Hardware("auto"), 100) == 8
    assert hardware.parallel_jobs(hardware.Hardware("cpu"), 100) == 8
    assert hardware.parallel_jobs(hardware.Hardware("cpu"), 3) == 3
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    assert hardware.share_threads(4)["OMP_NUM_THREADS"] == "2"
    with ExitStack() as jobs:
        devices = [jobs.enter_context(hardware.claimed("cuda", Path())) for _ in range(3)]
    assert devices == ["cuda:0", "cuda:1", "cuda:0"]


def test_with_a_job_on_each_core_those_that_want_a_gpu_take_turns(monkeypatch):
    monkeypatch.setattr(hardware, "gpu_count", lambda: 1)
    monkeypatch.setenv(hardware.ONE_JOB_A_GPU, "1")

    def job(device, waits=True):
        with hardware.claimed(device, Path(), waits) as chosen:
            return chosen

    with ThreadPoolExecutor(2) as pool:
        with hardware.claimed("cuda", Path()):
            second = pool.submit(job, "cuda")
            assert pool.submit(job, "cpu").result() == "cpu" and wait([second], 0.3).not_done
            assert pool.submit(job, "cuda", waits=False).result() == "cpu"
        assert second.result() == "cuda:0"
