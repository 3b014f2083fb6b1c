"""The counterfactual that the command writes beside a labelled recording."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result
from fantom_cli.store.csv_text import plain


@dataclass(frozen=True)
class WhatIf:
    """The arguments of `Result.counterfactual`."""

    regime: int | None = None
    start: int | None = None  # None is the earliest row, wherever the file has it
    do: list[tuple[str, Any]] | None = None  # pairs, since Hydra's keys cannot hold every name

    def __post_init__(self) -> None:
        if self.start is not None and not self.is_asked:
            raise InputError(
                "counterfactual.start alone changes nothing: add counterfactual.regime or "
                "counterfactual.do."
            )
        if len(dict(self.do or ())) < len(self.do or ()):
            raise InputError("counterfactual.do holds a variable twice.")

    @property
    def is_asked(self) -> bool:
        return self.regime is not None or bool(self.do)


def what_if_table(
    fitted: Result, dataset: Dataset, asked: WhatIf
) -> tuple[pd.DataFrame, list[str]]:
    """The variables as they would have been, in the input's rows, and the doubts about them."""
    from fantom_cli.pipeline.interventions import counterfactual_of  # late, as SciPy is slow

    return counterfactual_of(fitted, dataset, asked.regime, dict(asked.do or ()), asked.start, {})


def add_what_if(labelled: Result, table: pd.DataFrame, doubts: list[str]) -> None:
    """With the columns that name a row, unless a variable has the name of one."""
    keys = [key for key in ("row", "time", "recording") if key in labelled.regimes]
    places = labelled.regimes[[key for key in keys if key not in table]]
    labelled.tables["counterfactual"] = pd.concat([places, plain(table)], axis=1)
    labelled.run["warnings"] += [f"Of the counterfactual: {doubt}" for doubt in doubts]
