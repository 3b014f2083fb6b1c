"""Reads a spreadsheet. Its titles, header and totals are found as those of a text file are."""

import zipfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from fantom_cli.core.errors import InputError
from fantom_cli.core.extras import needs
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.cells import as_text, is_number, unvoted_mark, voted_mark
from fantom_cli.data.reading.columns import listing
from fantom_cli.data.reading.formats.layout import layout_of
from fantom_cli.data.reading.formats.text import (
    SAMPLE_LINES,
    Spelling,
    Table,
    as_table,
    numeric_fields,
)


def read_spreadsheet(path: Path, spelling: Spelling) -> Table:
    with needs("python-calamine", "A spreadsheet"):
        from python_calamine import CalamineError

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.require_file_size(path.name, sum(part.file_size for part in archive.filelist))
    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            names = [str(name) for name in book.sheet_names]
            sheet, table = _choose(path, book, names, spelling)
    except CalamineError as error:
        raise ValueError(str(error)) from None
    note = (
        f"Read the sheet {sheet!r}, one of {len(names)}; dataset.sheet picks another: "
        f"{listing([name for name in names if name != sheet])}."
    )
    return replace(table, notes=table.notes + (note,) * (len(names) > 1))


def _choose(
    path: Path, book: pd.ExcelFile, names: list[str], spelling: Spelling
) -> tuple[str, Table]:
    """The first sheet if it holds a series, and otherwise the only one that does."""
    if spelling.sheet is not None or len(names) == 1:
        sheet = names[0] if spelling.sheet is None else str(spelling.sheet)
        if sheet not in names:
            raise InputError(f"{path.name} has no sheet {sheet!r}: it has {', '.join(names)}.")
        return sheet, _read_sheet(book, sheet, spelling)
    found = []
    for sheet in names:
        if _holds_series(book, sheet):
            found.append(sheet)
        if names[0] in found:
            break
    if len(found) > 1:
        raise InputError(
            f"Several sheets of {path.name} hold a series: set dataset.sheet to one of "
            f"{listing(found)}."
        )
    sheet = next(iter(found), names[0])
    return sheet, _read_sheet(book, sheet, spelling)


def _holds_series(book: pd.ExcelFile, sheet: str) -> bool:
    opening = pd.read_excel(book, sheet, header=None, dtype=object, nrows=SAMPLE_LINES)
    return any(
        sum(map(is_number, as_text(column))) >= limits.MIN_ROWS for _, column in opening.items()
    )


def _read_sheet(book: pd.ExcelFile, sheet: str, spelling: Spelling) -> Table:
    grid = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
    opening = grid.head((spelling.header_row or 0) + SAMPLE_LINES).to_numpy().tolist()
    rows = [[str(cell).strip() for cell in row] for row in opening]
    layout = layout_of(rows, "", spelling.header_row)
    if not any(map(any, layout.sample)):
        return Table(pd.DataFrame())
    body = grid[layout.data_line :].reset_index(drop=True)
    body, numeric = body.mask(body == ""), numeric_fields(layout, spelling)
    # A number stays one. Any other cell is text, as in a file, with a date in ISO form.
    frame = body.apply(
        lambda own: own.infer_objects() if own.name in numeric else own.map(str, na_action="ignore")
    )
    mixed = [frame[field] for field in numeric if frame[field].dtype.kind == "O"]
    typed = [as_text(own[own.map(type).eq(str)]) for own in mixed]
    decimal = spelling.decimal or voted_mark(typed) or unvoted_mark(typed, "", True)
    return as_table(frame, frame.isna().all(axis=1).to_numpy(), layout, spelling, decimal)
