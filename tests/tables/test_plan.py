from collections import Counter
from functools import cache
from importlib import resources

import pytest

from fantom_cli import registry
from fantom_cli.command.config import compose, plain_values, read_job
from fantom_cli.command.grids import expand
from fantom_cli.command.papers import Choices, paper_jobs, plan_tables, selected_runs
from fantom_cli.command.sources import PACKAGE
from fantom_cli.comparison.papers.forecast import core_hours
from fantom_cli.comparison.papers.layouts import LAYOUTS
from fantom_cli.comparison.papers.results import published

PAPER_PATIENTS = (2, 21, 302, 492, 6440, 6520, 7128, 7170, 7936, 8303)


@cache
def planned(scale):
    return {table.name: table for table in plan_tables(Choices(scale))}


def selected(scale):
    return selected_runs(planned(scale).values())


def keys(table):
    return {run.key for row in table.rows for run in row.runs}


def checked(overrides):
    config = compose(overrides, with_hydra=True)
    return read_job(config, config.hydra.runtime.choices).config()


def test_a_sweep_is_the_union_of_its_grids():
    sweeper = {"params": {"seed": "0,1"}, "grids": ["method=a,b k=1", "method=c seed=5"]}
    assert [" ".join(job) for job in expand(sweeper)] == [
        "seed=0 method=a k=1",
        "seed=0 method=b k=1",
        "seed=1 method=a k=1",
        "seed=1 method=b k=1",
        "seed=5 method=c",
    ]


def test_what_is_typed_replaces_an_axis_and_repeats_no_job():
    sweeper = {"params": {"seed": "0,1"}, "grids": ["method=a,b", "method=c seed=5"]}
    assert expand(sweeper, ["seed=7", "method=z"]) == [["seed=7", "method=z"]]


def test_a_methods_settings_follow_it_alone_and_yield_to_what_is_typed():
    sweeper = {"grids": ["method=a,b k=1,2"], "settings": ["method=a k=2 method.x=5"]}
    with_x = [" ".join(job) for job in expand(sweeper) if len(job) > 2]
    assert with_x == ["method=a k=2 method.x=5"]
    assert expand(sweeper, ["method=b", "k=2"]) == [["method=b", "k=2"]]
    assert expand(sweeper, ["method=a", "k=2", "method.x=6"]) == [["method=a", "k=2", "method.x=6"]]


def test_the_published_rows_have_no_warm_up_and_castor_is_nonlinear():
    runs = (run for table in planned("paper").values() for row in table.rows for run in row.runs)
    for method in (run.config["method"] for run in runs):
        assert not method.get("sparsity_warmup") and not method.get("linear")


def test_the_forecast_grows_with_the_scale_and_the_graph():
    def published_hours(name):
        (row,) = (row for row in planned("paper")[name].rows if row.method == "fantom_paper")
        return core_hours(row.runs)

    assert 0 < 10 * core_hours(selected("default")) < core_hours(selected("paper"))
    assert published_hours("table8") < published_hours("table9") < published_hours("table13")


def test_every_table_and_figure_has_an_experiment():
    files = resources.files(PACKAGE).joinpath("experiment").iterdir()
    wanted = {*(f"table{n}" for n in range(1, 21)), "figure14", "cim_figure6", "cim_figure7"}
    assert {file.name.removesuffix(".yaml") for file in files} == set(LAYOUTS) == wanted


@pytest.mark.parametrize("name", ["table1", "table2", "table3", "table6", "table20", "cim_figure6"])
def test_an_experiment_run_alone_is_the_run_that_the_table_looks_up(name):
    jobs = expand(plain_values(compose([f"experiment={name}"], with_hydra=True).hydra.sweeper))
    configs = [run.config for row in planned("paper")[name].rows for run in row.runs]
    assert len(jobs) == len(paper_jobs(name))
    for job in (jobs[0], jobs[-1]):
        assert checked([f"experiment={name}", *job]) in configs


def test_table_3_has_the_papers_patients():
    assert {int(job["dataset.patient"]) for job in paper_jobs("table3")} == set(PAPER_PATIENTS)


def test_the_default_scale_is_table_1_and_the_cim_simulation():
    runs = selected("default")
    counts = Counter((run.job["method"], run.config["known_regimes"]) for run in runs)
    assert counts == {
        **{(name, True): 6 for name in ("pcmci_plus", "dynotears", "castor", "cdnod")},
        **{(name, True): 6 for name in ("complete", "varlingam")},
        **{(name, False): 6 for name in ("fantom", "hmm")},
        **{(name, False): 3 for name in ("fantom_paper", "fantom_paper_non_gaussian")},
        ("castor", False): 2,
        ("rhino", True): 2,
        **{(name, False): 50 for name in ("cim", "pc", "fci", "rfci", "cci")},
    }
    assert keys(planned("default")["table1"]) == keys(planned("paper")["table1"])


@pytest.mark.parametrize(
    ("scale", "downloads"), [("smoke", False), ("default", False), ("paper", True)]
)
def test_only_the_paper_scale_downloads(scale, downloads):
    datasets = {run.job["dataset"] for run in selected(scale)}
    assert datasets - {"synthetic", "mixture", "windtunnel_sim"} == (
        {"windtunnel"} if downloads else set()
    )


def test_smoke_runs_every_method_and_every_row_that_has_data():
    # The EEG preset is fantom_paper with another window, and waits for the corpus. Neither paper
    # runs the other two.
    methods = set(registry.choices("method")) - {"fantom_paper_eeg", "lpcmci", "var_granger"}
    assert {run.job["method"] for run in selected("smoke")} == methods
    rows = [row for table in planned("smoke").values() for row in table.rows]
    assert all(run.selected != run.lacks_data for row in rows for run in row.runs)


def test_no_smoke_run_can_fill_a_real_table():
    real = set().union(*map(keys, planned("paper").values()))
    assert not real & {run.key for run in selected("smoke")}


def test_tables_share_their_runs():
    tables = planned("paper")
    assert keys(tables["table9"]) | keys(tables["table15"]) < keys(tables["table1"])
    assert keys(tables["figure14"]) & keys(tables["table7"]) & keys(tables["table1"])
    assert keys(tables["cim_figure6"]) == keys(tables["cim_figure7"])


def test_every_run_asks_only_for_what_its_method_honours():
    for run in selected("paper"):
        asked = {option for option in ("n_regimes", "known_regimes") if run.config[option]}
        assert asked <= registry.entry("method", run.job["method"])[0].honours


def test_a_path_stays_text_and_brings_its_data_in():
    path = "my data, 'é' ${HOME}/a=b.csv"
    runs = selected_runs(plan_tables(Choices(paths={"stard": path}, only=("cim_figure7",))))
    real = [run for run in runs if run.job["dataset"] != "mixture"]
    assert [run.config["dataset"]["path"] for run in real] == [path] * 5
    assert checked(expand({"params": {}, "grids": [""]}, real[0].overrides)[0]) == real[0].config


def test_every_published_figure_lands_in_a_cell():
    shown = {
        (table.name, " ".join(row.case), row.method, row.partition): {
            metric.key for panel in table.layout.panels for metric in panel.metrics
        }
        for table in planned("paper").values()
        for row in table.rows
    }
    for key, printed in published().items():
        assert set(printed) <= shown[key] and "fantom" not in key


def test_the_published_figures_agree_with_what_the_paper_derives_from_them():
    rows = published()
    accuracy = [
        float(rows["table3", str(patient), "fantom_paper_eeg", "found"]["regime_accuracy"])
        for patient in PAPER_PATIENTS
    ]
    assert round(sum(accuracy) / 10, 1) == 82.7
    for (table, _, *method), printed in rows.items():
        if table == "table9":
            means = {metric: text.partition("±")[0] for metric, text in printed.items()}
            first = rows["table1", "heteroscedastic", *method]
            assert all(
                mean == first[metric] or float(mean) == float(first[metric])
                for metric, mean in means.items()
            )
