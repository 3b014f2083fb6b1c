"""A method or a data set under test, with what the promises need to know of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from fantom_cli import registry
from fantom_cli.api import discover
from fantom_cli.contract.series import chain
from fantom_cli.core.dataset import Dataset, Source
from fantom_cli.core.method import Method
from fantom_cli.result import Result


@dataclass
class MethodUnderTest:
    """A method, for `parametrize_with_promises`.

    Attributes:
        method: What its module exposes as `METHOD`.
        settings: Enough for short, easy series.
        exempt: Each promise that it does not make, with the reason.
        finds_graph: False for a method that finds regimes only.
        acyclic: It never returns a cycle at lag 0, not even with a warning.
        only: The promises to test; by default all that apply.
        name: In the tests' ids.
    """

    method: Method
    settings: Mapping[str, Any] = field(default_factory=dict)
    exempt: Mapping[str, str] = field(default_factory=dict)
    finds_graph: bool = True
    acyclic: bool = False
    only: Collection[str] | None = None
    name: str = ""

    def __post_init__(self) -> None:
        self.name = self.name or registry.name_of(self.method)

    def run(self, frame: pd.DataFrame, **options: Any) -> Result:
        chosen: dict[str, Any] = {"max_lag": 1, **self.settings, **options}
        return discover(frame, self.method, hardware="cpu", **chosen)

    def run_stationary(self, frame: pd.DataFrame, **options: Any) -> Result:
        one = {"n_regimes": 1} if "n_regimes" in self.method.honours else {}
        return self.run(frame, **one | options)

    @cached_property
    def on_chain(self) -> Result:
        """Fits are the cost of the contract, so this one serves several promises."""
        return self.run_stationary(chain(), max_lag=2, seed=0)


@dataclass
class SourceUnderTest:
    """A module's `SOURCE`, with the other fields as in `MethodUnderTest`."""

    source: Source
    settings: Mapping[str, Any] = field(default_factory=dict)
    exempt: Mapping[str, str] = field(default_factory=dict)
    only: Collection[str] | None = None
    name: str = ""

    def __post_init__(self) -> None:
        self.name = self.name or self.source.load.__module__

    def load(self, seed: int = 0) -> Dataset:
        return self.source.load(registry.build_settings(self.source.settings, self.settings), seed)
