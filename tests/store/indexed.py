from pathlib import Path

from fantom_cli.store import index
from fantom_cli.store.record import records_in


def all_runs():
    """The best attempt at each set of settings in the index."""
    listings = [path for path in index.INDEX.glob("*") if not path.suffix]
    folders = [Path(line) for path in listings for line in path.read_text().splitlines()]
    configs = [record["config"] for folder in folders for record in records_in(folder)]
    best = [run for config in configs for run in index.attempts(config)[:1]]
    return list({run.record["id"]: run for run in best}.values())
