"""Strong colours for training patches.

Panoramas are mostly grey, and their detail is nearly the same multiple of each colour. On fruit, paint and petals it is
not: gloss adds white, which is a large change to a weak colour and a small one to a strong colour. A network that has
not seen this copies the weak colour's detail to the strong one, as bright specks.
"""

import torch
from torch import Tensor

from snaphdr.training.networks.resampling import blur

_DEEPEST_STOPS = 5.5
_MAKE_UP = 1.5  # For the light that paint takes away.


def _uniform(rgb: Tensor, channels: int = 1) -> Tensor:
    return torch.rand(len(rgb), channels, 1, 1, device=rgb.device)


def _paint(rgb: Tensor) -> Tensor:
    """Reflectances: one colour for each patch, or two that meet along the outlines of another patch."""

    def color() -> Tensor:
        hue = _uniform(rgb, 3)
        hue = hue - hue.amin(1, keepdim=True)
        return 2 ** (-_DEEPEST_STOPS * _uniform(rgb).sqrt() * hue / (hue.amax(1, keepdim=True) + 1e-6))

    other = (rgb.mean(1, keepdim=True).roll(1, 0) + 1e-7).log()
    spread, mean = torch.std_mean(other, (2, 3), keepdim=True)
    return torch.lerp(color(), color(), (4 * (other - mean) / (spread + 0.01)).sigmoid() * (_uniform(rgb) < 0.6))


def _surround(rgb: Tensor) -> Tensor:
    return blur(blur(rgb.mean(1, keepdim=True) + 1e-7), 2)


def glossy(rgb: Tensor) -> Tensor:
    """The dichromatic model (Shafer, 1985): a painted body, and white reflections where the patch is brightest."""
    grey, surround = rgb.mean(1, keepdim=True) + 1e-7, _surround(rgb)
    body = rgb * (1 + _uniform(rgb) * (surround / grey - 1)).clamp(max=4) * _paint(rgb)
    return _MAKE_UP * (body + _uniform(rgb) * (grey - surround * (0.4 + 0.8 * _uniform(rgb))).relu())


def painted(rgb: Tensor) -> Tensor:
    """Paint that dims the detail less than the level, on a scale from linear to nearly logarithmic."""
    power = 1 - 0.75 * _uniform(rgb)
    level, paint = rgb**power, _paint(rgb) ** power
    kept = 0.7 * _uniform(rgb) * (1 - paint) * (level - _surround(rgb) ** power)
    return _MAKE_UP * torch.maximum(level * paint + kept, 0.4 * level * paint) ** (1 / power)


def saturated(rgb: Tensor) -> Tensor:
    """A tint, moved away from grey as by a colour matrix."""
    rgb = rgb * 2 ** (1.5 * (_uniform(rgb, 3) - 0.5))
    grey = rgb.mean(1, keepdim=True)
    return torch.maximum(grey + (1 + 1.2 * _uniform(rgb)) * (rgb - grey), 0.02 * grey)
