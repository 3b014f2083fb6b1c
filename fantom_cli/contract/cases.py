"""Pairing each candidate with the promises that apply to it."""

from collections.abc import Callable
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
    cases = []
    for tested in candidates:
        for name, promise in promises_of(tested).items():
            marks = [pytest.mark.skip(tested.exempt[name])] if name in tested.exempt else []
            cases.append(pytest.param(promise, id=f"{tested.name}-{name}", marks=marks))
    return pytest.mark.parametrize("promise", cases)


def promises_of(candidate: Candidate) -> dict[str, Callable[[], None]]:
    """The promises that apply to the candidate, by name."""
    table: dict[Any, bool] = dict.fromkeys(source_promises.PROMISES, True)
    if isinstance(candidate, MethodUnderTest):
        table = method_promises.applicable(candidate)
    names = [promise.__name__ for promise in table]
    for name in (*candidate.exempt, *(candidate.only or ())):
        if name not in names:
            raise InputError(f"There is no promise {name!r}: choose from {', '.join(names)}.")
    return {
        promise.__name__: partial(promise, candidate)
        for promise, applies in table.items()
        if applies and (candidate.only is None or promise.__name__ in candidate.only)
    }
