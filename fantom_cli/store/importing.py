"""`fantom-import`: copies run folders into MLflow after the fact."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from fantom_cli.core.errors import FantomError, InputError


def import_command(arguments: Sequence[str] | None) -> bool:
    parser = argparse.ArgumentParser(
        prog="fantom-import", description="Copy run folders into MLflow, each run once."
    )
    parser.add_argument(
        "folders", nargs="*", type=Path, help="searched at any depth (default: outputs)"
    )
    parser.add_argument("--uri", help="default: MLFLOW_TRACKING_URI, or outputs/mlflow.db")
    parser.add_argument("--experiment", default="fantom", help="default: %(default)s")
    options = parser.parse_args(arguments)

    from fantom_cli.store.index import OUTPUTS, StoredRun
    from fantom_cli.store.record import RUN_FILE, read_record
    from fantom_cli.store.tracking import Tracking, brief, log_run

    runs: dict[str, StoredRun] = {}
    for folder in map(Path.expanduser, options.folders or [OUTPUTS]):
        paths = [p for p in sorted(folder.rglob(RUN_FILE)) if "mlflow-artifacts" not in p.parts]
        found = [StoredRun(path.parent, record) for path in paths if (record := read_record(path))]
        if not found:
            raise InputError(f"There is no run folder in {folder}.")
        runs |= {run.record["id"]: run for run in found if run.status not in ("running", "refused")}
    # An attempt that a later one at the same run has overtaken would only be a second copy.
    ordered = sorted(runs.values(), key=lambda run: run.record["started"])
    last = {run.record.get("key"): run for run in ordered}
    wanted = [
        run for run in ordered if run.status == "finished" or last[run.record.get("key")] is run
    ]
    damaged = {run.record["id"]: problem for run in wanted if (problem := run.damage)}
    wanted = [run for run in wanted if run.record["id"] not in damaged]
    tracking = Tracking(True, options.uri, options.experiment)
    try:
        new = sum(log_run(run, tracking) for run in wanted)
    except Exception as error:
        raise FantomError(f"MLflow did not take the runs ({brief(error, tracking)}).") from error
    print(f"Imported {new} of {len(wanted)} runs; MLflow had the other {len(wanted) - new}.")
    if damaged:
        raise InputError(f"Not imported: {' '.join(damaged.values())}")
    return True
