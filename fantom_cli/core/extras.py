"""Libraries that serve one method or one file format, and are not installed by default."""

from collections.abc import Iterator
from contextlib import contextmanager

from fantom_cli.core.errors import InputError


@contextmanager
def needs(library: str, user: str) -> Iterator[None]:
    """Around the import of `library`, as pip spells it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"{user} needs a further library: pip install {library}") from error
