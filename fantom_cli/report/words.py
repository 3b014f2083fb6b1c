"""Counts and lists, as a sentence has them."""

from collections.abc import Sequence


def counted(number: float, noun: str, plural: str = "s") -> str:
    return f"{number:,.0f} {noun}{plural * (number != 1)}"


def listed(variables: Sequence[str], most: int = 3) -> str:
    if len(variables) > most:
        variables = [*variables[: most - 1], f"{len(variables) - most + 1} other variables"]
    return " and ".join(filter(None, [", ".join(variables[:-1]), variables[-1]]))
