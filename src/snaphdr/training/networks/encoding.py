"""Between a mosaic and the planes that the universal network reads and writes."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from snaphdr.capture import CLIPPED
from snaphdr.methods.layout import SAME_EXPOSURE
from snaphdr.methods.readout import MISSING
from snaphdr.training.networks.resampling import blur, doubled, halved, neighbours
from snaphdr.training.networks.scales import Scale


class Encoding(NamedTuple):
    """Planes are at half resolution, four to a pixel value; see `Network.cells`.

    Attributes:
        features: 32 planes for the network, or 40 with `strong_colors`.
        context: 22 planes for it at a quarter of the resolution.
        base: Each colour's local mean on the network's scale, one plane each.
        contrast: The local size of the detail around `base`, one plane.
        detail: Each pixel relative to the base of its colour.
        valid: 1 where a pixel is neither missing nor clipped in vain.
        color: The strips of red, green and blue.
        knee: The irradiance below which the scale turns linear, as it must be within the noise.
    """

    features: Tensor
    context: Tensor
    base: Sequence[Tensor]
    contrast: Tensor
    detail: Tensor
    valid: Tensor
    color: Sequence[Tensor]
    knee: Tensor


def encode(
    x: Tensor, maps: Tensor, dtype: torch.dtype, scale: Scale, least_contrast: float, strong_colors: bool
) -> Encoding:
    """State each pixel relative to the brightness and contrast around it.

    Dividing by a smooth base is the luminance normalisation of Suda et al., without their
    first network. Dividing by the local contrast too makes errors shrink with the detail, so flat areas stay flat.
    """
    height, width = x.shape[2:]
    *color, gain, shot, read = maps.flatten(3).unsqueeze(3).unbind(1)

    def strips(planes: Tensor) -> Tensor:
        """The view in which the maps broadcast."""
        return planes.reshape(planes.shape[0], planes.shape[1], -1, gain.shape[3])

    def planes(*parts: Tensor) -> Tensor:
        joined = torch.cat(parts, 1)
        return joined.reshape(joined.shape[0], joined.shape[1], height, width)

    def local_sum(values: Tensor) -> Tensor:
        return blur(halved(planes(*((values * own).sum(1, keepdim=True) for own in color))))

    floor = read.sqrt() / gain
    knee = 8 * floor.amin((1, 3), keepdim=True)
    floor, slope, x = floor / knee, shot / (gain * knee), strips(x)
    absent = (x < MISSING / 2).float()
    light = ((x - MISSING * absent) * (1 / (gain * knee))).clamp(min=-200)
    level = (light - 2 * floor).relu()
    variance = (slope * level + floor * floor) / (level * level + 1)  # Of the detail.
    sigma = variance.sqrt()
    z = scale.compress(light + (light * light + 1).sqrt())  # With the logarithm, this is asinh.
    # With 8 bits and no noise, the last code but one is above CLIPPED and still exact.
    clipped = (x >= torch.where((shot == 0) & (read > 1e-6), 0.998, CLIPPED)).float()
    # A clipped pixel of the lowest gain is still the best there is.
    valid = 1 - absent - clipped * (gain >= SAME_EXPOSURE).float()

    weight = 1 + sigma / 0.03
    weight = valid / (weight * weight) + (1e-6 + 1e-11 - 1e-6 * absent)
    coarse = local_sum(weight * z) / (local_sum(weight) + 1e-18)
    base = strips(doubled(coarse)).split(1, 1)
    own_base = _measured(base, color)
    detail = scale.detail(z, own_base)
    shrunk = 2 * detail * valid / (1 + 4 * variance)
    spread = (blur(halved(planes((shrunk * shrunk).mean(1, keepdim=True)))) + least_contrast**2).sqrt()
    contrast = strips(doubled(spread))

    value, trust = 0.7 * shrunk / contrast, valid * contrast / (contrast + 4 * sigma)
    hue, bound = (color[0] - color[2]).to(dtype).expand_as(x), clipped * detail.clamp(min=-1)
    parts = [*(value * own for own in color), value * trust, trust, hue, clipped, bound]
    if strong_colors:
        strongest = base[0].maximum(base[1]).maximum(base[2])
        weakness = 1 - scale.root_ratio(own_base, strongest)
        parts += value * weakness, 2 * weakness
    features = planes(*(part.to(dtype) for part in parts))
    context = _context(scale.logarithm(coarse), spread)
    return Encoding(features, context, base, contrast, detail, valid, color, knee)


def _measured(values: Sequence[Tensor], color: Sequence[Tensor]) -> Tensor:
    """Of three colours' values, the one that each pixel records."""
    return values[0] * color[0] + values[1] * color[1] + values[2] * color[2]


def _context(base: Tensor, contrast: Tensor) -> Tensor:
    """What the encoding took away: the level, slope and curvature of the base, and the contrast and its slope."""
    near = blur(base)
    parts = [base / 5 - 1, 2 * (base - near) / contrast, contrast.log() / 2 + 0.5, contrast]
    for axis in (2, 3):
        before, after = neighbours(torch.cat([base, contrast], 1), axis)
        parts.append((after - before) / contrast)
    # In deep shadow the base is noisy itself. These let the network take that out, and see how near black it is.
    wide = blur(near, 2)
    return torch.cat([*parts, (6 * (base - wide) / contrast).clamp(-2, 2), 3 * (1 - wide).relu()], 1)


def decode(output: Tensor, encoding: Encoding, scale: Scale) -> Tensor:
    """The network's output as irradiance.

    For each pixel it holds a change to each colour's base, how far to keep what the measurement adds to that guess
    and, if there is a fifth value, how much of this detail the other two colours share. Three more values change that
    share for each colour.
    """
    parts = output.reshape(output.shape[0], int(output.shape[1]), -1, encoding.detail.shape[3]).float().split(4, 1)
    guesses = [0.75 * encoding.contrast * change for change in parts[:3]]
    detail = parts[3].sigmoid() * encoding.valid * (encoding.detail - _measured(guesses, encoding.color))
    shares = [parts[4] + change for change in parts[5:]] or parts[4:] * 3
    colors = []
    for index, (guess, own) in enumerate(zip(guesses, encoding.color, strict=True)):
        share = 1 + (1 - own) * shares[index] if shares else own
        power = scale.levels(encoding.base[index], guess + share * detail)
        colors.append((power - 1 / power) * (encoding.knee / 2))
    return torch.cat(colors, 1).reshape(output.shape[0], 12, output.shape[2], output.shape[3])
