import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from fantom_cli.command.papers import Choices, is_broken, needs_launch, plan_tables
from fantom_cli.comparison import markup
from fantom_cli.comparison.papers.document import FilledTable, write_tables
from fantom_cli.comparison.papers.layouts import TAILS

AWKWARD = r"[50%] of a_b & \input{x} | <b>$x^2$</b> #1 ~ é 数据"


@pytest.fixture(scope="module")
def tables():
    return {table.name: table for table in plan_tables(Choices())}


def runs_of(table, method):
    return next(row.runs for row in table.rows if row.method == method)


def cell(table, method, metric):
    return FilledTable(table).cells.query("method == @method and metric == @metric").iloc[0]


def page(table):
    markup.Document("", (), [FilledTable(table).section()]).write(Path("page.md"))
    return Path("page.md").read_text("utf-8")


def test_a_cell_is_the_mean_deviation_and_count_beside_the_papers_figure(tables, record):
    table = tables["table8"]
    for run, f1 in zip(runs_of(table, "fantom_paper"), (0.5, 0.6, 1.0), strict=True):
        record(run, inst_f1=f1)
    assert "| fantom_paper | found | 3 | n/a | 4.67 ± 1.5 | 70.0 ± 26.5 | 91.7 ± 3.2 |" in page(
        table
    )
    assert "| fantom | found | 0 of 3 | not run |  | not run |  |" in page(table)
    line = cell(table, "fantom_paper", "inst_f1")
    numbers = line[["mean", "deviation", "runs", "paper_mean", "paper_deviation"]]
    assert list(numbers) == pytest.approx([70, 700**0.5, 3, 91.7, 3.2])


def test_a_row_says_what_became_of_each_run(tables, record):
    first, second, _ = runs_of(tables["table8"], "rhino")
    record(first, inst_f1=0.5, regime_accuracy=1.0)
    record(second, "timed_out", "The time limit passed.")
    assert "| 1 of 3 (1 timed out, 1 not run) | n/a |" in page(tables["table8"])
    assert "| 50.0 |" in page(tables["table8"])
    lacking = (cell(tables["table8"], "rhino", name) for name in ("lag_f1", "regime_accuracy"))
    assert [line["status"] for line in lacking] == ["n/a", "given"]
    assert "rhino, timed out: The time limit passed." in page(tables["table8"])


@pytest.mark.parametrize(("name", "flag"), [("table2", "--windtunnel"), ("table3", "--tusz")])
def test_a_table_without_its_data_says_how_to_give_them(tables, name, flag):
    assert set(FilledTable(tables[name]).cells["status"]) == {"no data"}
    assert flag in page(tables[name])


def test_the_last_row_of_table_3_pools_the_patients(tables, record):
    pooled = tables["table3"].rows[-2]
    for number, run in enumerate(pooled.runs):
        record(run, regime_accuracy=number / 10)
    assert "| all | fantom_paper_eeg | found | 10 | 45.0 ± 30.3 | 82.7 ± 5.2 |" in page(
        tables["table3"]
    )


@pytest.mark.parametrize(
    ("status", "again", "broken"),
    [
        ("finished", False, False),
        ("timed_out", False, False),
        ("not_converged", False, False),
        ("refused", True, False),
        ("failed", True, True),
        ("killed", True, True),
    ],
)
def test_which_endings_are_fitted_again(tables, record, status, again, broken):
    run = runs_of(tables["table8"], "rpcmci")[0]
    assert needs_launch(run)
    record(run, status)
    assert (needs_launch(run), is_broken(run)) == (again, broken)


def test_a_run_of_other_code_is_marked_until_it_is_fitted_again(tables, record):
    table = tables["table8"]
    run = runs_of(table, "dynotears")[0]
    record(run, code={"older": "0"}, inst_f1=0.5)
    assert needs_launch(run) and "An outdated run" in page(table)
    assert "| 1 of 3 (2 not run), 1 outdated |" in page(table)
    record(run, "failed", "A new fault.")
    assert is_broken(run) and pd.isna(cell(table, "dynotears", "inst_f1")["mean"])


def test_a_run_on_data_that_the_generator_no_longer_draws_is_fitted_again(
    tables, record, monkeypatch
):
    run = runs_of(tables["table8"], "dynotears")[0]
    record(run)
    monkeypatch.setattr("fantom_cli.store.identity.method_code", lambda _: {"generator": "edited"})
    assert needs_launch(run)


def test_a_table_says_which_test_and_model_were_used(tables):
    text = page(tables["table1"])
    assert "pcmci_plus (heteroscedastic): method.test=rcot" in text
    assert "castor (non-Gaussian): method.linear=false" in text
    assert "fantom_paper: method.sparsity_warmup=0" in text and "one addition" in text


def test_a_figure_draws_the_means_and_the_bootstrap_interval(tables, record):
    table = tables["cim_figure6"]
    record(table.rows[0].runs[0], sensitivity=0.4, sensitivity_low=0.3, sensitivity_high=0.5)
    axes = FilledTable(table).plot("default").axes
    assert [list(line.get_xdata()) for line in axes[0].lines] == [[0.3, 0.5], [0.4]]
    assert all("no data" in label.get_text() for label in axes[len(TAILS)].get_yticklabels())
    assert "prints no values" in page(table)


def test_markdown_keeps_text_as_text():
    assert markup.markdown_text("a_b _c_ | <i>\n*d*") == r"a_b \_c\_ \| \<i\> \*d\*"


def test_the_latex_compiles_whatever_a_run_said(tables, record):
    record(runs_of(tables["table1"], "castor")[0], "failed", AWKWARD)
    write_tables(list(tables.values()), "default", AWKWARD, Path())
    assert set(pd.read_csv("tables.csv")["table"]) == set(tables)
    assert Path("summary.md").read_text("utf-8").count("\n## ") == 2
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "tables.tex"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout
