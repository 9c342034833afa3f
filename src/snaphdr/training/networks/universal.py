"""One network for any layout: each pixel tells it its colour, its value and how far to trust that value."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from snaphdr.capture import CLIPPED
from snaphdr.methods.layout import SAME_EXPOSURE
from snaphdr.methods.model_file import Interface
from snaphdr.methods.readout import MISSING
from snaphdr.training.networks.base import Network, reduced, working_dtype
from snaphdr.training.networks.resampling import blur, doubled, halved, neighbours


class Encoding(NamedTuple):
    """Planes are at half resolution, four to a pixel value; see `Network.cells`.

    Attributes:
        features: 32 planes for the network.
        context: 22 planes for it at a quarter of the resolution.
        base: Each colour's local mean of `z`, one plane each.
        contrast: The local size of the detail around `base`, one plane.
        z: The pixels' irradiance on a scale that is linear in the noise and logarithmic above it.
        valid: 1 where a pixel is neither missing nor clipped in vain.
        color: The strips of red, green and blue.
        knee: The irradiance at which `z` turns logarithmic.
    """

    features: Tensor
    context: Tensor
    base: Sequence[Tensor]
    contrast: Tensor
    z: Tensor
    valid: Tensor
    color: Sequence[Tensor]
    knee: Tensor


def encode(x: Tensor, maps: Tensor, dtype: torch.dtype, least_contrast: float) -> Encoding:
    """State each pixel relative to the brightness and contrast around it.

    Subtracting a smooth base in a logarithmic domain is the luminance normalisation of Suda et al., without their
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
    variance = (slope * level + floor * floor) / (level * level + 1)  # Of z.
    sigma = variance.sqrt()
    z = (light + (light * light + 1).sqrt()).log()  # asinh, in operations that the engines have fast.
    clipped = (x >= CLIPPED).float()
    # A clipped pixel of the lowest gain is still the best there is.
    valid = 1 - absent - clipped * (gain >= SAME_EXPOSURE).float()

    weight = 1 + sigma / 0.03
    weight = valid / (weight * weight) + (1e-6 + 1e-11 - 1e-6 * absent)
    coarse = local_sum(weight * z) / (local_sum(weight) + 1e-18)
    base = strips(doubled(coarse)).split(1, 1)
    detail = z - _measured(base, color)
    shrunk = 2 * detail * valid / (1 + 4 * variance)
    spread = (blur(halved(planes((shrunk * shrunk).mean(1, keepdim=True)))) + least_contrast**2).sqrt()
    contrast = strips(doubled(spread))

    value, trust = 0.7 * shrunk / contrast, valid * contrast / (contrast + 4 * sigma)
    hue, bound = (color[0] - color[2]).to(dtype).expand_as(x), clipped * detail.clamp(min=-1)
    parts = *(value * own for own in color), value * trust, trust, hue, clipped, bound
    features = planes(*(part.to(dtype) for part in parts))
    context = _context(coarse, spread)
    return Encoding(features, context, base, contrast, z, valid, color, knee)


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


def decode(output: Tensor, encoding: Encoding) -> Tensor:
    """The network's output as irradiance.

    For each pixel it holds a change to each colour's base, how far to keep what the measurement adds to that guess
    and, if there is a fifth value, how much of this detail the other two colours share.
    """
    parts = output.reshape(output.shape[0], int(output.shape[1]), -1, encoding.z.shape[3]).float().split(4, 1)
    guesses = [base + 0.75 * encoding.contrast * change for base, change in zip(encoding.base, parts, strict=False)]
    detail = parts[3].sigmoid() * encoding.valid * (encoding.z - _measured(guesses, encoding.color))
    colors = []
    for guess, own in zip(guesses, encoding.color, strict=True):
        share = 1 + (1 - own) * parts[4] if len(parts) > 4 else own
        power = (guess + share * detail).clamp(-4, 24).exp()
        colors.append((power - 1 / power) * (encoding.knee / 2))
    return torch.cat(colors, 1).reshape(output.shape[0], 12, output.shape[2], output.shape[3])


class Block(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.expand, self.project = nn.Conv2d(width, hidden, 3, padding=1), nn.Conv2d(hidden, width, 1)
        self.project.weight.data *= 0.3

    def forward(self, planes: Tensor) -> Tensor:
        return planes + self.project(self.expand(planes).relu_())


class Body(nn.Module):
    """A U-Net that starts at half resolution."""

    def __init__(
        self, widths: Sequence[int], hidden: Sequence[int], down: Sequence[int], up: Sequence[int], outputs: int
    ) -> None:
        super().__init__()
        if not (2 <= len(widths) <= 4 and len(widths) == len(hidden) == len(down) == len(up) + 1):
            raise ValueError("widths, hidden and down need 2 to 4 numbers each, and up one fewer")

        def stacks(counts: Sequence[int]) -> nn.ModuleList:
            levels = zip(widths, hidden, counts, strict=False)
            return nn.ModuleList(nn.Sequential(*(Block(w, h) for _ in range(count))) for w, h, count in levels)

        self.stem, self.context = nn.Conv2d(32, widths[0], 1), nn.Conv2d(22, widths[1], 1)
        self.down, self.up = stacks(down), stacks(up)
        self.shrink = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(widths))
        self.grow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.head = nn.Conv2d(widths[0], outputs, 3, padding=1)
        self.head.weight.data *= 0.1

    def forward(self, features: Tensor, context: Tensor) -> Tensor:
        planes, skips = self.down[0](self.stem(features)), []
        for level, shrink in enumerate(self.shrink, 1):
            skips.append(planes)
            planes = self.down[level](shrink(planes) + self.context(context) if level == 1 else shrink(planes))
        for level in reversed(range(len(skips))):
            planes = self.up[level](skips[level] + F.interpolate(self.grow[level](planes), scale_factor=2))
        return self.head(planes)


class Universal(Network):
    """Args:
    widths: Channels at 1/2, 1/4, 1/8... of the resolution.
    hidden: Channels inside each level's blocks.
    down: Blocks of each level on the way down.
    up: Blocks on the way up, for all levels but the last.
    halo: How far windows overlap, in pixels.
    noise_share: Outside training, the stated variances are multiplied by this. Chosen on validation scenes.
    shared_detail: Whether a pixel's measured detail reaches the other two colours directly, so that the network need
        only predict the smoother differences between colours.
    least_contrast: Detail is divided by no less than this, in units of about one part in the brightness.
    """

    outer_layers = ("stem", "context", "head")

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 96),
        hidden: Sequence[int] = (48, 96, 128),
        down: Sequence[int] = (1, 1, 1),
        up: Sequence[int] = (2, 1),
        halo: int = 32,
        noise_share: float = 1.0,
        shared_detail: bool = False,
        least_contrast: float = 0.05,
    ) -> None:
        super().__init__()
        self.body = Body(widths, hidden, down, up, 20 if shared_detail else 16)
        self.noise_share, self.least_contrast = noise_share, least_contrast
        stride = 2 ** len(widths)
        self.interface = Interface(halo, (stride, stride), 200 + 6 * widths[0], fills_missing=True, denoises=True)

    def forward(self, x: Tensor, maps: Tensor) -> Tensor:
        return F.pixel_shuffle(self.training_cells(x, maps), 2)

    def training_cells(self, x: Tensor, maps: Tensor) -> Tensor:
        return self.cells(F.pixel_unshuffle(x, 2), F.pixel_unshuffle(maps, 2).unflatten(1, (6, 4)))[0]

    def cells(self, x: Tensor, maps: Tensor) -> list[Tensor]:
        if not self.training:
            maps = maps * maps.new_tensor([1, 1, 1, 1, self.noise_share, self.noise_share]).view(6, 1, 1, 1)
        encoding = encode(x, maps, working_dtype(self.body), self.least_contrast)
        return [decode(reduced(self.body, encoding.features, encoding.context), encoding)]

    def convolutions(self) -> list[nn.Module]:
        return [self.body]
