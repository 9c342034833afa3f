"""Training losses, on (N, C, H, W) images."""

from collections.abc import Callable

import torch
from torch import Tensor

from snaphdr.color import mu_law


def signed(curve: Callable[[Tensor], Tensor], image: Tensor) -> Tensor:
    """A tone curve mirrored below zero, so that negative estimates still get a gradient."""
    return image.sign() * curve(image.abs())


def _mean_square(error: Tensor) -> Tensor:
    return error.square().mean((1, 2, 3))


def _with_gradients(error: Tensor, weight: float) -> Tensor:
    return _mean_square(error) + weight * (_mean_square(error.diff(dim=2)) + _mean_square(error.diff(dim=3)))


def gradient_loss(error: Tensor, weight: float) -> Tensor:
    """Equations 1 and 7 of Suda et al.: the mean square of an error, and of its differences between neighbours."""
    return _with_gradients(error, weight).mean()


def tone_loss(estimate: Tensor, truth: Tensor) -> Tensor:
    """Tone-mapped and linear errors. Each patch gives the fourth root of its mean square, so smooth ones count too.

    Light above clipping is only nudged down, since nothing in the mosaic says how bright it is.
    """
    estimate, truth = estimate[..., 2:-2, 2:-2], truth[..., 2:-2, 2:-2].clamp(max=1)
    estimate = torch.minimum(estimate, 0.95 + 0.05 * estimate.clamp(max=20))
    toned = _with_gradients(signed(mu_law, estimate) - mu_law(truth), 0.25)
    return 0.25 * ((toned + 4e-8) ** 0.25 + 0.6 * (_mean_square(estimate - truth) + 2e-8) ** 0.25).mean()
