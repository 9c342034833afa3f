import numpy as np
import pytest
import torch

from snaphdr import reconstruct, simulate
from snaphdr.training import train
from snaphdr.training.networks.scales import FourthRoot, Logarithm


@pytest.mark.parametrize("scale", [Logarithm(), FourthRoot()])
def test_a_scale_can_be_undone_and_states_faint_detail_as_a_relative_change(scale):
    torch.manual_seed(0)
    levels, means = 2 ** (20 * torch.rand(2, 100, dtype=torch.float64))
    z, base = scale.compress(levels), scale.compress(means)
    torch.testing.assert_close(scale.levels(base, scale.detail(z, base)), levels)
    torch.testing.assert_close(scale.logarithm(z), levels.log())
    torch.testing.assert_close(scale.root_ratio(z, base), (levels / means).sqrt())
    assert scale.detail(scale.compress(1.001 * means), base).tolist() == pytest.approx([0.001] * 100, rel=1e-3)


def test_a_model_on_the_fourth_root_gives_back_the_brightness(scenes, tiny, tmp_path):
    train(scenes, tmp_path / "m", tiny.changed({"options": {"fourth_root": True}, "validation": 0}))
    scene = np.geomspace(0.02, 0.8, 96)[:, None, None] * np.ones((1, 32, 3))
    result = reconstruct(simulate(scene, "dual-iso"), "dual-iso", model=tmp_path / "m")
    assert np.median(np.abs(result / scene - 1)) < 0.03
