"""`fantom-tables`: the papers' tables, or with folders those of the user's own sweeps."""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from fantom_cli.command.console import printable
from fantom_cli.command.papers import FOLDER, REAL_DATA, Choices, paper_tables
from fantom_cli.comparison.page import write_table
from fantom_cli.comparison.papers.layouts import LAYOUTS
from fantom_cli.comparison.papers.scales import SCALES
from fantom_cli.comparison.table import tabulate
from fantom_cli.comparison.trials import read_overrides, summaries_in
from fantom_cli.core.errors import InputError
from fantom_cli.store.identity import INCIDENTAL

OF_SWEEPS = ("against", "metrics", "plot", "into")
OF_PAPERS = ("scale", "hardware", "only", "no_fit", *REAL_DATA)
SHARED = (*(key for key in INCIDENTAL if key not in ("check_only", "export", "tuning")), "hydra")


def tables_command(arguments: Sequence[str]) -> bool:
    """False if a run that it fitted failed."""
    options = _parser().parse_intermixed_args(arguments)
    has_folders = any("=" not in word or Path(word).is_dir() for word in options.words)
    for name in OF_PAPERS if has_folders else OF_SWEEPS:
        if getattr(options, name) is not None:
            need = "is for the papers' tables, and takes no" if has_folders else "needs a sweep's"
            raise InputError(f"--{name.replace('_', '-')} {need} folder.")
    if not has_folders:
        command = shlex.join(["fantom-tables", *arguments])
        return paper_tables(_choices(options), not options.no_fit, command)
    _sweep_table(options)
    return True


def _sweep_table(options: argparse.Namespace) -> None:
    given = (Path(word).expanduser() for word in options.words)
    found = (path.resolve() for folder in given for path in summaries_in(folder))
    summaries = list(dict.fromkeys(found))
    metrics = None if options.metrics is None else list(dict.fromkeys(options.metrics.split(",")))
    table = tabulate(summaries, _against(options.against), metrics, options.plot)
    if options.against is not None and not table.references:
        raise InputError("--against leaves no other row on the same data to compare.")
    folders = {path.parent for path in summaries}
    into = options.into or (folders.pop() if len(folders) == 1 else FOLDER)
    files = write_table(table, into.expanduser())
    print(*map(printable, files[0].read_text("utf-8").splitlines()), sep="\n")
    print(printable(f"\nTable: {files[0].absolute()}, beside the LaTeX and the CSV."))


def _against(text: str | None) -> dict[str, str] | None:
    """A row's label: a method's name, overrides, or both."""
    if text is None:
        return None
    return read_overrides(text if "=" in text.partition(" ")[0] else f"method={text}")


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
    scale, hardware = options.scale or "default", options.hardware or "auto"
    return Choices(scale, hardware, only, paths, tuple(shared), by_method)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("fantom-tables", description=__doc__)
    parser.add_argument(
        "words",
        nargs="*",
        metavar="FOLDER | KEY=VALUE",
        help="the folders of sweeps; or for the papers' runs a setting such as tracking=none, "
        "hardware.partition=long, time_limit=600 or rpcmci:method.max_memory_gb=25",
    )
    sweeps = parser.add_argument_group("with folders, which fits nothing")
    sweeps.add_argument("--against", metavar="METHOD", help="take differences from this one")
    sweeps.add_argument("--metrics", metavar="NAMES", help="the columns, such as lag_f1,lag_shd")
    sweeps.add_argument("--plot", metavar="KEY", help="the swept number to plot against")
    sweeps.add_argument("--into", metavar="FOLDER", type=Path, help="where to write")
    papers = parser.add_argument_group("without folders, which fits the papers' missing runs")
    papers.add_argument("--scale", choices=SCALES)
    papers.add_argument("--hardware", help="auto, cpu, gpu or slurm")
    papers.add_argument("--only", metavar="NAMES", help="fit only these, such as table1,figure14")
    papers.add_argument(
        "--no-fit", action="store_const", const=True, help="write the tables from existing runs"
    )
    for name in REAL_DATA:
        papers.add_argument(f"--{name}", metavar="PATH", help=f"your copy of dataset={name}")
    return parser
