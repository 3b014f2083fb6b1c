"""`dataset=framingham`: the Framingham teaching data, as the CIM paper uses them."""

from dataclasses import replace

from fantom_cli.core.dataset import Dataset, Source, TrueEdge, Truth
from fantom_cli.data.panel import panel_from_frame
from fantom_cli.data.panel_file import VisitFile
from fantom_cli.data.reading.columns import as_names, find_column

VARIABLES = ("AGE", "TOTCHOL", "SYSBP", "DIABP", "CIGPDAY", "BMI", "HEARTRTE", "GLUCOSE")
KNOWN_RELATIONS = (
    ("CIGPDAY", "HEARTRTE"),
    ("AGE", "SYSBP"),
    ("AGE", "TOTCHOL"),
    ("BMI", "CIGPDAY"),
    ("SYSBP", "DIABP"),
    ("DIABP", "SYSBP"),
)
CREDIT = (
    "Data: the Framingham Heart Study, NHLBI and Boston University (N01-HC-25195). "
    "The teaching set is anonymised and is not suitable for publication."
)


def load(settings: VisitFile, seed: int = 0) -> Dataset:
    table = settings.read("your copy of frmgham2.csv")
    frame = table.frame.rename(columns=lambda name: name.strip().upper())
    columns = list(VARIABLES) if settings.columns is None else as_names(settings.columns)
    for name in ("RANDID", "PERIOD", *(VARIABLES if settings.columns is None else ())):
        find_column(list(frame), name, "The layout of frmgham2.csv")
    dataset = panel_from_frame(
        frame,
        columns=columns,
        exclude=as_names(settings.exclude),
        id_column="RANDID",
        wave_column="PERIOD",
        missing=settings.missing,
        keep_incomplete=settings.keep_incomplete,
    )
    edges = tuple(TrueEdge(None, cause, effect, 0) for cause, effect in KNOWN_RELATIONS)
    return replace(
        dataset,
        truth=Truth(edges, complete=False),
        description=f"Framingham Heart Study: {dataset.description}",
        notes=(*dataset.notes, *table.notes, CREDIT),
    )


SOURCE = Source(VisitFile, load)
