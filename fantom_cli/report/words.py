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


def two_values(before: float, after: float) -> tuple[str, str]:
    """With three digits, or as many more as show two of their difference."""
    size = max(abs(before), abs(after))
    if not size or before == after:
        return f"{before:.3g}", f"{after:.3g}"
    first = math.floor(math.log10(size))
    last = min(first - 2, math.floor(math.log10(abs(after - before))) - 1)
    if not -5 < first < 9:
        return f"{before:.{first - last + 1}g}", f"{after:.{first - last + 1}g}"
    if smaller := min(abs(before), abs(after)):  # it must not be rounded to 0
        last = min(last, max(first - 4, math.floor(math.log10(smaller)) - 1))
    before_text, after_text = (f"{v:z,.{max(0, -last)}f}" if v else "0" for v in (before, after))
    return before_text, after_text


def joined(words: Sequence[str], conjunction: str = "and") -> str:
    """Such as "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def listed(variables: Sequence[str], most: int = 3) -> str:
    """Such as "a, b and 5 other variables"."""
    if len(variables) > most:
        variables = [*variables[: most - 1], f"{len(variables) - most + 1} other variables"]
    return joined(variables)
