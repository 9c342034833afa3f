"""One network for any layout: each pixel tells it its colour, its value and how far to trust that value."""

from collections.abc import Sequence
from itertools import pairwise
from operator import gt

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from snaphdr.methods.model_file import Interface
from snaphdr.training.networks.base import Network, reduced, working_dtype
from snaphdr.training.networks.encoding import decode, encode
from snaphdr.training.networks.scales import FourthRoot, Logarithm, Scale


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
        self,
        widths: Sequence[int],
        hidden: Sequence[int],
        down: Sequence[int],
        up: Sequence[int],
        inputs: int,
        outputs: int,
    ) -> None:
        super().__init__()
        if not (2 <= len(widths) <= 4 and len(widths) == len(hidden) == len(down) == len(up) + 1):
            raise ValueError("widths, hidden and down need 2 to 4 numbers each, and up one fewer")

        def stacks(counts: Sequence[int]) -> nn.ModuleList:
            levels = zip(widths, hidden, counts, strict=False)
            return nn.ModuleList(nn.Sequential(*(Block(w, h) for _ in range(count))) for w, h, count in levels)

        self.stem, self.context = nn.Conv2d(inputs, widths[0], 1), nn.Conv2d(22, widths[1], 1)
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
    noise_share: Outside training, the stated variances are multiplied by this. Chosen on validation scenes. It
        does not apply without shot noise, as what is left is mostly rounding, whose size is certain.
    shared_detail: Whether a pixel's measured detail reaches the other two colours directly, so that the network need
        only predict the smoother differences between colours.
    least_contrast: Detail is divided by no less than this, in units of about one part in the brightness.
    strong_colors: Whether the network is told how weak each pixel's colour is beside the strongest one and, with
        `shared_detail`, sets each colour's share.
    fourth_root: Whether brightness is compressed by its fourth root, in place of its logarithm.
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
        strong_colors: bool = False,
        fourth_root: bool = False,
    ) -> None:
        super().__init__()
        outputs = (32 if strong_colors else 20) if shared_detail else 16
        self.body = Body(widths, hidden, down, up, 40 if strong_colors else 32, outputs)
        self.noise_share, self.least_contrast, self.strong_colors = noise_share, least_contrast, strong_colors
        self.scale: Scale = FourthRoot() if fourth_root else Logarithm()
        stride = 2 ** len(widths)
        self.interface = Interface(halo, (stride, stride), 200 + 6 * widths[0], fills_missing=True, denoises=True)

    def forward(self, x: Tensor, maps: Tensor) -> Tensor:
        return F.pixel_shuffle(self.training_cells(x, maps), 2)

    def training_cells(self, x: Tensor, maps: Tensor) -> Tensor:
        return self.cells(F.pixel_unshuffle(x, 2), F.pixel_unshuffle(maps, 2).unflatten(1, (6, 4)))[0]

    def cells(self, x: Tensor, maps: Tensor) -> list[Tensor]:
        if not self.training:
            layout, noise = maps.split([4, 2], 1)
            maps = torch.cat([layout, torch.where(noise[:, :1] > 0, self.noise_share * noise, noise)], 1)
        encoding = encode(x, maps, working_dtype(self.body), self.scale, self.least_contrast, self.strong_colors)
        return [decode(reduced(self.body, encoding.features, encoding.context), encoding, self.scale)]

    def convolutions(self) -> list[nn.Module]:
        return [self.body]

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """The weights may be a smaller network's. Added channels, blocks and levels begin with no effect."""
        own = self.state_dict()
        if any(
            name not in own or any(map(gt, old.shape, own[name].shape, strict=False)) for name, old in weights.items()
        ):
            raise RuntimeError("the network is smaller than the weights")
        for name, weight in own.items():
            old = weights.get(name)
            if "head" in name or (old is None and ("project" in name or "grow" in name)):
                weight.zero_()
            if old is not None:
                weight[: len(old)] = 0  # Old channels read only old ones.
                weight[tuple(map(slice, old.shape))] = old
