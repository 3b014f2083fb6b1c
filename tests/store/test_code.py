"""Which edits change a run's code. The edits are made to copies, and to plug-ins written here."""

import json
import os
import shutil
import subprocess
import sys
from importlib import invalidate_caches, metadata, resources
from pathlib import Path

import pytest

from fantom_cli.store import code

METHODS = {
    "kcp": "baselines.kcp",
    "dynotears": "baselines.dynotears",
    "castor": "baselines.castor",
    "fantom": "fantom.default",
    "cim": "cim.cim",
}
# The file that is edited, and the methods whose runs that changes.
EDITS = {
    "methods/baselines/kcp.py": {"kcp"},
    "methods/baselines/notears.py": {"dynotears", "castor"},
    "methods/fantom/graph/search.py": {"fantom"},  # imported inside a function
    "methods/fantom/graph/posterior.npz": {"fantom"},
    "methods/fantom/rhino.py": set(),
    "methods/cim/edges.py": {"cim"},
    "evaluation/metrics.py": set(METHODS),
    "report/page.py": set(),
    "store/folder.py": set(),
}
PROBE = """
import json, os, sys
from fantom_cli.store.code import run_code
methods, files = json.loads(sys.argv[1])
def codes():
    return {name: run_code("fantom_cli.methods." + module) for name, module in methods.items()}
changed, after = {}, codes()
for file in files:
    with open("fantom_cli/" + file, "a") as source:
        source.write("EDITED = True")
    os.utime("fantom_cli/" + file, (0, 0))
    before, after = after, codes()
    changed[file] = [name for name in methods if before[name] != after[name]]
print(json.dumps(changed))
"""


def test_an_edit_to_the_package_reaches_only_the_methods_that_run_it(tmp_path):
    skip = shutil.ignore_patterns("__pycache__")
    shutil.copytree(resources.files("fantom_cli"), tmp_path / "fantom_cli", ignore=skip)
    command = [sys.executable, "-c", PROBE, json.dumps([METHODS, list(EDITS)])]
    changed = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert {file: set(names) for file, names in changed.items()} == EDITS


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a module that can be imported, dated before this process began."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (0, 0))
        invalidate_caches()

    return write


def test_a_plug_in_counts_with_its_own_modules_and_without_its_libraries(write):
    write("kit/__init__.py", "from kit import first, second")
    write("kit/first.py", "import os, numpy, absent\ndef fit():\n    from .parts import core")
    write("kit/second.py", "")
    write("kit/parts/core.py", "from loose import *\nfrom fantom_cli.core.errors import FitError")
    write("loose.py", "raise SystemExit('imported')")
    found = code.method_code("kit.first")
    assert set(found) == {"kit.first", "kit.parts.core", "loose", "fantom_cli.core.errors"}


def test_comments_docstrings_and_layout_do_not_count(write):
    def digest(text):
        write("lone.py", text)
        return code.method_code("lone")

    plain = digest("def f():\n    return (1, 2)")
    assert digest('"""About."""\n\ndef f():\n  """Why."""\n  return 1,2  # note') == plain
    assert digest("def f():\n    return (1, 3)") != plain


def test_a_file_edited_while_a_process_runs_matches_no_later_process(write, tmp_path, monkeypatch):
    write("lone.py", "x = 1")
    trusted = code.method_code("lone")
    monkeypatch.setattr(code, "_STARTED", 100)
    os.utime(Path(tmp_path, "lone.py"), (200, 200))
    assert code.method_code("lone") != trusted


def test_a_librarys_version_counts_for_the_methods_that_import_it():
    kcp, cdnod = (code.run_code(f"fantom_cli.methods.baselines.{n}") for n in ("kcp", "cdnod"))
    assert kcp["ruptures"] == metadata.version("ruptures") and "ruptures" not in cdnod
    assert cdnod["causallearn"] == metadata.version("causal-learn")


def test_a_plug_ins_library_is_found_under_any_name(write):
    write("lone.py", "import json, absent\nfrom PIL import Image")
    found = code.run_code("lone")
    assert found["PIL"] == metadata.version("pillow") and not {"json", "absent"} & found.keys()
