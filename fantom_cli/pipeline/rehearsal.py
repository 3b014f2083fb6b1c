"""Meeting a method's own refusals without its fit."""

from contextlib import suppress
from dataclasses import replace

from fantom_cli import methods
from fantom_cli.core.monitor import Monitor
from fantom_cli.pipeline.fitting import run_fit
from fantom_cli.pipeline.planning import Plan


class _Started(BaseException):
    """No `except Exception` in a library may take this for a failure."""


class _StopAtProgress(Monitor):
    def progress(self, stage: str, done: int, total: int) -> None:
        raise _Started


def rehearse(plan: Plan) -> None:
    """Run the fit up to its first report of progress, by which it has checked all that it needs.

    The contract tests hold our methods to reporting early. A plug-in might run to its end instead.
    """
    if type(plan.request.settings).__module__.startswith(f"{methods.__name__}."):
        with suppress(_Started):
            run_fit(replace(plan, task=replace(plan.task, device="cpu")), _StopAtProgress())
