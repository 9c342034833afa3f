"""Training losses, on (N, C, H, W) images."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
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

    `estimate` is (N, 12, H / 2, W / 2), as `Network.training_cells` gives it.
    Light above clipping is only nudged down, since nothing in the mosaic says how bright it is.
    """
    truth = F.pixel_unshuffle(truth, 2).clamp(max=1)
    estimate = torch.minimum(estimate, 0.95 + 0.05 * estimate.clamp(max=20))
    inside = F.pad(torch.ones_like(truth[0, 0, 1:-1, 1:-1]), (1, 1, 1, 1))
    toned = _with_gradients(_as_image(signed(mu_law, estimate) - mu_law(truth)), 0.1)
    return 0.25 * ((toned + 2e-8) ** 0.25 + 0.4 * (_mean_square((estimate - truth) * inside) + 2e-8) ** 0.25).mean()


@torch.compiler.disable
def _as_image(cells: Tensor) -> Tensor:
    """Without its outermost cells. Compiled, this reordering would keep all that is fused with it from vectorising."""
    return F.pixel_shuffle(cells, 2)[..., 2:-2, 2:-2].contiguous()
