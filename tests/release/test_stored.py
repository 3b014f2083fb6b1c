"""What users stored with a release still opens. `write_folders.py` wrote each format's folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from fantom_cli import InputError, load_result
from fantom_cli.cli import main
from fantom_cli.runs.command import find_run
from fantom_cli.store.record import FORMAT_VERSION

FINISHED = ["default", "rival", "waves", "simulated", "flawed", "mill"]
FINISHED += ["logger", "gait", "ripple", "watched"]
RUNS = {
    "format_1": [*FINISHED[:4], "interrupted"],
    "format_2_without_answers": ["flawed"],
    "format_2": ["flawed", "mill"],
    "format_3": [*FINISHED[1:3], *FINISHED[4:], "interrupted"],
    "format_4": ["flawed", "mill"],
}


def stored(*names):
    """Runs a test on each of these runs, in every format that has it."""
    cases = [(folder, name) for folder, runs in RUNS.items() for name in runs if name in names]
    return pytest.mark.parametrize(("expected", "name"), cases, indirect=["expected"])


@pytest.fixture
def expected(request, tmp_path, monkeypatch):
    """The release's answers, with a copy of its folder as the working folder."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / request.param, tmp_path / "work"))
    return json.loads(Path("expected.json").read_text())


def command(expected, name):
    """With the upgrade step for a file's `max_lag`, whose default was 1 before format 3."""
    typed = expected["commands"][name]
    record = json.loads(Path("runs", name, "run.json").read_text())
    is_default = "dataset=file" in typed and not any("max_lag=" in word for word in typed)
    return [*typed, "max_lag=1"] if is_default and record["format_version"] < 3 else typed


def test_every_format_is_pinned():
    assert set(RUNS) >= {f"format_{number}" for number in range(1, FORMAT_VERSION + 1)}


@stored(*FINISHED)
def test_a_run_opens_whole_plots_and_is_saved_again(expected, name):
    result = load_result(f"runs/{name}")
    assert result.frames().keys() == expected["tables"][name].keys()
    for key, about in expected["tables"][name].items():
        frame, written = result.frames()[key], pd.read_csv(f"runs/{name}/{key}.csv")
        assert len(frame) == about["rows"]
        types = frame.dtypes.astype(str).replace(str(pd.Series(["text"]).dtype), "str")
        assert types[list(about["types"])].to_dict() == about["types"]
        numbers = written.dropna(axis=1, how="all").select_dtypes("number").columns
        np.testing.assert_allclose(frame[numbers].astype(float), written[numbers].astype(float))
    assert result.metrics == json.loads(Path(f"runs/{name}/metrics.json").read_text())
    figure = result.plot()
    assert figure.axes
    pyplot.close(figure)
    warnings = list(result.warnings)
    again = load_result(result.save("again"))
    assert again == result and again.warnings == warnings
    assert "About this run" in Path("again/report.html").read_text("utf-8")


@stored("default", "flawed")
def test_a_stored_file_that_is_emptied_or_cut_is_named(expected, name):
    for file in ("edges.csv", "metrics.json", "model.npz", "series.parquet"):
        whole = (path := Path("runs", name, file)).read_bytes()
        for length in (0, len(whole) - 30):
            path.write_bytes(whole[:length])
            with pytest.raises(InputError, match=file):
                load_result(f"runs/{name}")
        path.write_bytes(whole)


@stored("default", "rival", "flawed")
def test_a_stored_graph_converts_and_takes_another_threshold(expected, name):
    result = load_result(f"runs/{name}")
    assert result.to_networkx(0).number_of_edges() == (result.edges["regime"] == 0).sum() > 0
    best = result.edges["score"].max()
    assert set(result.with_threshold(best).edges["score"]) == {best}
    assert len(result.with_threshold(0).edges) > len(result.edges)


@stored("default", "flawed")
def test_a_stored_model_labels_as_it_did(expected, name):
    then = pd.read_csv("today_labels.csv")
    now = load_result(f"runs/{name}").label(pd.read_csv("today.csv")).regimes
    assert now["regime"].tolist() == then["regime"].tolist() and then["regime"].nunique() == 2
    np.testing.assert_allclose(now["probability"], then["probability"], atol=1e-3)
    command = ["dataset=file", "dataset.path=today.csv", f"model=runs/{name}", "tracking=none"]
    assert main([*command, "hydra.run.dir=today"]) == 0
    assert load_result("today").regimes["regime"].tolist() == then["regime"].tolist()
    assert "strength" in load_result("today").edges  # the labels are in today's format


@stored("flawed")
def test_format_2_keeps_its_kinds_strengths_and_background(expected, name):
    result = load_result(f"runs/{name}")
    link = result.edges.query("cause == 'valve' and effect == 'flow'")
    assert link["strength"].tolist() == pytest.approx([1.5, -1.5], abs=0.2)
    assert ("left", "right", "undirected") in list(result.to_networkx(1).edges(data="kind"))
    cycles = result.tables["background"].query("kind == 'cycle'")
    assert set(cycles["variable"]) == {"room"} and set(cycles["rows"]) == {24}


@stored(*FINISHED, "interrupted")
def test_the_index_still_leads_to_a_run(expected, name):
    run = find_run(command(expected, name))
    assert run.folder == Path("runs", name)
    assert run.status == ("finished" if name in FINISHED else "timed_out")
    assert find_run([*command(expected, name), "seed=1"]) is None


@stored("interrupted")
@pytest.mark.parametrize("code", ["", "-0123456789ab"], ids=["as in format 1", "as in format 2"])
def test_a_checkpoint_of_the_published_model_resumes(expected, name, code):
    (folder,) = Path("outputs/checkpoints").iterdir()
    folder.rename(folder.with_name(folder.name.split("-")[0] + code))
    assert main([*command(expected, name), "hydra.run.dir=runs/interrupted"]) == 0
    result = load_result("runs/interrupted")
    assert result.run["resumed"] and not any("checkpoint" in text for text in result.warnings)


@pytest.mark.parametrize("expected", ["format_3"], indirect=True)
def test_a_run_of_varlingam_from_before_it_was_pruned_counts_as_not_pruned(expected):
    record = json.loads((path := Path("runs/rival/run.json")).read_text())
    record["config"]["method"] = {"name": "varlingam", "threshold": 0.15}
    path.write_text(json.dumps(record | {"method": "varlingam"}))
    typed = [*command(expected, "rival"), "method=varlingam", "method.threshold=0.15"]
    run = find_run([*typed, "method.prune=false"])
    assert run.folder == path.parent and run.record["config"]["method"]["prune"] is False
    assert find_run(typed) is None
