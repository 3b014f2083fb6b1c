"""Work on different variables, side by side on the cores. The results are those of one core."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.threads import usable_cores

_MOST_THREADS = 4  # about a quarter of the work holds Python's lock, and cannot feed more

Item = TypeVar("Item")
Result = TypeVar("Result")


def side_by_side(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    monitor: Monitor | None = None,
    stage: str = "",
) -> Iterator[Result]:
    """Each item's result, in order, with progress reported as `stage`.

    No two items may change the same object.
    """
    is_nested = threading.current_thread().name.startswith(__name__)  # the cores are taken
    count = min(usable_cores(), _MOST_THREADS) if len(items) > 1 and not is_nested else 1
    with ThreadPoolExecutor(count, __name__) as threads:
        results = threads.map(work, items) if count > 1 else map(work, items)
        try:
            for done, result in enumerate(results, start=1):
                if monitor:
                    monitor.progress(stage, done, len(items))
                yield result
        finally:  # or a time limit would wait for all the items
            threads.shutdown(cancel_futures=True)
