"""Numbers, counts and lists, as a sentence has them."""

import math
from collections.abc import Sequence


def counted(number: float, noun: str, plural: str = "s") -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else plural}"


def rounded(value: float, sign: str = "") -> str:
    """With three digits or all before the point, and an exponent only if it is huge or tiny."""
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:{sign}.3g}" if value else "0"
    decimals = max(0, 2 - math.floor(math.log10(abs(value))))
    text = f"{value:{sign},.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def listed(variables: Sequence[str], most: int = 3) -> str:
    if len(variables) > most:
        variables = [*variables[: most - 1], f"{len(variables) - most + 1} other variables"]
    return " and ".join(filter(None, [", ".join(variables[:-1]), variables[-1]]))
