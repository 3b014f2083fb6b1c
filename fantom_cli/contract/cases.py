"""Pairing each candidate with the promises that apply to it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pytest

from fantom_cli.contract import method_promises, source_promises
from fantom_cli.contract.candidate import MethodUnderTest, SourceUnderTest
from fantom_cli.core.errors import InputError

Candidate = MethodUnderTest | SourceUnderTest


def parametrize_with_promises(*candidates: Candidate) -> pytest.MarkDecorator:
    """Make a test of each promise that applies. An exempt one is skipped.

    Args:
        *candidates: The methods and data sets.

    Returns:
        A decorator for `def test_contract(promise): promise()`.

    Examples:
        >>> from fantom_cli.data.mixture import SOURCE
        >>> mark = parametrize_with_promises(SourceUnderTest(SOURCE, name="mixture"))
        >>> [case.id for case in mark.args[1]]
        ['mixture-repeatable', 'mixture-named_columns', 'mixture-truth_fits_the_data']
    """
    return pytest.mark.parametrize("promise", [case for c in candidates for case in _cases(c)])


def promises_of(candidate: Candidate) -> dict[str, Callable[[], None]]:
    """Those that apply, by name."""
    table: dict[Any, Any] = (
        method_promises.PROMISES
        if isinstance(candidate, MethodUnderTest)
        else source_promises.PROMISES
    )
    names = [promise.__name__ for promise in table]
    for name in (*candidate.exempt, *(candidate.only or ())):
        if name not in names:
            raise InputError(f"There is no promise {name!r}: choose from {', '.join(names)}.")
    return {
        promise.__name__: partial(promise, candidate)
        for promise, applies in table.items()
        if applies(candidate) and (candidate.only is None or promise.__name__ in candidate.only)
    }


def _cases(candidate: Candidate) -> Iterator[Any]:
    for name, promise in promises_of(candidate).items():
        excuse = [pytest.mark.skip(candidate.exempt[name])] if name in candidate.exempt else []
        yield pytest.param(promise, id=f"{candidate.name}-{name}", marks=excuse)
