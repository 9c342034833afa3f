import pytest
import torch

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
