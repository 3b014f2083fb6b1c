import json
from pathlib import Path

import numpy as np
import pytest

from fantom_cli.core.errors import InputError
from fantom_cli.data.folder import SOURCE, FolderSettings, load
from fantom_cli.data.synthetic import SyntheticSettings, generate

pytestmark = pytest.mark.usefixtures("workspace")


def test_a_table_takes_its_truth_from_the_json_beside_it(frame):
    Path("suite/deep").mkdir(parents=True)
    frame.assign(recording=frame.index // 60).to_csv("suite/deep/one.csv.gz", index=False)
    frame.to_csv("suite/without_truth.csv", index=False)
    truth = {
        "edges": [["a", "b"]],
        "unknown": [["b", "c"]],
        "segments": [[10, 50, 7], [50, 120, 9]],
    }
    Path("suite/deep/one.json").write_text(json.dumps(truth))
    assert SOURCE.cases(FolderSettings("suite")) == ["deep/one"]
    for path in ("suite", "suite/deep/one.csv.gz"):
        dataset = load(FolderSettings(path))
        assert (dataset.data.names, dataset.data.breaks) == (("a", "b", "c"), (60,))
        assert dataset.truth.edges == ((None, "a", "b", None),)
        assert dataset.truth.unknown == (("b", "c"),)
        assert dataset.truth.regimes.tolist() == [-1] * 10 + [0] * 40 + [1] * 70


@pytest.mark.parametrize(
    ("truth", "words"),
    [(None, "holds no case"), ("{", "cannot be read"), ('{"edges": [["a", "z"]]}', "names z")],
)
def test_a_faulty_case_is_named(truth, words):
    if truth:
        Path("series.json").write_text(truth)
    with pytest.raises(InputError, match=words):
        load(FolderSettings("."))


def test_an_export_reads_back_as_it_was_drawn_and_replaces_nothing(run, sweep, fits, capsys):
    small = ["dataset=synthetic", "dataset.n_nodes=3", "dataset.regime_lengths=60", "export=out"]
    assert sweep(*small, "seed=0,1") == run(*small) == 0 and not fits()
    first, second = SOURCE.cases(FolderSettings("out"))
    drawn = generate(SyntheticSettings(n_nodes=3, regime_lengths=60), 1)
    read = load(FolderSettings("out", case=second))
    np.testing.assert_allclose(read.data.values, drawn.data.values, rtol=1e-12)
    assert set(read.truth.edges) == set(drawn.truth.edges)
    assert read.truth.regimes.tolist() == drawn.truth.regimes.tolist()
    Path("out", first, "edges.csv").write_text("edited")
    assert run(*small) == 1 and Path("out", first, "edges.csv").read_text() == "edited"
    assert run("export=out") == 1 and "simulated" in capsys.readouterr().err
