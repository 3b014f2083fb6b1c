"""Finding a run by the command that made it."""

from collections.abc import Sequence

from fantom_cli.command.arguments import config_folder, split_arguments
from fantom_cli.command.config import compose, read_job
from fantom_cli.store.index import StoredRun, attempts


def find_run(overrides: Sequence[str]) -> StoredRun | None:
    """Find what became of `fantom-run <overrides>` in this working folder.

    An attempt with a result comes before any without, then one of today's code, then the newest.
    The data are not read, so a changed file goes unnoticed until the sweep is repeated.

    Args:
        overrides: The words after `fantom-run`. A plug-in's run needs `--config-dir` among them.

    Returns:
        The run, or None if it never ran.

    Examples:
        >>> from fantom_cli import find_run
        >>> find_run(["dataset=synthetic", "method=castor", "seed=12345"]) is None
        True
    """
    settings, flags = split_arguments(overrides)
    config = compose(settings, with_hydra=True, folder=config_folder(flags))
    job = read_job(config, config.hydra.runtime.choices)
    found, code = attempts(job.config()), job.code()
    return max(
        found, key=lambda r: (r.status == "finished", r.record.get("code") == code), default=None
    )
