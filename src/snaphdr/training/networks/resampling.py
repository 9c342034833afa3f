"""Small filters on (N, C, H, W) planes, with the edges repeated.

They pick rows and columns by index. The engines pad their own pooling and resizing to 16 channels, which makes
those several times slower on the one to three channels that we have.
"""

import torch
from torch import Tensor


def _positions(image: Tensor, axis: int) -> Tensor:
    return torch.arange(image.shape[axis], device=image.device)


def _pick(image: Tensor, axis: int, index: Tensor) -> Tensor:
    return image.index_select(axis, index.clamp(0, image.shape[axis] - 1))


def neighbours(image: Tensor, axis: int, step: int = 1) -> tuple[Tensor, Tensor]:
    """Each sample's neighbour before it and after it."""
    index = _positions(image, axis)
    return _pick(image, axis, index - step), _pick(image, axis, index + step)


def blur(image: Tensor, step: int = 1) -> Tensor:
    """The 3x3 binomial filter, with its taps `step` apart."""
    for axis in (2, 3):
        before, after = neighbours(image, axis, step)
        image = 0.5 * image + 0.25 * (before + after)
    return image


def halved(image: Tensor) -> Tensor:
    """Means of 2x2 blocks."""
    for axis in (2, 3):
        even = _positions(image, axis)[::2]
        image = 0.5 * (_pick(image, axis, even) + _pick(image, axis, even + 1))
    return image


def doubled(image: Tensor) -> Tensor:
    """Bilinear interpolation to twice the size."""
    for axis in (3, 2):
        index = _positions(image, axis)
        near, far = torch.stack([index, index], 1).flatten(), torch.stack([index - 1, index + 1], 1).flatten()
        image = 0.75 * _pick(image, axis, near) + 0.25 * _pick(image, axis, far)
    return image
