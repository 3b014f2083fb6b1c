import numpy as np
import pandas as pd
import pytest

from fantom_cli.core.dataset import TrueEdge
from fantom_cli.core.errors import InputError
from fantom_cli.data.file import FileSettings, load


def read(folder, text, **settings):
    (folder / "data.csv").write_text(text)
    return load(FileSettings(str(folder / "data.csv"), **settings))


def test_names_stay_as_written(tmp_path):
    names = ["<script>x()</script>", "=1+1", "a_b%", "${oc.env:HOME}", "NA", 'a, "b"', "7"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 7)), columns=names)
    assert read(tmp_path, frame.to_csv()).data.names == tuple(names)
    assert read(tmp_path, frame.to_csv(), columns=(7, "=1+1")).data.names == ("7", "=1+1")


def test_repeated_names_keep_both_columns(tmp_path):
    dataset = read(tmp_path, "a,a,a (2)\n1.5,2,3\n4,5,6\n")
    assert dataset.data.names == ("a", "a (3)", "a (2)") and "a (3)" in dataset.warnings[0]
    assert dataset.data.values[0].tolist() == [1.5, 2, 3]


def test_a_row_number_without_a_header(tmp_path):
    dataset = read(tmp_path, '"date","a"\n"7","2015-02-02",1.5\n"8","2015-02-03",2.5\n')
    assert dataset.data.names == ("a",) and dataset.data.time[1] == np.datetime64("2015-02-03")


def test_ids_are_text(tmp_path):
    dataset = read(tmp_path, "id,a\n1.1,5\n1.10,6\n1.1,7\n", id_column="id")
    assert dataset.data.recording.tolist() == ["1.1", "1.1", "1.10"]


def test_empty_cells_break_a_series_only_when_it_has_no_time(tmp_path):
    assert read(tmp_path, "a,b\n1,2\n3,4\n,\n5,6\n").data.breaks == (2,)
    assert read(tmp_path, "time,b\n1,2\n2,4\n,\n3,6\n").data.breaks == ()


def test_late_text_in_a_long_file_with_decimal_commas(tmp_path):
    text = "a;b\n" + "1,5;2,125\n" * 270_000
    assert set(read(tmp_path, text + "1,5;1.000,5\n").data.values[:, 1]) == {2.125, 1000.5}
    with pytest.raises(InputError, match="'ERR' in data row 270001"):
        read(tmp_path, text + "1,5;ERR\n")


def test_truth_follows_the_rows_when_they_are_sorted(tmp_path):
    (tmp_path / "regimes.csv").write_text("row,regime\n0,7\n1,3\n2,3\n")
    (tmp_path / "edges.csv").write_text("regime,cause,effect,lag\n7,NA,b,1\n3,b,c,0\n")
    text = "time,NA,b,c\n3,1,2,0\n1,4,5,0\n2,7,8,0\n"
    dataset = read(tmp_path, text, truth=str(tmp_path), time_column="time", exclude="c")
    assert dataset.truth.regimes.tolist() == [0, 0, 1]
    assert dataset.truth.edges == (TrueEdge(1, "NA", "b", 1),)
    assert "True edges of c" in dataset.warnings[-1]


def test_edges_alone_use_the_label_columns_regimes(tmp_path):
    (tmp_path / "edges.csv").write_text("Regime;Cause;Effect\nfault;a;b\n;b;a\n")
    text = "a,b,state\n1,2,ok\n3,4,fault\n"
    dataset = read(tmp_path, text, truth=str(tmp_path), label_column="state")
    assert dataset.truth.edges == (TrueEdge(1, "a", "b", None), TrueEdge(None, "b", "a", None))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("other.csv", "", "not a folder with"),
        ("regimes.csv", "row,regime\n0,0\n9,1\n", "rows from 0 to 1"),
        ("regimes.csv", "regime\n0\n", "has 1 rows"),
        ("edges.csv", "", "edges.csv"),
        ("edges.csv", "from,to\na,b\n", "cause and effect"),
        ("edges.csv", "cause,effect\nx,y\n", "not variables"),
        ("edges.csv", "cause,effect,lag\na,b,-1\n", "lag '-1'"),
    ],
)
def test_a_truth_that_does_not_fit_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "a,b\n1,2\n3,4\n", truth=str(tmp_path))


def test_real_recordings(reference_dir):
    for path in (reference_dir / "data/skab").glob("*.csv"):
        pump = load(FileSettings(str(path), label_column="anomaly", exclude="changepoint"))
        expected = pd.read_csv(path, sep=";")
        assert np.array_equal(pump.data.values, expected.iloc[:, 1:9])
        steps = pd.to_datetime(expected["datetime"]).diff().dt.total_seconds()
        assert pump.data.breaks == tuple(np.flatnonzero(steps > 5))
    office = load(FileSettings(str(reference_dir / "data/occupancy/datatest.txt")))
    assert office.data.values.shape == (2665, 6) and office.data.breaks == ()


def test_a_range_counts_the_files_rows(tmp_path):
    text = "a,b\n" + "".join(
        f"{row * row},{row % 3}\n" + ",\n" * (row in (1, 5)) for row in range(9)
    )
    series = read(tmp_path, text, start_row=3, stop_row=8).data
    assert series.names == ("a", "b")
    assert series.values[:, 0].tolist() == [9, 16, 25, 36, 49] and series.breaks == (3,)
    assert read(tmp_path, text, stop_row=9).data.n_rows == 9
    for rows in ({"start_row": 9}, {"stop_row": 10}):
        with pytest.raises(InputError, match="has only 9 rows"):
            read(tmp_path, text, **rows)
    for rows in ({"start_row": -1}, {"stop_row": 0}, {"stop_row": 5, "truth": "."}):
        with pytest.raises(InputError, match="start_row"):
            read(tmp_path, text, **rows)
