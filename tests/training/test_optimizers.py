import pytest
import torch

from snaphdr.training.optimizers.muon import orthogonalise
from snaphdr.training.optimizers.soap import Soap


@pytest.mark.parametrize("shape", [(2, 16, 40), (2, 40, 16)])
def test_muon_steps_are_near_the_polar_factor(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrices) - left @ right, 2).max() < 0.35


def test_soap_solves_a_badly_conditioned_least_squares_problem_that_adam_does_not():
    torch.manual_seed(0)
    mixing = torch.logspace(0, -1.5, 24)[:, None] * torch.linalg.qr(torch.randn(24, 24)).Q
    answer = 0.2 * torch.randn(1, 16, 24)
    ours, plain = torch.zeros_like(answer), torch.zeros_like(answer)
    soap, adam = Soap(ours), torch.optim.Adam([plain])
    for step in range(400):
        inputs, rate = torch.randn(64, 24) @ mixing, 0.03 * (1 - step / 400)
        ours -= rate * soap((ours - answer) @ inputs.T @ inputs, step)
        plain.grad, adam.param_groups[0]["lr"] = (plain - answer) @ inputs.T @ inputs, rate
        adam.step()
    assert (ours - answer).norm() < 0.04 * answer.norm() < 0.5 * (plain - answer).norm()
