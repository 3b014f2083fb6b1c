"""A process that waits for a fit, and meanwhile imports what the fit will need.

The command starts one before anything else, so that PyTorch loads on a second core while the first
reads the settings and the data. This module therefore imports nothing heavy.
"""

import multiprocessing
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

ENGINE = "fantom_cli.methods.fantom.engine"


@dataclass(frozen=True)
class Standby:
    process: Any
    pipe: Connection

    def stop(self) -> None:
        """End the process, and any workers that its library started."""
        import psutil

        if self.process.is_alive():
            with suppress(psutil.NoSuchProcess):
                child = psutil.Process(self.process.pid)
                for process in [child, *child.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
        self.process.join()
        self.pipe.close()


waiting: list[Standby] = []


def take() -> Standby:
    if waiting:
        return waiting.pop()
    # Loky starts a fresh interpreter, which is safe beside OpenMP and CUDA, and unlike "spawn" it
    # does not run the user's script again.
    from joblib.externals.loky.backend import get_context

    return _start(get_context("loky"), forked=False)


@contextmanager
def head_start(arguments: Sequence[str]) -> Iterator[None]:
    """Keep a standby if the command looks like one fit of the default method.

    A wrong guess costs only time. A fork is safe here, before any library has started a thread.
    """
    other = ("-", "method=", "model=", "check_only=", "experiment=", "+experiment=", "hardware=sl")
    if sys.platform == "linux" and not any(
        argument.startswith(other) and argument != "method=fantom" for argument in arguments
    ):
        waiting.append(_start(multiprocessing.get_context("fork"), forked=True))
    try:
        yield
    finally:
        while waiting:
            waiting.pop().stop()


def preload(*modules: str) -> None:
    with suppress(Exception):  # whatever needs the module meets the same error, and reports it
        for module in modules:
            import_module(module)


def _start(context: Any, forked: bool) -> Standby:
    near, far = context.Pipe()
    process = context.Process(target=_serve, args=(far, near if forked else None))
    process.start()
    far.close()
    return Standby(process, near)


def _serve(pipe: Connection, inherited: Connection | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    if inherited is not None:
        inherited.close()  # or the pipe would stay open after the parent's death
        preload(ENGINE)
    with suppress(EOFError, ConnectionError):
        work, *arguments = pipe.recv()
        work(pipe, *arguments)
