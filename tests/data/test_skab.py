import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from fantom_cli.core.errors import InputError
from fantom_cli.data.skab import SENSORS, SHA256, SkabSettings, load


@pytest.fixture
def served(skab_file, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=skab_file.parents[1])
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield SkabSettings(url=url, cache_dir=str(tmp_path / "cache"))
        server.shutdown()


def test_the_download_is_checked_and_cached(served, skab_file):
    with pytest.raises(InputError, match=f"does not have the SHA256 {SHA256['valve2_0']}"):
        load(served)
    with pytest.raises(InputError, match="pinned by hash"):
        load(replace(served, run="valve2_1"))
    settings = replace(served, sha256=hashlib.sha256(skab_file.read_bytes()).hexdigest())
    assert load(settings).data.names == SENSORS
    skab_file.unlink()
    assert "not checked" in load(settings).description


def test_a_copy_is_found_and_cut(skab_file):
    dataset = load(SkabSettings(path=str(skab_file.parents[1]), start_row=550, stop_row=600))
    assert dataset.truth.regimes.tolist() == [0] * 10 + [1] * 40
    with pytest.raises(InputError, match="only 1,125 rows"):
        load(SkabSettings(path=str(skab_file), stop_row=2000))
    with pytest.raises(InputError, match="such as other_5"):
        SkabSettings(run="../0")


@pytest.mark.parametrize("run", SHA256)
def test_the_pinned_hashes_are_those_of_the_originals(run, reference_dir):
    dataset = load(SkabSettings(run, str(reference_dir / "data" / "skab")))
    assert dataset.description.endswith(f"recording {run}")
