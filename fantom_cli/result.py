"""What a user holds: a result that can be drawn, saved and used again."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from networkx import DiGraph

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError
from fantom_cli.core.result import Result as ResultData
from fantom_cli.pipeline.frames import frame_record, read_for_model
from fantom_cli.pipeline.labelling import label_dataset
from fantom_cli.pipeline.threshold import with_threshold
from fantom_cli.report.findings import Findings
from fantom_cli.report.graphs import to_networkx, unrolled_graph
from fantom_cli.store.folder import read_result, save_result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Result(ResultData):
    """Regimes are numbered by first appearance in time, in every table."""

    @classmethod
    def of(cls, data: ResultData) -> "Result":
        return cls(*(getattr(data, field.name) for field in fields(ResultData)))

    def plot(
        self,
        regime: int | None = None,
        variables: Sequence[str] | None = None,
        time_range: tuple[Any, Any] | None = None,
        axes: "Axes | Sequence[Axes] | None" = None,
    ) -> "Figure":
        """The series shaded by regime with a graph for each, or the ancestral graph of waves.

        Args:
            regime: The only one whose graph is drawn.
            variables: The only ones that are drawn, in this order.
            time_range: The timeline's first and last time stamp, or row; None leaves an end open.
            axes: Where to draw: the timeline's, then each graph's. A single one takes the
                timeline, or with `regime` that graph.
        """
        from fantom_cli.report import plotting, wave_figure  # late, as matplotlib is slow to load

        chosen = (regime, variables, time_range, axes)
        if not self.has_waves:
            return plotting.plot_series(
                Findings.of(self, None if self.series is None else Dataset(self.series)), *chosen
            )
        if any(choice is not None for choice in chosen):
            raise InputError("Waves are drawn as one whole figure: call plot() without arguments.")
        return wave_figure.plot_waves(self)

    def effect(
        self, cause: str, effect: str, size: float = 1.0, steps: int = 10, regime: int = 0
    ) -> pd.DataFrame:
        """`step,effect,low,high`: the mean change of `effect`, with its 95% interval, 0 to `steps`
        rows after `cause` is raised by `size` for one row.

        An `OpenAnswerWarning` names an edge or a value that leaves the answer open.
        """
        from fantom_cli.pipeline.interventions import effect_of  # late, as SciPy is slow to load

        return effect_of(self, cause, effect, size, steps, regime)

    def simulate(
        self, rows: int, regime: int = 0, do: Mapping[str, float] | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """Rows drawn from the fitted mechanisms, long after the variables of `do` were first held.

        It warns as `effect` does.
        """
        from fantom_cli.pipeline.interventions import simulation

        return simulation(self, rows, regime, do, seed)

    def save(self, folder: str | Path, figures: bool = False) -> Path:
        """Write a run folder, which `load_result` reads back."""
        return save_result(self, Path(folder), figures)

    def to_networkx(self, regime: int = 0, unrolled: bool = False) -> DiGraph:
        """A multigraph of the variables, or if `unrolled` a DAG of `x_0`, `x_-1`, ... for DoWhy."""
        return unrolled_graph(self, regime) if unrolled else to_networkx(self, regime)

    def with_threshold(self, threshold: float) -> "Result":
        """The same fit with its edges chosen again from the stored scores."""
        return self.of(with_threshold(self, threshold))

    def label(self, frame: pd.DataFrame | np.ndarray, **columns: Any) -> "Result":
        """The regimes of a new recording under this model, numbered as they are here.

        `columns` are `time_column` and the other options for a series, as in `discover`. Columns of
        the frame that the model does not know are left aside.
        """
        dataset = read_for_model(self, frame, columns)
        record = frame_record(self.run["config"], columns, dataset)
        return self.of(label_dataset(self, dataset, record))


def load_result(folder: str | Path) -> Result:
    """Read a run folder. Nothing in it is unpickled or run.

    An older format comes back as it was stored, without the columns and tables added since.
    """
    return Result.of(read_result(Path(folder)))
