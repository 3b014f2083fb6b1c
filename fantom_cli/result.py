"""What a user holds: a result that can be drawn, saved and used again."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from networkx import DiGraph

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import InputError, OpenAnswerWarning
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

    from fantom_cli.methods.fantom.variational.stored import Network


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

        Returns:
            The figure, which is not shown or saved.

        Examples:
            >>> result.plot(regime=0, variables=["valve", "flow"]).savefig("valve.png")
        """
        from fantom_cli.report import figures  # late, as matplotlib is slow to load

        if not isinstance(regime, Integral | None):
            raise InputError(f"regime must be one regime's number or None, but is {regime!r}.")
        chosen = (regime, variables, time_range, axes)
        if not self.has_waves:
            return figures.plot_series(
                Findings.of(self, None if self.series is None else Dataset(self.series)), *chosen
            )
        if any(choice is not None for choice in chosen):
            raise InputError("Waves are drawn as one whole figure: call plot() without arguments.")
        return figures.plot_waves(self)

    def effect(
        self, cause: str, effect: str, size: float = 1.0, steps: int = 10, regime: int = 0
    ) -> pd.DataFrame:
        """How a push to one variable spreads to another over time.

        Args:
            cause: The variable that is raised by `size` for one row.
            effect: The variable that is followed, for `steps` rows after that one.
            size: In the cause's units.
            steps: At most 1,000.
            regime: Whose mechanisms answer.

        Returns:
            `step,effect,low,high`: the mean change and its 95% interval. An `OpenAnswerWarning`
            names an edge or a value that leaves the answer open.

        Examples:
            >>> pushed = result.effect("valve", "flow", steps=2)
            >>> int(pushed["effect"].abs().idxmax())
            1
        """
        from fantom_cli.pipeline.interventions import effect_of  # late, as SciPy is slow to load

        return _with_doubts(*effect_of(self, str(cause), str(effect), size, steps, regime))

    def response(self, cause: str, effect: str, regime: int = 0) -> pd.DataFrame:
        """The curve of one variable against another that is held still.

        Args:
            cause: The variable that is held, at values across its range in the regime.
            effect: The variable whose mean is taken, once it has settled.
            regime: Whose mechanisms answer.

        Returns:
            `value,effect,low,high`: the mean and its 95% interval. It warns as `effect` does.

        Examples:
            >>> list(result.response("valve", "flow"))
            ['value', 'effect', 'low', 'high']
        """
        from fantom_cli.pipeline.interventions import response_of

        return _with_doubts(*response_of(self, str(cause), str(effect), regime))

    def simulate(
        self, rows: int, regime: int = 0, do: Mapping[str, Any] | None = None, seed: int = 0
    ) -> pd.DataFrame:
        """Draw rows from the fitted mechanisms.

        Args:
            rows: How many, up to a million.
            regime: Whose mechanisms are run.
            do: Variables to hold at a number or at a state's word, since long before the first row.
            seed: Of the noise.

        Returns:
            A column for each variable. It warns as `effect` does.

        Examples:
            >>> result.simulate(3, do={"valve": 0.5})["valve"].tolist()
            [0.5, 0.5, 0.5]
        """
        from fantom_cli.pipeline.interventions import simulation

        return _with_doubts(*simulation(self, rows, regime, do, seed))

    def counterfactual(
        self,
        frame: pd.DataFrame | np.ndarray,
        regime: int | None = None,
        do: Mapping[str, Any] | None = None,
        start: int | None = None,
        **columns: Any,
    ) -> pd.DataFrame:
        """A recording as it would have been, with each row's own noise kept.

        Args:
            frame: The recording, as for `label`.
            regime: Whose mechanisms would have held. By default, those that did.
            do: Variables to hold at a number or a word, or along one value for each row. A
                `Series` is matched by its index.
            start: The place in `frame` of the first row that may differ. By default, the earliest.
            **columns: As for `label`.

        Returns:
            The variables, with a row for each of `frame`'s. It warns as `effect` does.

        Examples:
            >>> healthy = result.counterfactual(frame, regime=0)
            >>> healthy["valve"].equals(frame["valve"]), healthy["flow"].equals(frame["flow"])
            (True, False)
        """
        from fantom_cli.pipeline.interventions import counterfactual_of

        return _with_doubts(*counterfactual_of(self, frame, regime, do, start, columns))

    def forecast(
        self, history: pd.DataFrame | np.ndarray, future: pd.DataFrame | int, **columns: Any
    ) -> pd.DataFrame:
        """What follows the rows of `history`, as the model runs freely.

        Args:
            history: The recording so far, as for `label`. Of several, the last goes on.
            future: The rows to come, with the fit's `inputs` and any stamps; or their number, for
                which the inputs run freely too. Other variables in it are never read.
            **columns: As for `label`.

        Returns:
            A row for each, with `name`, `name_low` and `name_high` for every variable that was not
            given: its mean, and the ends of its 95% band. An `OpenAnswerWarning` names a variable
            that failed its backtest so far ahead, and an input that runs freely.

        Examples:
            >>> list(result.forecast(frame, 24))[3:]
            ['flow', 'flow_low', 'flow_high']
        """
        from fantom_cli.pipeline.forecasting import forecast_of

        found = forecast_of(self, history, future, columns)
        return _with_doubts(found.table, found.doubts)

    def plot_forecast(
        self,
        history: pd.DataFrame | np.ndarray,
        future: pd.DataFrame | int,
        variables: Sequence[str] | None = None,
        **columns: Any,
    ) -> "Figure":
        """The `forecast` with its band, after the last rows of `history`.

        Args:
            history: As for `forecast`.
            future: As for `forecast`.
            variables: The only ones that are drawn, in this order. By default, the first twelve.
            **columns: As for `label`.

        Returns:
            The figure, which is not shown or saved.

        Examples:
            >>> result.plot_forecast(frame, 24, ["flow"]).savefig("flow.png")
        """
        from fantom_cli.pipeline.forecasting import forecast_of
        from fantom_cli.report.charts import over_time
        from fantom_cli.report.figures import figure_of

        found, findings = forecast_of(self, history, future, columns), Findings.of(self, None)
        table = _with_doubts(found.with_stamps(), found.doubts)
        chart = over_time.forecast(findings, table, found.history, variables)
        return figure_of(chart, is_managed=True)

    def innovations(self, frame: pd.DataFrame | np.ndarray, **columns: Any) -> pd.DataFrame:
        """The noise that the model infers in each reading, as a standard normal score.

        Args:
            frame: The recording, as for `label`.
            **columns: As for `label`.

        Returns:
            The variables, with a row for each of `frame`'s; empty where the noise cannot be known.

        Examples:
            >>> round(float(result.innovations(frame)["flow"].std()), 1)
            1.0
        """
        from fantom_cli.pipeline.interventions import innovations_of

        return innovations_of(self, frame, columns)

    def save(self, folder: str | Path, figures: bool = False) -> Path:
        """Write a run folder, which `load_result` reads back.

        Args:
            folder: Made if it is missing. Only an earlier run's files are replaced.
            figures: Whether to add PNG and PDF files.

        Returns:
            The folder.

        Examples:
            >>> (result.save("saved") / "edges.csv").exists()
            True
        """
        return save_result(self, Path(folder), figures)

    def to_networkx(self, regime: int = 0, unrolled: bool = False) -> DiGraph:
        """One regime's graph.

        Args:
            regime: Its number.
            unrolled: Whether each variable has a node at each lag, as DoWhy needs.

        Returns:
            A multigraph of the variables, or if `unrolled` a DAG of `x_0`, `x_-1`, ...

        Examples:
            >>> result.to_networkx(unrolled=True).has_edge("valve_-1", "flow_0")
            True
        """
        return unrolled_graph(self, regime) if unrolled else to_networkx(self, regime)

    def to_torch(self) -> "Network":
        """The trained networks of `method=fantom_paper` or `rhino`, with a model for each regime.

        Returns:
            The PyTorch `model`, and the `names`, `mean` and `deviation` of the columns it takes.
        """
        from fantom_cli.methods.fantom.variational.stored import stored_network

        return stored_network(self)

    def with_threshold(self, threshold: float) -> "Result":
        """The same fit with its edges chosen again from the stored scores.

        Args:
            threshold: The score that an edge must pass.

        Returns:
            A new result, which answers no what-if question.

        Examples:
            >>> bool(result.with_threshold(0.9).edges["score"].min() > 0.9)
            True
        """
        return self.of(with_threshold(self, threshold))

    def label(self, frame: pd.DataFrame | np.ndarray, **columns: Any) -> "Result":
        """The regimes of a new recording under this model, numbered as they are here.

        Args:
            frame: The recording. Columns that the model does not know are left aside.
            **columns: `time_column` and the other options for a series, as in `discover`.

        Returns:
            A result with the same edges, whose `regimes` also has the monitor's verdicts.

        Examples:
            >>> result.label(frame).regimes["regime"].equals(result.regimes["regime"])
            True
        """
        dataset = read_for_model(self, frame, columns)
        record = frame_record(self.run["config"], columns, dataset)
        return self.of(label_dataset(self, dataset, record))


def _with_doubts(table: pd.DataFrame, doubts: list[str]) -> pd.DataFrame:
    for doubt in doubts:
        warnings.warn(doubt, OpenAnswerWarning, stacklevel=3)  # at the line that asked
    return table


def load_result(folder: str | Path) -> Result:
    """Read a run folder. Nothing in it is unpickled or run.

    Args:
        folder: Written by the command, or by `Result.save`.

    Returns:
        The result. An older format lacks the columns and tables that were added since.

    Examples:
        >>> load_result(result.save("saved")) == result
        True
    """
    return Result.of(read_result(Path(folder)))
