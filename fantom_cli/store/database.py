"""MLflow's SQLite file: creating it safely."""

import os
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
