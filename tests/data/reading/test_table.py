import bz2
import gzip
import lzma
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fantom_cli.core.errors import InputError
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.table import load_table, read_table
from fantom_cli.data.reading.text import Spelling

CLEAN = "flow,power\n0.5,1200.25\n-1.25,980\n3,1500.5\n"
EXPECTED = pd.DataFrame({"flow": [0.5, -1.25, 3], "power": [1200.25, 980, 1500.5]})
SPELLINGS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "padding": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'flow,power\n"0,5","1200,25"\n"-1,25",980\n3,"1500,5"\n',
    "thousands": 'flow,power\n0.5,"1,200.25"\n-1.25,980\n3,"1,500.5"\n',
    "german thousands": "flow;power\n0,5;1.200,25\n-1,25;980\n3;1.500,5\n",
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "titles": "Pump 7, left\nsite,north\n\n" + CLEAN,
    "padded title": "Pump 7,\n,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": CLEAN.replace("power\n", "power\nl/s,W\n"),
    "dashes for units": CLEAN.replace("power\n", "power\n-,-\n"),
    "empty rows": CLEAN.replace("980\n", "980\n\n,\n") + ",\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in data": CLEAN.replace("\n", ",\n").replace("power,", "power"),
    "footer": CLEAN + "\nExported by the logger\n",
    "totals": CLEAN + "Total,3680.75\n",
    "the header again": CLEAN.replace("980\n", "980\nflow,power\n"),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "savetxt": "# " + CLEAN.replace(",", " "),
}


def write(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_one_table_read_alike(tmp_path, spelling):
    pd.testing.assert_frame_equal(read_table(write(tmp_path, SPELLINGS[spelling])), EXPECTED)


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "tsv.xz", "zip", "parquet", "XLSX"])
def test_formats(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    if suffix == "parquet":
        EXPECTED.to_parquet(path)
    elif suffix == "XLSX":
        with path.open("wb") as file:
            EXPECTED.to_excel(file, index=False, startrow=2, startcol=1, engine="openpyxl")
    elif suffix == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("folder/data.csv", CLEAN)
    else:
        module = {".gz": gzip, ".bz2": bz2, ".xz": lzma}[path.suffix]
        path.write_bytes(module.compress(CLEAN.encode()))
    pd.testing.assert_frame_equal(read_table(path), EXPECTED)


def test_tables_without_names_lose_no_row(tmp_path):
    np.save(tmp_path / "a.npy", EXPECTED.to_numpy())
    np.savetxt(tmp_path / "a.txt", EXPECTED.to_numpy())
    for name in ("a.npy", "a.txt"):
        pd.testing.assert_frame_equal(
            read_table(tmp_path / name), EXPECTED.set_axis(["x0", "x1"], axis=1)
        )


def test_a_header_of_column_numbers_is_a_header(tmp_path):
    frame = read_table(write(tmp_path, CLEAN.replace("flow,power", "0,1")))
    assert list(frame) == ["0", "1"] and len(frame) == 3


def test_a_sheet_is_picked_by_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        (2 * EXPECTED).to_excel(book, sheet_name="first", index=False)
        EXPECTED.to_excel(book, sheet_name="log", index=False)
    assert "'first', one of 2" in load_table(tmp_path / "a.xlsx", Spelling()).notes[-1]
    assert load_table(tmp_path / "a.xlsx", Spelling(sheet="log")).frame.equals(EXPECTED)
    with pytest.raises(InputError, match="first, log"):
        load_table(tmp_path / "a.xlsx", Spelling(sheet="other"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(tmp_path, encoding):
    path = write(tmp_path, CLEAN.replace("flow", "°C").encode(encoding))
    with pytest.raises(InputError, match=r"dataset\.encoding"):
        read_table(path)
    assert list(load_table(path, Spelling(encoding)).frame) == ["°C", "power"]


def test_a_comma_that_reads_both_ways_is_not_guessed(tmp_path):
    path = write(tmp_path, "a\tb\n1,234\t5\n2,500\t6\n")
    with pytest.raises(InputError, match=r"dataset\.decimal"):
        read_table(path)
    assert load_table(path, Spelling(decimal=",")).frame["a"].tolist() == [1.234, 2.5]
    assert load_table(path, Spelling(decimal=".")).frame["a"].tolist() == [1234, 2500]


def test_a_row_of_nan_is_kept_as_missing(tmp_path):
    frame = read_table(write(tmp_path, CLEAN + "NaN,NaN\n1,2\n"))
    assert frame["flow"].isna().tolist() == [False, False, False, True, False]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.csv", CLEAN + "1,2,3,4\n", "line 5 has more than 2 cells"),
        ("a.csv", CLEAN * 200 + '1,"2\n3,4\n', "never closed"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        ("a.parquet", "text", "cannot be read"),
        ("a.xlsx", "text", "cannot be read"),
        ("a.npy", "text", "cannot be read"),
        ("a.edf", "text", "dataset=edf"),
    ],
)
def test_bad_files_get_one_sentence(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(write(tmp_path, content, name))


def test_a_missing_file_and_pickled_objects_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "none.csv")
    np.save(tmp_path / "a.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match="cannot be read"):
        read_table(tmp_path / "a.npy")


def test_the_size_limit_holds_after_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        read_table(write(tmp_path, gzip.compress(b"1,2\n" * 1000), "a.csv.gz"))


def test_a_column_may_have_its_own_decimal_mark(tmp_path):
    frame = read_table(write(tmp_path, "a;b;c\n0,5;1,5;1.125\n2,5;3,5;0.5\n"))
    assert frame["c"].tolist() == [1.125, 0.5]


def test_a_table_on_its_side_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((3, 30_000)))
    with pytest.raises(InputError, match="30,000 columns"):
        read_table(tmp_path / "a.npy")


DATED = "2024-01-01,0.5,1200.25\n2024-01-02,-1.25,980\n2024-01-03,3,1500.5\n"
NAMES = "day,flow,power\n"
HEADERS = {
    "a logger's line": "LOG1,north,77,os.2,prog,4242\n" + NAMES + "TS,l/s,W\n,Avg,Avg\n",
    "a logger's line of the same width": "LOG1,north,4242\n" + NAMES,
    "a logger's line above a name without cells": "LOG1,a,b,c,12,d\nday,flow,power,note\n",
    "no unit": NAMES + "UTC,1,1\n",
    "one without a unit": NAMES + "-,1,W\n",
    "a line that is the same for all": "Field,Mean,Mean\nPump,flow,power\nday,,\n",
    "the same below": NAMES + "Pump,P7,P7\n",
    "numbers of sensors": NAMES + "id,101,102\n",
    "a table of facts": "lat,lon,height\n52.5,13.4,38\n\n" + NAMES,
}


@pytest.mark.parametrize("header", HEADERS)
def test_the_line_that_tells_the_columns_apart_names_them(tmp_path, header):
    frame = read_table(write(tmp_path, HEADERS[header] + DATED))
    assert list(frame.dropna(axis=1)) == ["day", "flow", "power"]
    pd.testing.assert_frame_equal(frame[["flow", "power"]], EXPECTED)


def test_two_lines_name_the_columns_where_neither_does_alone(tmp_path):
    text = ",left,,right,\nt,flow,heat,flow,heat\n" + "1,2,3,4,5\n" * 3
    names = ["t", "left flow", "left heat", "right flow", "right heat"]
    assert list(read_table(write(tmp_path, text))) == names


def test_the_separator_and_the_header_can_be_stated_and_each_guess_is_told(tmp_path):
    path = write(tmp_path, "1,2,3\n" * 400 + CLEAN.replace(",", "~"))
    table = load_table(path, Spelling(separator="~", header_row=401))
    pd.testing.assert_frame_equal(table.frame, EXPECTED)
    assert "separator='~', dataset.decimal='.', dataset.header_row=401" in table.notes[0]
    assert len(load_table(write(tmp_path, "0,1\n5,6\n"), Spelling(header_row=0)).frame) == 2
    EXPECTED.to_parquet(tmp_path / "a.parquet")
    for name, setting in [
        ("data.csv", {"separator": "::"}),
        ("data.csv", {"header_row": 9}),
        ("a.parquet", {"separator": "tab"}),
        ("a.parquet", {"header_row": 1}),
    ]:
        with pytest.raises(InputError, match=next(iter(setting))):
            load_table(tmp_path / name, Spelling(**setting))


@pytest.mark.parametrize("opening", ["975;1.020\n1.020;975\n", "975;12\n"])
@pytest.mark.parametrize("separator", ";\t")
def test_a_late_cell_settles_the_decimal_mark_for_the_whole_file(tmp_path, opening, separator):
    text = "a;b\n" + opening * 400 + "1.020;2.975,4\n"
    frame = read_table(write(tmp_path, text.replace(";", separator)))
    assert set(frame["a"]) == {975, 1020} and frame["b"].iloc[-1] == 2975.4


def test_a_point_is_asked_about_only_where_it_may_set_off_thousands(tmp_path):
    with pytest.raises(InputError, match=r"'1\.020'.*dataset\.decimal"):
        read_table(write(tmp_path, "a;b\n975;1.020\n1.020;975\n"))
    assert read_table(write(tmp_path, "a;b\n9.750;1\n1.020;2\n"))["a"].tolist() == [9.75, 1.02]


def test_the_only_sheet_with_a_series_is_taken_and_several_are_named(tmp_path):
    series = pd.concat([EXPECTED] * 10, ignore_index=True)
    for sheets in (["log"], ["north", "south"]):
        with pd.ExcelWriter(tmp_path / f"{len(sheets)}.xlsx") as book:
            EXPECTED.to_excel(book, sheet_name="summary")
            pd.DataFrame().to_excel(book, sheet_name="empty")
            for sheet in sheets:
                series.to_excel(book, sheet_name=sheet, index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "1.xlsx"), series)
    with pytest.raises(InputError, match=r"dataset\.sheet to one of north, south"):
        read_table(tmp_path / "2.xlsx")


def test_a_sheet_reads_as_its_text_would_and_keeps_its_own_numbers(tmp_path):
    days = pd.date_range("2024-01-01", periods=4)
    lines = [["Pump 7"], ["day", "flow", "power", "id"], [days[0], 0.5, "1200,25", 1]]
    lines += [[days[1], "n/a", 1.125, 1], [], [days[2], 3, "980,5", 2], ["Total", 3.5]]
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    book.save(tmp_path / "a.xlsx")
    table = load_table(tmp_path / "a.xlsx", Spelling(text_columns=["id"]))
    np.testing.assert_array_equal(table.frame["flow"], [0.5, np.nan, 3])
    assert table.frame["power"].tolist() == [1200.25, 1.125, 980.5]
    assert table.frame["id"].tolist() == ["1", "1", "2"] and table.after_empty == (2,)
    assert pd.to_datetime(table.frame["day"]).tolist() == list(days[:3])


def test_a_small_file_takes_little_memory(tmp_path):
    path = write(tmp_path, CLEAN)
    tracemalloc.start()
    load_table(path, Spelling())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * 2**20
