"""The files here are made up, in the published layouts."""

import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

from fantom_cli.core.errors import InputError
from fantom_cli.data.field import causalrivers, dream3, finance, lorenz96, netsim, published
from fantom_cli.data.field.published import ESRU, TCDF, PublishedSettings

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(42, 6)))
EFFECTS_IN_ROWS = np.eye(6, k=-1)  # 0 drives 1, which drives 2, and so on


def chain(prefix, *numbers):
    return {(f"{prefix}{a}", f"{prefix}{b}") for a, b in pairwise(numbers)}


def links(dataset):
    return {(edge.cause, edge.effect) for edge in dataset.truth.edges}


@pytest.fixture
def mirror(tmp_path):
    def at(address):
        (path := tmp_path / "mirror" / address).parent.mkdir(parents=True, exist_ok=True)
        return path

    ROWS.to_csv(at(f"{TCDF}/fMRI/timeseries1.csv"), index=False)
    at(f"{TCDF}/fMRI/sim1_gt_processed.csv").write_text("0,0,1\n1,0,1\n")
    for subject in range(1, 6):
        np.savez(
            at(f"{ESRU}/netsim/sim3_subject_{subject}.npz"),
            X_np=ROWS.T + subject % 2 * ROWS.T[::-1].to_numpy(),
            Gref=EFFECTS_IN_ROWS,
        )
    torch.save(
        {"TsData": torch.tensor(ROWS.to_numpy())},
        at(f"{ESRU}/dream3/Dream3TensorData/Size100Ecoli1.pt"),
    )
    at(f"{ESRU}/dream3/TrueGeneNetworks/InSilicoSize100-Ecoli1.tsv").write_text("G6\tG1\t-\n")
    stem = f"{TCDF}/Finance/random-rels_40_1"
    ROWS.add_prefix("S").to_csv(at(f"{stem}_returns30007000_header.csv"), index=False)
    at(f"{stem}.csv").write_bytes(b"2,3,1\r3,4,2\r")
    ROWS.to_csv(at(f"{causalrivers.COPY}/rivers_ts_flood.csv"), index_label="datetime")
    np.save(at(f"{causalrivers.COPY}/summary_matrix.npy"), EFFECTS_IN_ROWS)
    return tmp_path / "mirror"


@pytest.fixture
def served(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=mirror)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield PublishedSettings(url=url, cache_dir=str(tmp_path / "cache"))
        server.shutdown()


@pytest.mark.parametrize(
    ("module", "case", "true", "breaks"),
    [
        (netsim, None, chain("x", 0, 1), ()),
        (netsim, "pooled_1_to_5", chain("x", *range(6)), (42, 84, 126, 168)),
        (dream3, None, chain("G", 6, 1), (21,)),
        (finance, "rels_40_1", chain("S", 2, 3, 4), ()),
        (causalrivers, "five_0001", chain("g", *range(1, 6)), ()),
    ],
)
def test_a_case_is_checked_downloaded_or_copied(
    module, case, true, breaks, served, mirror, monkeypatch
):
    load, settings = module.SOURCE.load, replace(served, case=case)
    with pytest.raises(InputError, match="does not have the SHA256"):
        load(settings, 0)
    files = [file for file in mirror.rglob("*") if file.is_file()]
    sums = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    monkeypatch.setattr(published, "checksums", lambda: sums)
    fetched, copied = load(settings, 0), load(PublishedSettings(case, str(mirror)), 0)
    assert links(fetched) == links(copied) == true and fetched.data.breaks == breaks
    assert "not checked" in copied.description and "not checked" not in fetched.description


def test_an_unknown_case_and_a_folder_without_the_files_are_named(tmp_path):
    with pytest.raises(InputError, match="choose from sim01"):
        netsim.SOURCE.load(PublishedSettings("sim99"), 0)
    with pytest.raises(InputError, match=r"neither timeseries1\.csv"):
        netsim.SOURCE.load(PublishedSettings(path=str(tmp_path)), 0)


def test_the_connected_sets_are_those_found_by_trying_all():
    tree = nx.relabel_nodes(nx.random_labeled_tree(9, seed=0), str)
    every = [
        [*five] for five in combinations(sorted(tree), 5) if nx.is_connected(tree.subgraph(five))
    ]
    assert causalrivers.connected_sets(list(tree.edges), 5) == every


def test_lorenz_96_follows_its_equation_and_its_truth_is_the_jacobians():
    dataset = lorenz96.generate(lorenz96.LorenzSettings(6, 60, step=0.001), 0)
    x = dataset.as_written.values if dataset.as_written else dataset.data.values
    rates = [(x[:, (i + 1) % 6] - x[:, i - 2]) * x[:, i - 1] - x[:, i] + 10 for i in range(6)]
    np.testing.assert_allclose(
        np.gradient(x, 0.001, axis=0)[1:-1], np.array(rates).T[1:-1], atol=0.05
    )
    moved = [lorenz96.rates(x[0] + nudge, 10) != lorenz96.rates(x[0], 10) for nudge in np.eye(6)]
    assert links(dataset) == {(f"x{a}", f"x{b}") for a, b in np.argwhere(moved) if a != b}


def test_lorenz_96_is_the_same_series_on_every_processor():
    assert lorenz96.advanced(np.arange(6) / 8, 20, 10)[0] == 2.056561449555746
