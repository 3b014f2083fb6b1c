import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import psutil
import pytest
from filelock import FileLock

from fantom_cli import load_result
from fantom_cli.cli import import_runs
from fantom_cli.store.mlflow_store import create_database

pytestmark = pytest.mark.usefixtures("workspace")

SMALL = ["dataset=synthetic", "dataset.n_nodes=3", "dataset.regime_lengths=80"]
WAVES = "dataset.waves={T0:[a,b],T1:[c,d]}"


def logged(uri):
    """The client, the runs, and the sweeps that group them."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    everything = client.search_runs([client.get_experiment_by_name("fantom").experiment_id])
    runs = [run for run in everything if "fantom.id" in run.data.tags]
    return client, runs, [run for run in everything if "fantom.parent_of" in run.data.tags]


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()


@pytest.mark.usefixtures("no_reports")
def test_parallel_jobs_on_a_new_database_are_logged_once_each(
    run, sweep, workspace, monkeypatch, capsys
):
    arguments = [*SMALL, "tracking=mlflow", "seed=range(2)"]
    assert run("-m", "hardware.jobs=2", *arguments) == 0
    assert sweep(*arguments) == 0
    uri = f"sqlite:///{workspace}/outputs/mlflow.db"
    client, runs, (parent,) = logged(uri)
    assert sorted(run.data.params["seed"] for run in runs) == list("01")
    assert {run.data.tags["mlflow.parentRunId"] for run in runs} == {parent.info.run_id}
    assert parent.info.status == "FINISHED" and parent.data.metrics["jobs"] == 2
    assert parent.data.metrics["jobs/finished"] == 0  # the repeat skipped them all
    files = {file.path for file in client.list_artifacts(parent.info.run_id)}
    assert files == {"sweep_summary.csv", "sweep_table.md", "sweep_table.tex", "sweep_table.csv"}
    mean = sum(run.data.metrics["lag_f1"] for run in runs) / 2
    assert parent.data.metrics["mean/lag_f1/scripted"] == pytest.approx(mean)
    assert f"{mean:.3f} (" in parent.data.tags["mlflow.note.content"]
    info, data = runs[0].info, runs[0].data
    assert info.status == "FINISHED" and data.params["method"] == "scripted"
    assert {"inst_shd", "inst_f1", "inst_nhd", "regime_accuracy"} <= data.metrics.keys()
    assert [m.value for m in client.get_metric_history(info.run_id, "curve/loss")] == [3, 2, 1.5]
    copy = client.download_artifacts(info.run_id, "", str(workspace))
    assert load_result(copy) == load_result(data.tags["fantom.folder"])
    stray = "mlruns/*" if version("mlflow").startswith("2.") else "mlruns"  # 2 leaves it empty
    assert not list(Path().glob(stray))

    # On the same database, which takes seconds to create: a killed run, and then its second try.
    def waiting():
        return [r.info.status for r in logged(uri)[1] if r.data.params["method.act"] == "wait"]

    with mock.patch("scripted_method.wait_for_release", side_effect=KeyboardInterrupt):
        assert run("method.act=wait") == 130
    assert import_runs([]) == 0 and waiting() == ["KILLED"]
    Path("release").touch()
    run("method.act=wait", "tracking=mlflow")
    assert import_runs([]) == 0 and waiting() == ["FINISHED"]

    # And in a working folder that has moved: a sweep with a job that fails.
    moved = workspace / "moved"
    moved.mkdir()
    for name in ("outputs", "series.csv"):
        Path(name).rename(moved / name)
    monkeypatch.chdir(moved)
    meanwhile, uri = [], f"sqlite:///{moved}/outputs/mlflow.db"

    def fail_in_the_second_job(act, task):
        if task.seed == 8:
            meanwhile.append(logged(uri)[2][0].info.status)
            raise MemoryError

    with mock.patch("scripted_method.misbehave", fail_in_the_second_job):
        assert sweep("tracking=mlflow", "seed=7,8") == 1
    client, runs, (parent,) = logged(uri)
    assert [*meanwhile, parent.info.status] == ["RUNNING", "FAILED"]
    counts = {name: count for name, count in parent.data.metrics.items() if "jobs" in name}
    assert counts == {"jobs": 2, "jobs/finished": 1, "jobs/failed": 1}
    assert len(runs) == 2 and "`fantom-import` logs them" in capsys.readouterr().err
    assert import_runs([]) == 0
    runs = logged(uri)[1]
    assert len(runs) == 5
    assert all(client.list_artifacts(run.info.run_id) for run in runs)
    assert not (workspace / "outputs").exists()

    # A sweep that finds all its runs made has a parent too, whatever signs its rows are named with.
    assert sweep("tracking=mlflow", "seed=7", "+_note='/../%','/../&'") == 0
    parent = logged(uri)[2][0]
    assert parent.data.metrics["jobs/skipped as already finished"] == 2
    assert sum(name.startswith("mean/heldout_loglik/") for name in parent.data.metrics) == 2
    listed = [
        r for r in logged(uri)[1] if r.data.tags.get("mlflow.parentRunId") == parent.info.run_id
    ]
    assert [run.data.params["max_lag"] for run in listed] == ["1"]
    assert "fantom.reused" in listed[0].data.tags and parent.data.params["seed"] == "7"
    assert listed[0].info.run_name.startswith("scripted on file, seed 7 +_note=")


@pytest.fixture(scope="session")
def new_database(tmp_path_factory):
    create_database(path := tmp_path_factory.mktemp("mlflow") / "new.db")
    return path


@pytest.fixture
def uri(new_database, workspace, no_reports):
    """Of a copy in the usual place, since a database takes seconds to create."""
    Path("outputs").mkdir()
    return f"sqlite:///{shutil.copy(new_database, workspace / 'outputs/mlflow.db')}"


def test_a_new_database_is_closed_when_it_gets_its_name(new_database):
    assert not [file for file in psutil.Process().open_files() if "new.db" in file.path]


def test_a_users_names_are_values_and_a_failed_try_leaves_nothing(run, uri, frame):
    frame.eval("d = a * b").to_csv("wide.csv", index=False)
    assert run("method=cim", "dataset=panel", "dataset.path=wide.csv", WAVES) == 0
    (path,) = Path("outputs/runs").glob("*/run.json")
    path.write_text(path.read_text().replace('"T1"', '"T+1 (6m)"'))
    with mock.patch("mlflow.MlflowClient.log_artifact", side_effect=OSError("disk full")):
        assert import_runs([]) == 1
    assert not logged(uri)[1] and import_runs([]) == 0
    assert '"T+1 (6m)": ["c", "d"]' in logged(uri)[1][0].data.params["dataset.waves"]


def test_a_deleted_experiment_is_named_with_a_command_that_restores_it(run, uri, capsys):
    from click.testing import CliRunner
    from mlflow.experiments import commands

    run("tracking=mlflow")
    client, (first,), _ = logged(uri)
    client.delete_experiment(first.info.experiment_id)
    assert run("tracking=mlflow", "seed=1") == 0
    address, words = re.search(
        r"URI=(\S+) mlflow experiments (.*?)\)", capsys.readouterr().err
    ).groups()
    assert not CliRunner().invoke(commands, words, env={"MLFLOW_TRACKING_URI": address}).exit_code
    assert import_runs([]) == 0 and len(logged(uri)[1]) == 2


def test_an_outdated_database_is_named_with_the_whole_command(run, uri, capsys):
    with closing(sqlite3.connect("outputs/mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '451aebb31d03'")
    assert run("tracking=mlflow") == 0
    assert f"mlflow db upgrade {uri}" in capsys.readouterr().err


def test_a_job_opens_the_database_only_under_its_lock(run, monkeypatch, capsys):
    def second_job(*_):
        with FileLock("outputs/mlflow.db.lock", timeout=0):
            raise RuntimeError("Nobody held the lock.")

    monkeypatch.setattr("fantom_cli.store.mlflow_store.Experiment", second_job)
    assert run("tracking=mlflow") == 0
    assert "MLflow did not take the run (Timeout" in capsys.readouterr().err


def test_a_broken_database_loses_no_result(run, capsys):
    Path("outputs").mkdir()
    Path("outputs/mlflow.db").write_text("not a database")
    assert run("tracking=mlflow", "hydra.run.dir=out") == 0
    assert "fantom-import out" in capsys.readouterr().err and len(load_result("out").edges)


def test_a_server_takes_runs_and_those_made_while_it_was_down(
    run, frame, new_database, monkeypatch, capsys
):
    shutil.copy(new_database, "server.db")
    host, port = free_address()
    uri = f"http://{host}:{port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    assert run("tracking=mlflow", "hydra.run.dir=while_down") == 0
    assert "MLflow did not take the run" in capsys.readouterr().err
    assert import_runs(["while_down"]) == 1

    command = [sys.executable, "-m", "mlflow", "server", f"--host={host}", f"--port={port}"]
    command += ["--workers=1", "--backend-store-uri=sqlite:///server.db"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = subprocess.Popen(command, env=environment, start_new_session=True)
    try:
        wait_until_healthy(server, uri)
        frame.assign(**{"${oc.env:HOME}": 1.0}).to_csv("series.csv", index=False)
        assert run("tracking=mlflow", "seed=1", "dataset.exclude=['${oc.env:HOME}']") == 0
        assert import_runs(["while_down"]) == import_runs(["while_down", "outputs"]) == 0
        client, runs, _ = logged(uri)
        assert sorted(run.data.params["seed"] for run in runs) == ["0", "1"]
        assert '["${oc.env:HOME}"]' in [run.data.params["dataset.exclude"] for run in runs]
        assert "report.html" in [file.path for file in client.list_artifacts(runs[0].info.run_id)]
        assert not Path("outputs/mlflow.db").exists()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def wait_until_healthy(server, uri):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 600
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"{uri}/health", timeout=5):
            return
        time.sleep(0.3)
    pytest.fail("The MLflow server did not start.")


def test_importing_a_folder_without_runs_is_an_error(capsys):
    assert import_runs(["."]) == 1
    assert "no run folder" in capsys.readouterr().err
