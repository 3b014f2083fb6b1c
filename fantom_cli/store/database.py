"""MLflow's SQLite file: creating it safely, and keeping its artifacts beside it."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from fantom_cli.store.record import replacing

SQLITE = "sqlite:///"
ARTIFACTS = "mlflow-artifacts"
_POOL = "MLFLOW_SQLALCHEMYSTORE_POOLCLASS"


def create_database(path: Path) -> None:
    """Built aside, because a process that is killed halfway leaves one that never opens again."""
    from mlflow import MlflowClient

    before = os.environ.get(_POOL)
    os.environ[_POOL] = "NullPool"  # keeps no connection, as Windows renames no open file
    try:
        with replacing(path) as draft:
            MlflowClient(f"{SQLITE}{draft}").search_experiments()
    finally:
        os.environ.pop(_POOL)
        os.environ.update({} if before is None else {_POOL: before})


def follow_move(path: Path, location: str) -> None:
    """Point a database that was moved with its artifacts from their old `location` to the new.

    MLflow stores absolute locations and has no call that changes one.
    """
    beside = path.parent / ARTIFACTS
    if location == beside.as_uri() or not (
        location.startswith("file:") and location.endswith(f"/{ARTIFACTS}")
    ):
        return
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?",
            (beside.as_uri(), location),
        )
        for run, uri in database.execute("SELECT run_uuid, artifact_uri FROM runs").fetchall():
            if uri.startswith(f"{location}/") and (beside / run).is_dir():
                moved = beside.as_uri() + uri.removeprefix(location)
                database.execute(
                    "UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?", (moved, run)
                )
