"""Ends a sweep's workers when the sweep's own process is killed without a chance to.

A process of its own does the watching, since a worker may be idle, or stuck inside a library.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

LOOK_SECONDS = 0.5


@contextmanager
def watching_over_workers() -> Iterator[None]:
    # Its own session spares it the terminal's Ctrl-C, which the sweep answers by itself.
    command = [sys.executable, "-P", __file__, str(os.getpid())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watchdog:
        try:
            yield
        finally:
            watchdog.kill()


def _watch(sweep: psutil.Process) -> None:
    """Orphans cannot be traced to their parent, so they are noted while it lives."""
    sweep_lives = threading.Thread(target=sys.stdin.read)  # the pipe closes as the sweep dies
    sweep_lives.start()
    children: set[psutil.Process] = set()
    while sweep_lives.is_alive():
        with suppress(psutil.Error):
            children = {child for child in children if child.is_running()} | {*sweep.children()}
        sweep_lives.join(LOOK_SECONDS)
    watchdog = psutil.Process()
    for child in children - {watchdog}:
        with suppress(psutil.Error):
            if child.create_time() < watchdog.create_time():
                continue  # of a program that called the sweep
            for process in [child, *child.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        _watch(psutil.Process(int(sys.argv[1])))
