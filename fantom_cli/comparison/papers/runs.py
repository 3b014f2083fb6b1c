"""The runs that each row of the papers' tables stands for."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from fantom_cli import registry
from fantom_cli.comparison.papers.layouts import Job, Layout
from fantom_cli.store.code import Code, run_code
from fantom_cli.store.identity import settings_key


@dataclass(frozen=True)
class Run:
    job: Job
    config: dict[str, Any]  # as run.json will hold it
    lacks_data: bool
    selected: bool

    @property
    def key(self) -> str:
        return settings_key(self.config)

    @property
    def code(self) -> Code:
        return _code(self.job["method"])

    @property
    def overrides(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.job.items()]


@dataclass(frozen=True)
class Row:
    case: tuple[str, ...]  # one text for each axis
    method: str
    given: bool  # the method was handed the true partition
    runs: tuple[Run, ...]

    @property
    def settings(self) -> str:
        """Those that the grid or the user gave the method, as they would be typed."""
        lines = (line for line in self.runs[0].overrides if line.startswith("method."))
        return " ".join(lines).replace("=True", "=true").replace("=False", "=false")


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    layout: Layout
    rows: tuple[Row, ...]


@cache
def _code(method: str) -> Code:
    return run_code(registry.read_conf("method", f"{method}.yaml")["module"])
