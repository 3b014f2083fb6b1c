"""What a user holds: a result that can be drawn, saved and used again."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from networkx import MultiDiGraph

from fantom_cli.core.result import Result as ResultData
from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.pipeline.frames import as_frame, frame_record
from fantom_cli.pipeline.labelling import label_dataset
from fantom_cli.pipeline.threshold import with_threshold
from fantom_cli.report.graphs import to_networkx
from fantom_cli.store.folder import read_result, save_result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(ResultData):
    """Regimes are numbered by first appearance in time, in every table."""

    @classmethod
    def of(cls, data: ResultData) -> "Result":
        return cls(*(getattr(data, field.name) for field in fields(ResultData)))

    def plot(self) -> "Figure":
        """The series shaded by regime with a graph for each, or the ancestral graph of waves."""
        from fantom_cli.report import figures, wave_figure  # late, as matplotlib is slow to load

        return wave_figure.plot_waves(self) if self.has_waves else figures.plot(self, self.series)

    def save(self, folder: str | Path, figures: bool = False) -> Path:
        """Write a run folder, which `load_result` reads back."""
        return save_result(self, Path(folder), figures)

    def to_networkx(self, regime: int = 0) -> MultiDiGraph:
        return to_networkx(self, regime)

    def with_threshold(self, threshold: float) -> "Result":
        """The same fit with its edges chosen again from the stored scores."""
        return self.of(with_threshold(self, threshold))

    def label(self, frame: pd.DataFrame | np.ndarray, **columns: Any) -> "Result":
        """The regimes of a new recording under this model, numbered as they are here.

        `columns` are `time_column` and the other options for a series, as in `discover`. Columns of
        the frame that the model does not know are left aside.
        """
        table = as_frame(frame)
        known = [str(name) for name in table.columns if str(name) in self.variables]
        roles: dict[str, Any] = {"columns": known or None} | columns
        dataset = dataset_from_frame(table, **roles)
        record = frame_record(self.run["config"], columns, dataset)
        return self.of(label_dataset(self, dataset, record))


def load_result(folder: str | Path) -> Result:
    """Read a run folder. Nothing in it is unpickled or run.

    An older format comes back as it was stored, without the columns and tables added since.
    """
    return Result.of(read_result(Path(folder)))
