import numpy as np
import pytest
import torch

from fantom_cli import InputError, discover, load_result

BRIEF = {"rounds": 1, "round_steps": 20, "batch_size": 16, "hidden": 4, "max_lag": 1}
FLOWS = [{"_target_": "zuko.flows.NSF", "bins": 4, "transforms": 1}, {"_target_": "zuko.flows.GF"}]


@pytest.mark.parametrize("flow", [None, *FLOWS])
def test_the_saved_weights_give_each_regimes_scores_and_a_density(
    frame, flow, tmp_path, no_reports
):
    frame = frame.assign(state=1 * (frame.index < 50))  # the result numbers them the other way
    given = {"label_column": "state", "known_regimes": True, "flow": flow}
    result = load_result(discover(frame, "fantom_paper", **BRIEF, **given).save(tmp_path))
    model, names, mean, _ = result.to_torch()
    chances = model.posterior.probabilities().detach()
    for line in result.scores.itertuples():
        at = line.regime, line.lag, names.index(line.cause), names.index(line.effect)
        assert chances[at].item() == pytest.approx(line.score, abs=1e-6)
    assert mean == pytest.approx(frame[list(names)].mean().to_numpy())

    windows = torch.zeros(2, 2001, 2, 3)
    windows[:, :, 0, 0] = torch.linspace(-10, 10, 2001)
    density = model.log_density(windows, torch.zeros_like(chances)).detach()[:, 0].exp()
    np.testing.assert_allclose(density.sum(1) * 0.01, 1, atol=0.01)
    with pytest.raises(InputError, match="no model to label with"):
        result.label(frame)


@pytest.mark.parametrize(
    "flow", [{}, {"_target_": "os.getcwd"}, {"_target_": "zuko.Absent"}, FLOWS[0] | {"bin": 4}]
)
def test_what_is_no_flow_is_refused(frame, flow):
    with pytest.raises(InputError, match="flow "):
        discover(frame, "rhino", flow=flow)
