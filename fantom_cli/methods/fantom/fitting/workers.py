"""Work on different variables, side by side on the cores. The results are those of one core."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fantom_cli.methods.threads import usable_cores

_MOST_THREADS = 4  # about a quarter of the work holds Python's lock, and cannot feed more

Item = TypeVar("Item")
Result = TypeVar("Result")


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """In order. No two items may change the same object."""
    if len(items) < 2 or (count := min(usable_cores(), _MOST_THREADS)) == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(count) as threads:
        yield from threads.map(work, items)
