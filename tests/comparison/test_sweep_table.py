import json
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

from fantom_cli.cli import make_tables
from fantom_cli.comparison.plot import sweep_plot
from fantom_cli.comparison.table import tabulate
from fantom_cli.comparison.trials import read_overrides
from fantom_cli.store.csv_text import plain, write_csv

FORMAT_1 = Path(__file__).parent / "format_1"  # written by the first release; one run's record kept
OURS, THEIRS = [0.9, 0.7, 0.8, 0.75], [0.5, 0.6, 0.65, 0.4]


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if "drawn" not in request.fixturenames:
        monkeypatch.setattr("fantom_cli.comparison.plot.save_plot", lambda *_: None)


@pytest.fixture
def drawn():
    """Only a test that asks for this has its plot saved, which takes a second."""


def job(overrides, status="finished", reason="", record=None, **metrics):
    return {"overrides": overrides, "status": status, "reason": reason}, record, metrics


def seeds(overrides, values, name="lag_f1"):
    return [job(f"{overrides} seed={seed}", **{name: value}) for seed, value in enumerate(values)]


def store(name, *jobs):
    """A sweep's folder, as if these jobs had run."""
    lines = []
    for number, (outcome, record, metrics) in enumerate(jobs):
        (folder := Path(name, str(number))).mkdir(parents=True)
        lines.append({"job": number, "reused": False, "folder": str(folder)} | outcome | metrics)
        if record is not None:
            basis = {"format_version": 2, "id": "0", "status": outcome["status"]}
            (folder / "run.json").write_text(json.dumps(basis | {"config": {"seed": 0}} | record))
            (folder / "metrics.json").write_text(json.dumps(metrics))
    write_csv(plain(pd.DataFrame(lines)), Path(name, "sweep_summary.csv"))


def cells(*arguments, metric="lag_f1"):
    assert make_tables([*arguments, "--into", "out"]) == 0
    return pd.read_csv("out/sweep_table.csv").query("metric == @metric").reset_index()


def page():
    return Path("out/sweep_table.md").read_text("utf-8")


def test_the_means_and_the_paired_interval_are_scipys():
    store("grid", *seeds("method=a", OURS), *reversed(seeds("method=b", THEIRS)))
    first, second = cells("grid").itertuples()
    assert (first.mean, first.deviation) == pytest.approx((stats.tmean(OURS), stats.tstd(OURS)))
    interval = stats.ttest_1samp(OURS, 0).confidence_interval()
    assert (first.low, first.high) == pytest.approx(tuple(interval))
    interval = stats.ttest_rel(THEIRS, OURS).confidence_interval()
    assert (second.difference_low, second.difference_high) == pytest.approx(tuple(interval))
    assert second.p_value == pytest.approx(stats.wilcoxon(THEIRS, OURS).pvalue)
    assert f"| a | 4 | **{first.mean:.3f} ({first.low:.3f} to {first.high:.3f})** |" in page()
    assert f"| b | 4 | -0.250 ({interval.low:+.3f} to {interval.high:+.3f}) |" in page()
    assert cells("grid", "--against", "b")["difference"][0] == pytest.approx(0.25)


def test_a_suite_counts_each_case_once_and_ranks_a_failure_last(drawn):
    scores = {"a": [[0.9, 0.7], [0.2, 0.2], [0.5, 0.7]], "b": [[0.1, 0.3], [0.4, 0.6]]}
    jobs = [
        job
        for method, cases in scores.items()
        for case, values in enumerate(cases)
        for job in seeds(f"method={method} dataset.case=c{case}", values)
    ]
    store("grid", *jobs, job("method=b dataset.case=c2 seed=0", "failed"))
    first, second = cells("grid").query("`dataset.case` == 'all'").itertuples()
    assert first.deviation == pytest.approx(stats.tstd([0.8, 0.2, 0.6]))
    assert (first.rank, second.rank) == pytest.approx((4 / 3, 5 / 3))
    assert (second.pairs, second.difference) == (2, pytest.approx(-0.15))
    assert (
        "| b | 1.67 |" in page() and "## By case" in page() and Path("out/sweep_plot.png").exists()
    )


@pytest.mark.parametrize(
    ("metric", "scale", "cut_below", "cut_above"),
    [
        ("lag_f1", 1, 0, 1),
        ("lag_shd", 1, 0, None),
        ("loglik", 1, None, None),
        ("f1", 9, None, None),
    ],
)
def test_an_interval_stays_in_the_metrics_range(metric, scale, cut_below, cut_above):
    values = [0.1 * scale, 0.9 * scale]
    store("grid", *seeds("method=a", values, metric), *seeds("method=b", values[::-1], metric))
    first, second = cells("grid", metric=metric).itertuples()
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    expected = (low if cut_below is None else cut_below, cut_above or high)
    assert (first.low, first.high) == pytest.approx(expected)
    assert (second.difference_low == -1) == (metric == "lag_f1")


def test_a_setting_that_only_another_method_was_given_is_not_listed():
    record = {"config": {"seed": 0, "method": {"name": "a", "alpha": 0.0}}}
    store("grid", job("method=a", record=record, lag_f1=1), job("method=b method.alpha=0.2"))
    cells("grid")
    assert "b: method.alpha=0.2" in page() and page().count("alpha") == 1


def test_failing_earns_no_rank():
    failures = [
        job(f"method={name} seed={seed}", "failed") for name, seed in ("b1", "b2", "c0", "c1", "c2")
    ]
    store("grid", *seeds("method=a", [0.8] * 3), *seeds("method=b", [0.9]), *failures)
    assert cells("grid")["rank"].tolist() == pytest.approx([4 / 3, 2, 8 / 3])


def test_the_table_says_where_methods_had_other_lags_or_rows():
    records = {"a": {"max_lag": 7, "rows_given": 1}, "b": {"max_lag": 2, "rows_given": 0.8}}
    store("grid", *(job(f"method={name}", record=records[name], lag_f1=1) for name in records))
    cells("grid")
    assert "b looked back 2 row(s), and could use 80% of the rows." in page()


def test_a_failed_run_is_counted_and_pairs_with_nothing():
    failed = job("method=b seed=3", "timed_out", "The time passed.")
    store("grid", *seeds("method=a", OURS), *seeds("method=b", THEIRS[:3]), failed)
    line = cells("grid").iloc[1]
    assert line[["runs", "failed_runs", "pairs"]].tolist() == [3, 1, 3]
    assert line["difference"] == pytest.approx((sum(THEIRS[:3]) - sum(OURS[:3])) / 3)
    assert "| b | 3 of 4 (1 timed out) |" in page() and "1 timed out: The time passed." in page()


def test_the_best_is_chosen_on_each_data_in_the_metrics_direction():
    scores = {"a 5": 1, "b 5": 2, "a 9": 4, "b 9": 3}
    jobs = [
        job("method={} dataset.n_nodes={}".format(*key.split()), lag_f1=v, lag_shd=v, n_edges=v)
        for key, v in scores.items()
    ]
    store("grid", *jobs)
    assert cells("grid", "--metrics=lag_shd")["best"].tolist() == [False, True, True, False]
    table = pd.read_csv("out/sweep_table.csv").groupby("metric")["best"].agg(list)
    assert table["lag_shd"] == [True, False, False, True] and not any(table["n_edges"])


def test_a_given_partition_earns_no_accuracy():
    given = job("method=a known_regimes=True", regime_accuracy=1.0)
    store("grid", given, job("method=b known_regimes=false", regime_accuracy=0.8))
    assert cells("grid", metric="regime_accuracy")["runs"].tolist() == [0, 1]
    assert "| a | true | 1 | given |" in page()


def test_a_row_is_set_against_the_reference_that_shares_its_settings():
    scores = {"a max_lag=1": 0.1, "a max_lag=x": 0.3, "b max_lag=1": 0.2, "b max_lag=x": 0.8}
    store("grid", *(job(f"method={key}", lag_f1=value) for key, value in scores.items()))
    assert cells("grid")["difference"].dropna().tolist() == pytest.approx([0.1, 0.5])
    differences = cells("grid", "--against", "a max_lag=x")["difference"].dropna()
    assert differences.tolist() == pytest.approx([-0.2, -0.1, 0.5])


def test_sweeps_combine_by_what_their_runs_recorded():
    def record(day, data="same"):
        config = {"seed": 0, "dataset": {"n_nodes": 10}}
        return {"started": f"2020-01-0{day}", "data_hash": data, "config": config}

    store("all/edited", job("method=a", record=record(2), lag_f1=0.9))
    store(
        "all/first",
        job("method=a dataset.n_nodes=10 hardware=cpu", record=record(1), lag_f1=0.1),
        job("method=b dataset.n_nodes=10", record=record(1), lag_f1=0.5),
        job("method=c dataset.n_nodes=10", record=record(1, "other"), lag_f1=0.5),
    )
    table = cells("all")
    assert table["mean"].tolist() == [0.9, 0.5, 0.5] and table["pairs"].tolist() == [0, 1, 0]
    assert "same settings and seed: 1." in page()
    assert make_tables(["all/first", "all/edited"]) == 0
    assert Path("outputs/tables/sweep_table.md").exists()


def test_a_sweep_of_format_1_is_tabulated_in_its_folder():
    shutil.copytree(FORMAT_1, "moved")
    assert make_tables(["moved"]) == 0
    table = pd.read_csv("moved/sweep_table.csv").set_index(["method", "metric"])
    assert table.loc[("dynotears", "lag_f1"), "mean"] == pytest.approx((0.4 + 12 / 17) / 2)
    assert table.loc[("kcp", "regime_accuracy"), "pairs"] == 2


def test_the_plot_has_a_line_for_each_method_and_a_level_for_one_without_the_setting():
    low, high = seeds("method=a method.l1=0.01", THEIRS), seeds("method=a method.l1=1e0", OURS)
    store("grid", *high, *low, *seeds("method=b", [0.2, 0.4]))
    table = tabulate([Path("grid/sweep_summary.csv")])
    (axes,) = sweep_plot(table).axes
    (bars,) = axes.containers
    assert bars.lines[0].get_xydata().ravel().tolist() == pytest.approx([0.01, 0.5375, 1, 0.7875])
    assert axes.lines[-1].get_ydata() == pytest.approx([0.3, 0.3]) and axes.get_xscale() == "log"


def test_overrides_are_told_apart_despite_spaces_and_quotes():
    line = "dataset.path=my file.csv +x='a b=c' forbid=[{cause: a}] ++method.l1=0.50 ~seed"
    assert list(read_overrides(line).items()) == [
        *[("dataset.path", "my file.csv"), ("x", "a b=c"), ("forbid", "[{cause: a}]")],
        *[("method.l1", "0.5"), ("seed", "")],
    ]


def test_text_stays_text_and_a_long_table_compiles(drawn):
    awkward = r"=1+[5%]_&\input{x}|<b>$x^2$é"
    jobs = [job(f"dataset.path='{awkward}' max_lag={lag}", lag_f1=lag / 99) for lag in range(70)]
    store("grid", *jobs, job("dataset.path=b max_lag=1", "failed", awkward))
    assert cells("grid")["dataset.path"][0] == f"'{awkward}"
    assert "<b>" not in page() and "(sweep_plot.png)" in page()
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "sweep_table.tex"]
    done = subprocess.run(command, cwd="out", capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent"], "There is no folder absent"),
        (["grid/0"], "holds no sweep_summary.csv"),
        (["broken"], "is not a summary"),
        (["grid", "tracking=none"], "There is no folder tracking=none"),
        (["grid", "--against", "c"], "choose from a, b"),
        (["grid", "--against", "max_lag=1"], "no other row"),
        (["grid", "--metrics", "f2"], "choose from lag_f1"),
        (["grid", "--plot", "method"], "no swept number"),
        (["grid", "--no-fit"], "takes no folder"),
        (["--against", "a"], "needs a sweep's folder"),
    ],
)
def test_bad_input_gets_one_sentence_and_writes_nothing(arguments, words, capsys):
    store("grid", *seeds("method=a max_lag=1", OURS), *seeds("method=b max_lag=1", THEIRS))
    Path("broken").mkdir()
    Path("broken/sweep_summary.csv").write_text("a,b\n1,2\n")
    assert make_tables(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line and not list(Path().rglob("sweep_table*"))
