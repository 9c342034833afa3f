"""Strong colours for training patches.

Panoramas are mostly grey, and their detail is nearly the same multiple of each colour. On fruit, paint and petals it is
not: gloss adds white, which is a large change to a weak colour and a small one to a strong colour. A network that has
not seen this copies the weak colour's detail to the strong one, as bright specks.
"""

import math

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


def bright(rgb: Tensor) -> Tensor:
    """Exposed to fill the range, as photographs are and panoramas are not. Half get a shoulder, as on film."""
    rgb = rgb * 2 ** (-0.8 - 3 * _uniform(rgb)) / (rgb.mean((1, 2, 3), keepdim=True) + 1e-5)
    return torch.where(_uniform(rgb) < 0.5, rgb, rgb * (1 + (rgb / (0.6 + 0.6 * _uniform(rgb))) ** 2).rsqrt())


def _bands(rgb: Tensor, least_period: float) -> Tensor:
    """How much of each pixel is covered by bent, parallel bands, from hairlines to areas wider than a patch."""
    steps = torch.arange(rgb.shape[3], device=rgb.device) - rgb.shape[3] / 2
    upright = math.pi / 2 * _uniform(rgb).round() + 0.2 * (_uniform(rgb) - 0.5)
    angle = torch.where(_uniform(rgb) < 0.3, upright, math.pi * _uniform(rgb))
    across = angle.cos() * steps + angle.sin() * steps[:, None]
    along = angle.cos() * steps[:, None] - angle.sin() * steps
    place = across + 0.012 * _uniform(rgb) ** 3 * along**2 + 0.004 * _uniform(rgb) * across * along
    period = least_period * (100 / least_period) ** _uniform(rgb)
    distance = ((place / period + _uniform(rgb)) % 1 - 0.5).abs() * period
    reach, softness = 0.25 + 0.35 * period * _uniform(rgb) ** 2, 0.5 + 1.2 * _uniform(rgb) ** 2
    return (((reach - distance) / softness).erf() + ((reach + distance) / softness).erf()) / 2


def layered(rgb: Tensor) -> Tensor:
    """Pieces of other patches laid on top, which gives edges, corners, lines and gratings at every angle."""
    level = rgb.mean((1, 2, 3), keepdim=True) + 1e-9
    others = rgb / level
    for shift in (1, 2):
        other = others.roll(shift, 0)
        other = other.lerp(other.mean((2, 3), keepdim=True), _uniform(rgb).sqrt())
        other = other * level * 2 ** (5 * _uniform(rgb) - 2 - 4 * _uniform(rgb) ** 2 * _uniform(rgb, 3))
        rgb = rgb.lerp(other, _bands(rgb, 4) * (1 - _bands(rgb, 30)))
    return rgb
