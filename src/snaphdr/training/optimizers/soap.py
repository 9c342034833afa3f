"""SOAP (Vyas et al., 2024): Adam along the principal axes of a weight matrix's gradients."""

import torch
from torch import Tensor

from snaphdr.training.devices import fast_dtype

_MOMENTUM = 0.95
_MEMORY = 0.99
_STEPS_BETWEEN_TURNS = 20


class Soap:
    """From the gradients of a stack of matrices like `weights`, (n, rows, columns), to updates of Muon's size."""

    def __init__(self, weights: Tensor) -> None:
        count, *sizes = weights.shape
        self._mean, self._square = torch.zeros_like(weights), torch.zeros_like(weights)
        self._covariances = [weights.new_zeros(count, size, size) for size in sizes]
        self._axes = [torch.eye(size, device=weights.device).repeat(count, 1, 1) for size in sizes]
        self.state = [self._mean, self._square, *self._covariances, *self._axes]

    def __call__(self, gradients: Tensor, step: int) -> Tensor:
        dtype = fast_dtype(gradients.device.type)
        left, right = (axes.to(dtype) for axes in self._axes)
        both = torch.cat([gradients, self._mean.lerp_(gradients, 1 - _MOMENTUM)], 1).to(dtype) @ right
        turned, mean = ((left.mT @ part).float() for part in both.chunk(2, 1))
        self._square.lerp_(turned.square(), 1 - _MEMORY)
        size = (self._square / (1 - _MEMORY ** (step + 1))).sqrt_() * (1 - _MOMENTUM ** (step + 1))
        updates = left @ (mean / (size + 1e-12)).to(dtype) @ right.mT

        for covariance, vectors in zip(self._covariances, (gradients, gradients.mT), strict=True):
            covariance.baddbmm_(vectors, vectors.mT, beta=_MEMORY)
        if step < 10 or (step + 1) % _STEPS_BETWEEN_TURNS == 0:
            self._turn_axes()
        return updates * (5 / max(gradients.shape[1:]) ** 0.5)

    def _turn_axes(self) -> None:
        """One power iteration, with the strongest axis first."""
        for side, (covariance, axes) in enumerate(zip(self._covariances, self._axes, strict=True)):
            trace = covariance.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]
            images = covariance @ axes / (trace + 1e-30) + 1e-8 * axes
            order = (images * axes).sum(1, keepdim=True).argsort(descending=True)
            self._square.copy_(self._square.take_along_dim(order if side else order.mT, 1 + side))
            axes.copy_(torch.linalg.qr(images.take_along_dim(order, 2)).Q)
