import csv
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fantom_cli import discover, load_result
from fantom_cli.core.errors import InputError
from fantom_cli.store import csv_text, folder

pytestmark = pytest.mark.usefixtures("workspace")
no_reports = pytest.mark.usefixtures("no_reports")

NAMES = ["<script>x()</script>", "=1+1", "a_b%", "${oc.env:HOME}", "NA", "007", "'=x", 'q,"r"']


def contents(path):
    return {p: p.read_bytes() for p in Path(path).rglob("*") if p.is_file() and p.suffix != ".log"}


@pytest.fixture
def result(frame):
    return discover(frame, "dynotears")


def test_awkward_names_stay_text_and_come_back_unchanged():
    values = np.random.default_rng(0).normal(size=(200, len(NAMES)))
    for row in range(1, 200):
        values[row] += 0.8 * np.roll(values[row - 1], 1)
    result = discover(pd.DataFrame(values, columns=NAMES), "dynotears")
    loaded = load_result(result.save("out"))
    assert loaded == result
    assert set(loaded.edges["cause"]) == set(loaded.series.names) == set(NAMES)
    for path in Path("out").glob("*.csv"):
        with path.open(newline="") as file:
            assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]
    assert ",a_b%," in Path("out/edges.csv").read_text()
    assert "<script>x()" not in Path("out/report.html").read_text()


def test_any_text_survives_a_csv_file():
    random = np.random.default_rng(0)
    signs = list("'=+-@\t\r\n\" ,a0é")
    texts = ["".join(random.choice(signs, random.integers(4))) for _ in range(500)]
    table = csv_text.plain(pd.DataFrame({"=text": texts, "number": random.normal(size=500)}))
    csv_text.write_csv(table, Path("t.csv"))
    assert csv_text.read_csv(Path("t.csv"), csv_text.column_types(table)).equals(table)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@no_reports
def test_dates_recordings_and_row_order_survive(frame, zone):
    when = pd.date_range("2024-03-01", periods=120, freq="1500ms", tz=zone)
    shuffled = frame.assign(when=when, who=["007"] * 50 + ["NA"] * 70).sample(
        frac=1, random_state=0
    )
    result = discover(shuffled, "dynotears", time_column="when", id_column="who")
    loaded = load_result(result.save("out"))
    assert loaded == result and loaded.series.breaks == result.series.breaks != ()
    assert loaded.regimes["recording"].tolist() == shuffled["who"].tolist()
    assert np.array_equal(loaded.series.values, result.series.values)
    assert loaded.plot().axes


@pytest.mark.parametrize("method", ["kcp", "cdnod", "cim"])
def test_results_without_lags_or_regimes_or_a_graph_load_equal(frame, method):
    result = discover(frame, method)
    assert load_result(result.save("out", figures=True)) == result
    assert Path("out/report.html").exists() and list(Path("out/figures").glob("*.pdf"))


@no_reports
def test_a_changed_result_is_not_equal(result):
    loaded = load_result(result.save("out"))
    loaded.edges.loc[0, "score"] += 1e-9
    assert loaded != result


@no_reports
def test_the_same_seed_gives_the_same_files(run):
    data = ["dataset=synthetic", "dataset.n_nodes=3", "dataset.regime_lengths=80"]
    for name, seed in [("one", 0), ("two", 0), ("other", 1)]:
        assert run(*data, "method=dynotears", f"seed={seed}", f"hydra.run.dir={name}") == 0
    for name in ("edges.csv", "scores.csv", "regimes.csv", "segments.csv", "series.parquet"):
        assert Path("one", name).read_bytes() == Path("two", name).read_bytes()
    assert Path("one/scores.csv").read_bytes() != Path("other/scores.csv").read_bytes()


@no_reports
def test_bad_input_leaves_a_finished_result_untouched(run):
    run("hydra.run.dir=out")
    before = contents("out")
    for bad in ("dataset.path=absent.csv", "seed=x", "n_regimes=2"):
        assert run(bad, "hydra.run.dir=out") == 1
    assert contents("out") == before


@no_reports
def test_a_failed_fit_is_recorded_beside_the_earlier_result(run):
    run("hydra.run.dir=out")
    before = load_result("out")
    assert run("method.act=fail", "hydra.run.dir=out") == 1
    assert load_result("out") == before
    assert json.loads(Path("out/attempt.json").read_text())["status"] == "failed"


def test_a_new_result_replaces_only_the_files_of_the_old(run):
    run("hydra.run.dir=out")
    Path("out/notes.txt").write_text("mine")
    assert run("method=dynotears", "hydra.run.dir=out") == 0
    assert Path("out/notes.txt").read_text() == "mine"
    assert not Path("out/visits.csv").exists() and not Path("out/graphs/regime_1.graphml").exists()


@pytest.mark.parametrize("name", ["edges.csv", "run.json"])
def test_a_users_file_is_never_overwritten(run, fits, name):
    Path(name).write_text("mine")
    assert run("hydra.run.dir=.") == 1
    assert Path(name).read_text() == "mine" and not fits()


@no_reports
def test_a_late_clash_keeps_both_the_file_and_the_result(run):
    Path("visits.csv").write_text("mine")
    assert run("hydra.run.dir=.") == 1
    assert Path("visits.csv").read_text() == "mine"
    assert len(load_result(next(Path().glob("result-*"))).edges) == 2


def test_a_full_disk_leaves_the_earlier_result(result, monkeypatch):
    result.save("out")
    before = contents("out")

    def full(*_):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(folder, "write_json", full)
    with pytest.raises(OSError):
        result.save("out")
    assert contents("out") == before


def test_a_fault_in_the_report_does_not_lose_the_fit(result, monkeypatch):
    monkeypatch.setattr("fantom_cli.report.page.render_page", lambda *_: 1 / 0)
    assert "Writing the report failed" in load_result(result.save("out")).warnings[-1]


def test_a_report_that_fails_halfway_leaves_no_fragment(result, monkeypatch):
    write = Path.write_text

    def until_the_disk_is_full(path, text, *more):
        write(path, text[:50] if path.suffix == ".html" else text, *more)
        if path.suffix == ".html":
            raise OSError(28, os.strerror(28))

    monkeypatch.setattr("fantom_cli.report.page.render_page", lambda *_: "<p>" * 100)
    monkeypatch.setattr(Path, "write_text", until_the_disk_is_full)
    assert "Writing the report failed" in load_result(result.save("out")).warnings[-1]
    assert not Path("out/report.html").exists()


@no_reports
def test_every_file_of_a_result_is_named_when_it_is_cut_short(run):
    run("hydra.run.dir=out")
    paths = [path for path in Path("out").glob("*.*") if path.suffix not in (".html", ".log")]
    assert {".csv", ".json", ".npz", ".parquet"} == {path.suffix for path in paths}
    for path in paths:
        whole = path.read_bytes()
        for length in {0, len(whole) // 2, whole.rfind(b"\n", 0, -1) + 1, len(whole) - 1}:
            path.write_bytes(whole[:length])
            with pytest.raises(InputError, match=path.name):
                load_result("out")
        path.write_bytes(whole)
    Path("out/series.parquet").unlink()
    assert len(load_result("out").edges) == 2


@no_reports
def test_a_damaged_or_newer_folder_is_refused(result):
    result.save("out")
    Path("out/scores.csv").unlink()
    with pytest.raises(InputError, match="damaged"):
        load_result("out")
    record = Path("out/run.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match=r"has format 99.*formats 1 to 4"):
        load_result("out")


@no_reports
def test_a_path_from_the_home_folder_is_expanded(result, run, workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(home := workspace / "my home"))
    assert result.save("~/res") == home / "res" and load_result("~/res") == result
    Path("series.csv").rename(home / "series.csv")
    assert run("dataset.path=~/series.csv", "hydra.run.dir='~/out'") == 0
    assert len(load_result(home / "out").edges) and not Path("~").exists()
