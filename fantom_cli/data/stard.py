"""`dataset=stard`: a licensed export of level 1 of the STAR*D trial, one row a subject and week."""

import re
from dataclasses import dataclass, replace

import pandas as pd

from fantom_cli.core.dataset import Dataset, Source, TrueEdge, Truth
from fantom_cli.core.errors import InputError
from fantom_cli.data.panel import panel_from_frame
from fantom_cli.data.panel_file import VisitFile
from fantom_cli.data.reading.cells import as_text, parse_numbers
from fantom_cli.data.reading.codes import StatedCodes
from fantom_cli.data.reading.columns import as_names, find_column

# The sub-scores of the QIDS-SR-16. Each is the highest of its items.
ITEMS = {
    "sleep": (1, 2, 3, 4),
    "mood": (5,),
    "appetite": (6, 7, 8, 9),
    "concentration": (10,),
    "self_esteem": (11,),
    "death": (12,),
    "interest": (13,),
    "energy": (14,),
    "psychomotor": (15, 16),
}
BASELINE = ("age", "gender")
KNOWN_RELATIONS = (
    ("sleep", "mood"),
    ("energy", "psychomotor"),
    ("appetite", "energy"),
    ("mood", "appetite"),
    ("mood", "self_esteem"),
    ("psychomotor", "concentration"),
    ("mood", "death"),
    ("self_esteem", "death"),
)
_LAYOUT = "The STAR*D layout"


@dataclass(frozen=True)
class StardSettings(VisitFile):
    weeks: tuple[int, ...] = (0, 2, 4)  # the waves

    def __post_init__(self) -> None:
        if len(self.weeks) < 2 or list(self.weeks) != sorted(set(self.weeks)):
            raise InputError("dataset.weeks must list two weeks or more, from first to last.")


def load(settings: StardSettings, seed: int = 0) -> Dataset:
    table = settings.read("your licensed export of STAR*D", ["id"])
    export = table.frame.rename(columns=lambda name: re.sub("[ -]", "_", name.strip().lower()))
    if settings.missing is not None:  # before the items are checked and combined
        codes = StatedCodes.of(settings.missing)
        for name in export.columns.difference(["id", "week"]):
            column = codes.blank(export[name])
            export[name] = column.mask(codes.find(parse_numbers(column)[0].to_numpy()))
    frame = export[[find_column(list(export), n, _LAYOUT) for n in ("id", "week", *BASELINE)]]
    frame = frame.assign(**{name: _sub_score(export, name) for name in ITEMS})
    week = parse_numbers(frame["week"])[0]
    if absent := sorted(set(settings.weeks) - set(week)):
        raise InputError(f"The export has no row whose week is the number {absent[0]}.")
    for name in BASELINE:  # they may stand on any of a subject's rows, and enter the first wave
        earliest = frame.loc[week.sort_values().index].groupby(as_text(frame["id"]))[name]
        frame[name] = earliest.transform("first").where(week == settings.weeks[0])
    dataset = panel_from_frame(
        frame,
        columns=[*BASELINE, *ITEMS] if settings.columns is None else as_names(settings.columns),
        exclude=as_names(settings.exclude),
        id_column="id",
        wave_column="week",
        wave_order=settings.weeks,
        missing=settings.missing,
        keep_incomplete=settings.keep_incomplete,
    )
    edges = tuple(TrueEdge(None, cause, effect, 0) for cause, effect in KNOWN_RELATIONS)
    return replace(
        dataset,
        truth=Truth(edges, complete=False),
        description=f"An export in the STAR*D layout: {dataset.description}",
        notes=dataset.notes + table.notes,
    )


def _sub_score(export: pd.DataFrame, name: str) -> pd.Series:
    from_items = name not in export and "qids1" in export
    sources = [f"qids{item}" for item in ITEMS[name]] if from_items else [name]
    scores = []
    for source in sources:
        cells = export[find_column(list(export), source, _LAYOUT)]
        numbers, is_text = parse_numbers(cells)
        if (wrong := is_text | (numbers.notna() & ~numbers.isin([0, 1, 2, 3]))).any():
            raise InputError(
                f"Column {source!r} holds {cells[wrong].iloc[0]} in data row {wrong.idxmax() + 1}, "
                "but a QIDS score is 0, 1, 2 or 3: leave a missing one empty, or list its code "
                "in dataset.missing."
            )
        scores.append(numbers)
    return pd.concat(scores, axis=1).max(axis=1)


SOURCE = Source(StardSettings, load)
