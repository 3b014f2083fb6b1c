"""`make tables`: fit what is missing, then write every table."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from fantom_cli.core.errors import InputError
from fantom_cli.store.csv_text import plain, write_csv
from fantom_cli.store.identity import INCIDENTAL
from fantom_cli.store.index import OUTPUTS
from fantom_cli.tables import formats
from fantom_cli.tables.cells import fill
from fantom_cli.tables.document import full_document, summary_document
from fantom_cli.tables.forecast import core_hours
from fantom_cli.tables.launch import is_broken, launch, needs_launch, selected_runs
from fantom_cli.tables.layouts import LAYOUTS
from fantom_cli.tables.plan import REAL_DATA, Choices, Table, plan_tables
from fantom_cli.tables.plots import save_plot
from fantom_cli.tables.scales import SCALES

FOLDER = OUTPUTS / "tables"
SHARED = (*(key for key in INCIDENTAL if key != "check_only"), "hydra")


def tables_command(arguments: Sequence[str]) -> bool:
    """False if a run failed."""
    options = _parser().parse_intermixed_args(arguments)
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
    if options.fit and missing:
        launch(missing, choices)
    write_tables(tables, choices.scale, shlex.join(["scripts/make_tables.py", *arguments]))
    print(f"Tables: {FOLDER.absolute() / 'tables.md'}, beside summary.md, the LaTeX and the CSV.")
    if broken := sum(map(is_broken, runs)) * options.fit:
        print(f"{broken} runs have no result: their tables say why.", file=sys.stderr)
    return not broken


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("make_tables.py", description=__doc__)
    parser.add_argument("--scale", choices=SCALES, default="default")
    parser.add_argument("--hardware", default="auto", help="auto, cpu, gpu or slurm")
    parser.add_argument("--only", metavar="NAMES", help="fit only these, such as table1,figure14")
    parser.add_argument(
        "--no-fit", dest="fit", action="store_false", help="write the tables from existing runs"
    )
    for name in REAL_DATA:
        parser.add_argument(f"--{name}", metavar="PATH", help=f"your copy of dataset={name}")
    parser.add_argument(
        "overrides",
        nargs="*",
        help="such as hardware.partition=long, tracking=none, time_limit=600, or for one method "
        "rpcmci:method.max_memory_gb=25",
    )
    return parser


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
    for line in options.overrides:
        target, _, value = line.partition("=")
        method, _, key = target.rpartition(":")
        if method and key.startswith("method.") and value:
            by_method.setdefault(method, {})[key] = value
        elif not method and key.partition(".")[0] in SHARED and key != "hardware":
            shared.append(line)
        else:
            raise InputError(
                f"{line} is not open to make tables: set SCALE, HARDWARE, hardware.<key>, "
                "tracking, time_limit, force or <method>:method.<key>."
            )
    return Choices(options.scale, options.hardware, only, paths, tuple(shared), by_method)


def write_tables(tables: Sequence[Table], scale: str, command: str) -> None:
    filled = [fill(table) for table in tables]
    about = (SCALES[scale].description, f"Written by: {command}")
    document = full_document(filled, about)
    texts = {
        "tables.md": formats.markdown(document),
        "tables.tex": formats.latex(document, f"Scale: {scale}"),
        "summary.md": formats.markdown(summary_document(filled, about)),
    }
    for name, text in texts.items():
        (FOLDER / name).write_text(text, "utf-8", errors="backslashreplace")
    write_csv(plain(formats.frame(filled, scale)), FOLDER / "tables.csv")
    for table in filled:
        if table.table.layout.figure:
            save_plot(table, scale, FOLDER)
