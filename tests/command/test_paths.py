import shutil
from pathlib import Path

import pandas as pd
import pytest

from fantom_cli import load_result

pytestmark = pytest.mark.usefixtures("workspace", "no_reports")

ODD = ["pump 1 (copy).csv", "run[2].csv", "données/泵.csv", "it's a,b=c.csv", "${x} & 5%.csv"]


def copied(name):
    Path(name).parent.mkdir(exist_ok=True)
    return shutil.copy("series.csv", name)


@pytest.mark.parametrize("name", ODD)
def test_a_path_works_as_the_shell_passes_it(run, name):
    assert run(f"dataset.path={copied(name)}", "hydra.run.dir=résultat (1)") == 0
    assert load_result("résultat (1)").variables == ("a", "b", "c")


@pytest.mark.parametrize("value", ["glob(*un*.csv)", "*un*.csv", "run[2].csv,un été.csv"])
def test_a_pattern_or_a_list_sweeps_over_files(sweep, value):
    names = [copied("run[2].csv"), copied("un été.csv")]
    assert sweep(f"dataset.path={value}", "hydra.sweep.dir=out") == 0
    jobs = pd.read_csv("out/sweep_summary.csv")["overrides"]
    assert all(name in job for name, job in zip(names, jobs, strict=True))


@pytest.mark.parametrize(
    ("value", "words"), [("glob(*.tsv)", "No file matches"), ("pömp (1).csv", "does not exist")]
)
def test_a_path_that_names_nothing_is_refused_as_such(run, capsys, value, words):
    assert run(f"dataset.path={value}") == 1
    assert words in capsys.readouterr().err
