"""The papers' tables: fit what is missing, then write them all."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from fantom_cli.command.tables.launch import is_broken, launch, needs_launch, selected_runs
from fantom_cli.command.tables.plan import REAL_DATA, Choices, plan_tables
from fantom_cli.comparison import markup
from fantom_cli.comparison.papers import spreadsheet
from fantom_cli.comparison.papers.cells import fill
from fantom_cli.comparison.papers.document import full_document, summary_document
from fantom_cli.comparison.papers.forecast import core_hours
from fantom_cli.comparison.papers.layouts import LAYOUTS
from fantom_cli.comparison.papers.plots import save_plot
from fantom_cli.comparison.papers.runs import Table
from fantom_cli.comparison.papers.scales import SCALES
from fantom_cli.core.errors import InputError
from fantom_cli.store.csv_text import plain, write_csv
from fantom_cli.store.identity import INCIDENTAL
from fantom_cli.store.index import OUTPUTS

FOLDER = OUTPUTS / "tables"
SHARED = (*(key for key in INCIDENTAL if key not in ("check_only", "export", "tuning")), "hydra")


def paper_tables(options: argparse.Namespace, command: str) -> bool:
    """False if a run failed."""
    choices = _choices(options)
    tables = plan_tables(choices)
    runs = selected_runs(tables)
    for name in choices.only:
        if not any(selected_runs([table]) for table in tables if table.name == name):
            print(f"{name} has no run at this scale, or lacks its data.", file=sys.stderr)
    missing = list(filter(needs_launch, runs))
    print(
        f"The {choices.scale} scale has {len(runs)} runs: {len(runs) - len(missing)} recorded, "
        f"{len(missing)} to fit or check.",
        flush=True,
    )
    if missing and choices.scale != "smoke":
        print(f"Forecast: about {core_hours(missing):,.1f} core-hours without a GPU.", flush=True)
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not options.no_fit and missing:
        launch(missing, choices)
    write_tables(tables, choices.scale, command)
    print(f"Tables: {FOLDER.absolute() / 'tables.md'}, beside summary.md, the LaTeX and the CSV.")
    if broken := sum(map(is_broken, runs)) * (not options.no_fit):
        print(f"{broken} runs have no result: their tables say why.", file=sys.stderr)
    return not broken


def _choices(options: argparse.Namespace) -> Choices:
    only = tuple(options.only.split(",")) if options.only is not None else ()
    if unknown := [name for name in only if name not in LAYOUTS]:
        raise InputError(f"There is no table {unknown[0]!r}: choose from {', '.join(LAYOUTS)}.")
    paths = {name: path for name in REAL_DATA if (path := getattr(options, name)) is not None}
    for name, path in paths.items():
        if not path or not Path(path).expanduser().exists():
            raise InputError(f"--{name} is {path!r}, which does not exist.")
    shared = []
    by_method: dict[str, dict[str, str]] = {}
    for line in options.words:
        target, _, value = line.partition("=")
        method, _, key = target.rpartition(":")
        if method and key.startswith("method.") and value:
            by_method.setdefault(method, {})[key] = value
        elif not method and key.partition(".")[0] in SHARED and key != "hardware":
            shared.append(line)
        else:
            raise InputError(
                f"{line} is not open to the papers' tables: set --scale, --hardware, "
                "hardware.<key>, tracking, time_limit, force or <method>:method.<key>."
            )
    return Choices(
        options.scale or "default",
        options.hardware or "auto",
        only,
        paths,
        tuple(shared),
        by_method,
    )


def write_tables(tables: Sequence[Table], scale: str, command: str) -> None:
    filled = [fill(table) for table in tables]
    about = (SCALES[scale].description, f"Written by: {command}")
    document = full_document(filled, about)
    texts = {
        "tables.md": markup.markdown(document),
        "tables.tex": markup.latex(document, f"Scale: {scale}"),
        "summary.md": markup.markdown(summary_document(filled, about)),
    }
    for name, text in texts.items():
        (FOLDER / name).write_text(text, "utf-8", errors="backslashreplace")
    write_csv(plain(spreadsheet.frame(filled, scale)), FOLDER / "tables.csv")
    for table in filled:
        if table.table.layout.figure:
            save_plot(table, scale, FOLDER)
