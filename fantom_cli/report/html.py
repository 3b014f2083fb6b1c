"""What the pages share: the templates, and the scripts that a page carries within it."""

import base64
import gzip
import hashlib
import json
from functools import cache
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from fantom_cli.report.clock import stamp_texts
from fantom_cli.report.links import lag_text
from fantom_cli.report.style import regime_colour
from fantom_cli.report.words import counted, joined, listed, rounded, two_values


def render(template: str, **context: Any) -> str:
    """Fill a template. Every value is escaped."""
    return _environment().get_template(template).render(**context)


def macros(template: str, context: dict[str, Any]) -> Any:
    """A template's macros as attributes. They escape every value too."""
    return _environment().get_template(template).make_module(context)


def packed_json(content: Any) -> str:
    """Two lines of JSON, packed: each distinct NumPy array, and the `content` with their places."""
    places: dict[tuple[str, bytes], int] = {}
    arrays: list[Any] = []

    def stored(values: np.ndarray) -> dict[str, int]:
        if (key := (values.dtype.str, values.tobytes())) not in places:
            places[key] = len(arrays)
            arrays.append(_encoded(values))
        return {"array": places[key]}

    text = json.dumps(content, allow_nan=False, separators=(",", ":"), default=stored)
    return _packed(f"{json.dumps(arrays, separators=(',', ':'))}\n{text}".encode())


def fits_single_precision(values: np.ndarray) -> bool:
    """Whether the rounding to float32 is far below the usual step from one value to the next."""
    known = values[np.isfinite(values)].astype(float)
    size, steps = np.abs(known).max(initial=0), np.abs(np.diff(known))
    if not size or not steps.any():
        return not size
    return bool(1e-30 < size < 1e6 and np.median(steps[steps > 0]) > 1e-4 * size)


def _encoded(values: np.ndarray) -> Any:
    """For plotly.js: dates as text, which no time zone shifts, and numbers in binary."""
    if values.dtype.kind in "MU":
        return (stamp_texts(values) if values.dtype.kind == "M" else values).tolist()
    kind = "f4" if fits_single_precision(values) else "f8"
    return {"dtype": kind, "bdata": base64.b64encode(values.astype(f"<{kind}").tobytes()).decode()}


def _packed(content: bytes) -> str:
    """As the page's script unpacks it. Level 6 would save 9%, in three times as long."""
    return base64.b64encode(gzip.compress(content, compresslevel=3, mtime=0)).decode()


@cache
def scripts(has_charts: bool) -> dict[str, str]:
    """The page's script; for charts plotly.js, packed into 2.1 MB; a policy that runs no other."""
    folder = resources.files(__package__).joinpath("templates")
    page, library = folder.joinpath("tables.js").read_text("utf-8"), b""
    if has_charts:
        from plotly.offline import get_plotlyjs

        page += folder.joinpath("report.js").read_text("utf-8")
        library = get_plotlyjs().encode()
    digests = (hashlib.sha256(code).digest() for code in (library, page.encode()) if code)
    return {
        "library": _packed(library) if library else "",
        "page": page,
        "allowed": " ".join(f"'sha256-{base64.b64encode(d).decode()}'" for d in digests),
    }


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("fantom_cli.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, lstrip_blocks=True)
    for function in (counted, joined, lag_text, listed, regime_colour, rounded, two_values):
        environment.globals[function.__name__] = function
    return environment
