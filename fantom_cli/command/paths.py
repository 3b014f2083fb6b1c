"""Paths as a shell passes them, in the quotes that Hydra's grammar needs.

Hydra is imported late, since `--help` passes through here.
"""

import glob
import os
import re

from fantom_cli.core.errors import InputError

_PLAIN = re.compile(r"[\w./-]*", re.ASCII)


def with_quoted_paths(override: str) -> str:
    """One path, several between commas, a list in brackets, or for `dataset.path` a pattern."""
    key, _, value = override.partition("=")
    if _PLAIN.fullmatch(value):
        return override
    if at_home := re.fullmatch(r"""(['"])(~/[^'"]*)\1""", value):
        return f"{key}={_quoted(at_home[2])}"
    if _exists(value):
        return f"{key}={_quoted(value)}"
    is_list = value.startswith("[") and value.endswith("]")
    parts = (value[1:-1] if is_list else value).split(",")
    if key.lstrip("+") == "dataset.path" and not re.match(r"""\[?['"$]""", value):
        parts = [path for part in parts for path in _matches(part)]
    if all(map(_exists, parts)):
        paths = ",".join(map(_quoted, parts))
        return f"{key}=[{paths}]" if is_list else f"{key}={paths}"
    is_one_text = "," not in value and not value.startswith(("'", '"', "[", "{", "$"))
    return f"{key}={_quoted(value)}" if is_one_text and not _parses(override) else override


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))


def _matches(text: str) -> list[str]:
    pattern = re.sub(r"^glob\((.*)\)$", r"\1", text)
    if _exists(text) or (pattern == text and not {"*", "?"} & {*text}):
        return [text]
    if not (found := glob.glob(os.path.expanduser(pattern), recursive=True)):
        raise InputError(f"No file matches {pattern!r}, the pattern in dataset.path.")
    return sorted(found)


def _parses(override: str) -> bool:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        OverridesParser.create().parse_overrides([override])
    except HydraException:
        return False
    return True


def _quoted(path: str) -> str:
    """With `~` expanded, which a shell leaves after `=`."""
    if _PLAIN.fullmatch(path):  # it may be a number too, as in seed=0,1 beside folders 0 and 1
        return path
    from hydra.core.override_parser.types import Quote, QuotedString

    text = os.path.expanduser(path).replace("${", r"\${" if _exists(path) else "${")
    return QuotedString(text, Quote.double).with_quotes()
