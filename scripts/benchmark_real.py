"""Every applicable method on a folder of recordings with known answers, as one Markdown table.

A case is FOLDER/<suite>/<source>/<name>.csv.gz, with its truth in <name>.json: `edges` (and any
`unknown` or `confounded` pairs), `segments`, or `causes` with their `change_row`. Each method runs
at its defaults with max_lag="auto". The same command resumes, and refits what an edit has changed.
"""

import argparse
import json
import math
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from real_data.questions import Question, Truth, questions_of
from real_data.runs import Entrant, Run, settle
from real_data.table import document

from fantom_cli import registry
from fantom_cli.command.choices import choice, choice_files, module_of
from fantom_cli.command.errors import sentence
from fantom_cli.comparison import markup
from fantom_cli.core.errors import InputError
from fantom_cli.store.code import method_code, run_code
from fantom_cli.store.identity import code_key


def entrants(names: Sequence[str] | None, folder: Path | None) -> Iterator[Entrant]:
    """By default each method once, without its presets."""
    for name in dict.fromkeys(names or choice_files("method", folder)):
        method, preset = choice("method", name, folder)
        if names or not preset or name not in registry.choices("method"):
            code = run_code(module_of("method", name, folder)) | method_code(Question.__module__)
            yield Entrant(name, method, preset, code_key(code))


def cases_in(folder: Path, parts: Sequence[str]) -> Iterator[tuple[Path, Truth]]:
    for part in parts or ["*"]:
        suite, _, source = part.strip("/").partition("/")
        found = sorted(folder.glob(f"{suite or '*'}/{source or '*'}/*.json"))
        if not found:
            raise InputError(f"{folder / part} holds no case: see --help for the layout.")
        for case in found:
            if not case.with_suffix(".csv.gz").is_file():
                raise InputError(f"{case} has no .csv.gz beside it.")
            try:
                yield case, dict(json.loads(case.read_text("utf-8")))
            except (TypeError, ValueError):
                raise InputError(f"{case} is no JSON object.") from None


def benchmark(options: argparse.Namespace) -> bool:
    """False if a method broke. Giving up or refusing a case is a finding."""
    if not 0 < options.time_limit < math.inf:
        raise InputError(f"--time-limit must be above 0, but is {options.time_limit}.")
    cases = dict(cases_in(options.folder, options.parts))
    names = None if options.methods is None else options.methods.split(",")
    runs = [
        Run(entrant, case, question)
        for entrant in entrants(names, options.config_dir)
        for case, truth in cases.items()
        for question in questions_of(truth)
        if question.suits(entrant.name, entrant.method)
    ]
    if not runs:
        raise InputError("None of these methods can answer any of these cases.")
    options.into.mkdir(parents=True, exist_ok=True)
    outcomes = [(run, settle(run, options)) for run in runs]
    text = markup.markdown(document(outcomes))
    (options.into / "table.md").write_text(text, "utf-8")
    print(text, end="")
    return options.no_fit or not any(outcome["status"] == "failed" for _, outcome in outcomes)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("parts", nargs="*", metavar="SUITE[/SOURCE]", help="by default all")
    parser.add_argument("--methods", metavar="NAMES", help="such as fantom,hmm; by default all")
    parser.add_argument("--config-dir", type=Path, help="the folder of your own methods")
    parser.add_argument("--time-limit", type=float, default=120, help="seconds a run (120)")
    parser.add_argument("--into", type=Path, default=Path("outputs/real"), help="(outputs/real)")
    parser.add_argument("--no-fit", action="store_true", help="tabulate the stored runs only")
    try:
        return 0 if benchmark(parser.parse_intermixed_args(arguments)) else 1
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        return 130
    except (InputError, OSError) as error:
        print(f"Error: {sentence(error)}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
