"""Muon (Jordan et al., 2024). torch's own takes only two-dimensional weights, and one at a time."""

import torch
from torch import Tensor

from snaphdr.training.devices import fast_dtype


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of (n, rows, columns) near 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445
        )
    return matrices


class Muon:
    """From the gradients of a stack of matrices like `weights`, (n, rows, columns), to their updates."""

    def __init__(self, weights: Tensor) -> None:
        self.state = [torch.zeros_like(weights)]

    def __call__(self, gradients: Tensor, step: int) -> Tensor:
        ahead = gradients.lerp(self.state[0].lerp_(gradients, 0.05), 0.95)
        return orthogonalise(ahead.to(fast_dtype(ahead.device.type)))
