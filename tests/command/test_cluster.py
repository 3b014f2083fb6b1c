"""What clusters do to a sweep. Submitit's local executor stands in for Slurm."""

import errno
import fcntl
import os
import signal
import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import psutil
import pytest
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from submitit.core.utils import UncompletedJobError

from fantom_cli import load_result
from fantom_cli.command.config import Job
from fantom_cli.store import locks, tracking
from tests.store.indexed import all_runs

pytestmark = pytest.mark.usefixtures("workspace", "no_reports")


@pytest.fixture
def no_flock(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", refuse)


@pytest.mark.parametrize("no_flock", [errno.ENOSYS], indirect=True)
def test_a_sweep_runs_and_resumes_in_a_folder_without_flock(no_flock, sweep, fits):
    assert sweep("seed=0") == sweep("seed=0,1") == 0
    assert fits() == [0, 1] and not list(Path().rglob("*-held"))


@pytest.mark.parametrize("no_flock", [errno.ENOLCK], indirect=True)
def test_a_lock_that_is_never_given_back_is_named(no_flock, sweep, monkeypatch, capsys):
    monkeypatch.setattr(locks, "PATIENCE_SECONDS", 0.1)
    with locks.exclusively(Path("grid/.sweeps.lock")):
        assert sweep("hydra.sweep.dir=grid") == 1
    assert ".sweeps.lock-held was held" in capsys.readouterr().err


def test_a_preempted_job_is_requeued_and_goes_on_from_its_checkpoint(start, fits):
    process = start("-m", "hydra/launcher=submitit_local", "method.act=wait")
    job = psutil.Process(int(Path("waiting").read_text()))
    job.terminate()
    while not any("Bypassing" in log.read_text() for log in Path().rglob("*_log.err")):
        assert job.is_running() and process.poll() is None
        time.sleep(0.05)
    job.send_signal(signal.SIGUSR2)
    while len(fits()) < 2:
        assert process.poll() is None, Path("output.txt").read_text()
        time.sleep(0.05)
    Path("release").touch()
    assert process.wait() == 0
    (run,) = all_runs()
    assert run.status == "finished" and run.record["resumed"]


def test_a_job_that_the_scheduler_ends_holds_back_no_later_array(run, arrays, monkeypatch):
    monkeypatch.setattr("fantom_cli.command.launcher.ARRAY_JOBS", 1)
    Path("grid/.submitit/1_0").mkdir(parents=True)
    Path("grid/.submitit/1_0/1_0_submitted.pkl").touch()
    with mock.patch("fantom_cli.command.launcher.subprocess") as processes:
        processes.run.return_value.stdout = b""  # squeue lists no job
        assert run("hardware=slurm", "method.act=crash,fit", "hydra.sweep.dir=grid") == 1
    assert [run.status for run in all_runs()] == ["finished"]


@pytest.fixture
def arrays(monkeypatch):
    """The GPUs and jobs of each array that is sent. They run here, as if on a node."""
    sent, build = [], Plugins.instantiate_launcher

    def launcher(plugins, config, **context):
        if not config.hydra.launcher._target_.endswith("SlurmLauncher"):
            return build(plugins, config=config, **context)
        gpus = config.hydra.launcher.gpus_per_node
        config.hydra.launcher = ConfigStore.instance().load("hydra/launcher/basic.yaml").node
        here = build(plugins, config=config, **context)

        def launch(jobs, initial_job_idx):
            sent.append((gpus, initial_job_idx, jobs))
            if "method.act=crash" in jobs[0]:
                raise UncompletedJobError("Out of memory.")
            with mock.patch.dict(os.environ, {tracking.SUBMITIT: "slurm"}):
                return here.launch(jobs, initial_job_idx)

        return mock.Mock(launch=launch)

    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(Plugins, "instantiate_launcher", launcher)
    return sent


def test_arrays_stay_under_the_limit_and_reserve_only_gpus_that_can_be_used(
    run, arrays, monkeypatch
):
    monkeypatch.setattr("fantom_cli.command.launcher.ARRAY_JOBS", 2)
    jobs = ["method=dynotears,rhino", "seed=0,1,2", "dataset.path=absent.csv"]
    run("hardware=slurm", "hardware.gpus=1", *jobs)
    sizes = [(gpus, first, len(jobs)) for gpus, first, jobs in arrays]
    assert sizes == [(1, 0, 2), (1, 2, 1), (0, 3, 2), (0, 5, 1)]
    assert all(("method=rhino" in job) == gpus for gpus, _, jobs in arrays for job in jobs)


def test_on_slurm_only_the_waiting_command_writes_to_sqlite(run, arrays, monkeypatch):
    writers = []
    experiment = mock.Mock(log_run=lambda *_: writers.append(os.getenv(tracking.SUBMITIT)))
    monkeypatch.setattr(tracking.Tracking, "opened", lambda _: nullcontext(experiment))
    assert run("hardware=slurm", "tracking=mlflow", "seed=0,1") == 0
    assert writers == [None, None]


def test_simulated_data_that_differ_in_their_last_digits_are_the_same_run(sweep, fits, monkeypatch):
    small, load = ["dataset=synthetic", "dataset.n_nodes=3", "dataset.regime_lengths=60"], Job.load

    def on_another_processor(job, fitted):
        (dataset := load(job, fitted)).data.values[0] += 1e-14
        return dataset

    sweep(*small)
    monkeypatch.setattr(Job, "load", on_another_processor)
    assert sweep(*small, "seed=0,1") == 0 and fits() == [0, 1]


def test_the_draft_that_a_killed_run_left_is_cleared(run):
    (draft := Path("out/.writing-abc")).mkdir(parents=True)
    assert run("hydra.run.dir=out") == 0
    assert not draft.exists() and len(load_result("out").edges)
