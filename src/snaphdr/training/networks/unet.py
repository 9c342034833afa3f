"""The network of Suda et al., section 3.4: RAW data adaptation blocks in front of a U-Net."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def _convolutions(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(True), nn.Conv2d(width, width, 3, padding=1), nn.ReLU(True)
    )


class AdaptedUNet(nn.Module):
    """Takes sparse sub-mosaics and their dense interpolations, with `inputs` channels each."""

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], adaptation: bool) -> None:
        super().__init__()
        half = widths[0] // 2
        self.sparse = (
            nn.Sequential(nn.Conv2d(inputs, half, 7, padding=3), nn.ReLU(True)) if adaptation else nn.Identity()
        )
        self.dense = (
            nn.Sequential(nn.Conv2d(inputs, half, 3, padding=1), nn.ReLU(True)) if adaptation else nn.Identity()
        )
        first = 2 * (half if adaptation else inputs)
        self.down = nn.ModuleList(_convolutions(fine, coarse) for fine, coarse in pairwise([first, *widths]))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, 2) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(_convolutions(2 * width, width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], outputs, 1)

    def forward(self, sparse: Tensor, dense: Tensor) -> Tensor:
        planes, skips = torch.cat([self.sparse(sparse), self.dense(dense)], 1), []
        for level, convolutions in enumerate(self.down):
            planes = convolutions(F.max_pool2d(planes, 2) if level else planes)
            skips.append(planes)
        for level in reversed(range(len(self.up))):
            planes = self.up[level](torch.cat([skips[level], self.grow[level](planes)], 1))
        return self.head(planes)
