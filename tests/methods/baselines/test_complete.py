import pytest

from fantom_cli import load_result
from fantom_cli.data.synthetic import SyntheticSettings, generate

pytestmark = pytest.mark.usefixtures("workspace")


def test_the_complete_graph_scores_what_counting_gives(run):
    data = ["dataset=synthetic", "dataset.n_nodes=4", "dataset.regime_lengths=100"]
    assert run(*data, "method=complete", "known_regimes=true", "hydra.run.dir=out") == 0
    metrics = load_result("out").metrics
    true = generate(SyntheticSettings(n_nodes=4, regime_lengths=100), 0).truth.edges
    lagged = sum(edge.lag for edge in true)
    present = len(true) - lagged
    assert metrics["lag_f1"] == pytest.approx(2 * lagged / (2 * 16 + lagged))
    assert metrics["inst_f1"] == pytest.approx(2 * present / (2 * 12 + present))
