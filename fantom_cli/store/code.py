"""Which code computes a run: a digest of each module that its method or its scoring imports.

Imports are read from the source, so that those inside functions count, and nothing is imported
for it. A library that those modules import counts by its version.
"""

import ast
import hashlib
import site
import sys
import sysconfig
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from importlib import metadata
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path
from pkgutil import get_importer

from fantom_cli.store.record import file_digest

Code = dict[str, str]  # a module's name and its digest, or a library's and its version

PACKAGE = "fantom_cli"
STAGES = [f"{PACKAGE}.pipeline.{n}" for n in ("planning", "assemble", "scoring", "user_terms")]
LABELLING = f"{PACKAGE}.pipeline.labelling"
# The other layers store or show an answer, and leave it as it is.
COMPUTING_LAYERS = ("core", "data", "methods", "evaluation", "pipeline")
# Searching for a module's distribution reads every installed one's list of files.
DISTRIBUTIONS = {"causallearn": "causal-learn", "sklearn": "scikit-learn"}
NAMES_SHOWN = 3
_STARTED = time.time()


def method_code(module: str) -> Code:
    """The method's module with all that it imports, of ours or of the plug-in's."""
    return _reached([module], partial(_belongs_to, module))[0]


def run_code(module: str, labelling: bool = False) -> Code:
    """The method's code and that of the stages around every fit, with their libraries."""
    if labelling:  # a saved model stands in for the method
        code, libraries = _reached([LABELLING], _computes)
    else:
        code, libraries = _reached(STAGES, _serves_every_method)
        more_code, more_libraries = _reached([module], partial(_belongs_to, module))
        code, libraries = code | more_code, libraries | more_libraries
    return code | {name: version for name in sorted(libraries) if (version := _version(name))}


@cache
def _version(library: str) -> str:
    if library in (PACKAGE, *sys.stdlib_module_names) or _spec(library) is None:
        return ""
    try:
        return metadata.version(DISTRIBUTIONS.get(library, library))
    except metadata.PackageNotFoundError:
        return " ".join(map(metadata.version, metadata.packages_distributions().get(library, ())))


def what_changed(then: Mapping[str, str] | None, now: Code) -> str:
    """How an earlier run's code differs from today's, as the end of a sentence about that run."""
    if then is None:
        return "is from a release that did not record its code"
    names = sorted(name for name in {*then, *now} if then.get(name) != now.get(name))
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return f"had other code in {', '.join(names[:NAMES_SHOWN])}{more}"


def _reached(roots: Iterable[str], counts: Callable[[str], bool]) -> tuple[Code, set[str]]:
    """The modules that count, and the top-level names of the others that they import."""
    code, others, waiting = {}, set(), list(roots)
    while waiting:
        name = waiting.pop()
        if not counts(name):
            others.add(name.partition(".")[0])
            continue
        if name in code or not (spec := _spec(name)) or not spec.has_location:
            continue
        code[name], imports = _read(spec)
        for module, member in imports:
            waiting.append(f"{module}.{member}" if _spec(f"{module}.{member}") else module)
    return dict(sorted(code.items())), others


def _computes(name: str) -> bool:
    return name.startswith(tuple(f"{PACKAGE}.{layer}." for layer in COMPUTING_LAYERS))


def _serves_every_method(name: str) -> bool:
    """The stages import a few helpers from the methods' folders, which count for those alone."""
    return _computes(name) and not (name.startswith(f"{PACKAGE}.methods.") and name.count(".") > 2)


def _belongs_to(root: str, name: str) -> bool:
    """Whether a module is part of the method `root`, as opposed to a library that it uses.

    A plug-in includes its whole package, wherever installed, and any module outside a library.
    """
    top = name.partition(".")[0]
    if top == PACKAGE:
        return _computes(name)
    if top == root.partition(".")[0]:
        return True
    origin = getattr(_spec(name), "origin", None)
    return bool(origin) and not any(map(Path(str(origin)).resolve().is_relative_to, _libraries()))


@cache
def _libraries() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders += [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    return [Path(folder).resolve() for folder in folders]


def _spec(name: str) -> ModuleSpec | None:
    """Where a module is. `find_spec` would import the packages above it."""
    parent, _, last = name.rpartition(".")
    if loaded := getattr(sys.modules.get(name), "__spec__", None):
        return loaded
    if not parent:
        return None if name in sys.modules else find_spec(name)
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    finders = (get_importer(folder) for folder in folders or () if last)
    return next(filter(None, (finder.find_spec(name) for finder in finders if finder)), None)


def _read(spec: ModuleSpec) -> tuple[str, list[tuple[str, str]]]:
    """The module's digest, and each module that it imports with the name taken from it."""
    path = Path(str(spec.origin))
    try:
        content, edited = path.read_bytes(), path.stat().st_mtime
    except OSError:  # deleted since its import, or inside an archive
        return f"unread-{_STARTED:.0f}", []
    digest, imports = _parsed(content, spec.parent)
    if (weights := path.with_suffix(".npz")).is_file():  # what a module has learned is code too
        digest += file_digest(weights)
    # This process may still run a file as it was before an edit, so no later one may trust it.
    if _STARTED < edited <= time.time():
        digest += f"-edited-after-{_STARTED:.0f}"
    return digest, imports


@cache
def _parsed(content: bytes, package: str | None) -> tuple[str, list[tuple[str, str]]]:
    """Comments, docstrings and layout do not count. A compiled module counts byte by byte."""
    try:
        tree = ast.parse(content)
    except (SyntaxError, ValueError):
        return hashlib.sha256(content).hexdigest()[:12], []
    imports, documented = [], (ast.Module, ast.ClassDef, ast.FunctionDef)
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            imports += [(alias.name, "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import outside a package
                module = resolve_name("." * node.level + (node.module or ""), package)
                imports += [(module, alias.name) for alias in node.names]
        elif isinstance(node, documented) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:12], imports


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, without the expressions, which are most of a tree."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)
