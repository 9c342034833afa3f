"""Training patches, cut and augmented on the training device."""

import math
from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from snaphdr.capture import Image
from snaphdr.color import mu_law
from snaphdr.training.drawings import ramps, shapes
from snaphdr.training.materials import glossy, painted, saturated
from snaphdr.training.networks.resampling import blur

_BRIGHTEST = 1000.0  # Scenes are kept as half floats.
_BLOCK = 16
_ZOOMS = (1.0, 1.0, 1.0, 1.0, 0.7, 1.25, 1.5, 2.0)  # Scene pixels to a patch pixel.
_GROUPS = 4
_DRAWINGS = 24
_DRAWN_SHARE = 0.05
_RAMP_SHARE = 0.07
_MATERIAL_SHARES = {saturated: 0.2, painted: 0.2, glossy: 0.12}


class Patches:
    """Every scene in one flat buffer, so that a batch is a gather. Scenes of any size serve: they are mirrored."""

    def __init__(self, scenes: Iterable[Image], augmentation: str, seed: int, device: str) -> None:
        self._augmentation = augmentation
        images = [torch.from_numpy(scene).clamp(0, _BRIGHTEST).half() for scene in scenes]
        shares = [(1 - _DRAWN_SHARE) / len(images)] * len(images)
        if augmentation == "full":
            rng = np.random.default_rng(seed)
            images += [shapes(rng).permute(1, 2, 0).half() for _ in range(_DRAWINGS)]
            shares += [_DRAWN_SHARE / _DRAWINGS] * _DRAWINGS

        places, weights = [], []
        for index, (image, share) in enumerate(zip(images, shares, strict=True)):
            interest = _interest(image)
            weight = interest if augmentation == "full" else torch.ones_like(interest)
            rows, columns = torch.meshgrid(*(_BLOCK * torch.arange(n) for n in interest.shape), indexing="ij")
            places.append(torch.stack([torch.full_like(rows, index), rows, columns], -1).flatten(0, 1))
            weights.append(share * weight.flatten().double() / weight.sum())
        self._places, self._ends = torch.cat(places).to(device), torch.cat(weights).cumsum(0).to(device)
        self._sizes = torch.tensor([image.shape[:2] for image in images], device=device)
        self._starts = self._sizes.prod(1).cumsum(0) - self._sizes.prod(1)
        self._pixels = torch.empty(int(self._sizes.prod(1).sum()), 3, dtype=torch.half, device=device)
        for start in reversed(self._starts.tolist()):  # Freed one by one, so that a large set is never held twice.
            image = images.pop().flatten(0, 1)
            self._pixels[start : start + len(image)] = image

    def __call__(self, count: int, side: int) -> tuple[Tensor, Tensor]:
        """(count, 3, side, side) irradiance, and (count, 1, 1, 1) flags for patches to record without noise."""
        device = self._pixels.device

        def uniform(channels: int = 1) -> Tensor:
            return torch.rand(count, channels, 1, 1, device=device)

        still = torch.zeros(count, 1, 1, 1, dtype=torch.bool, device=device)
        stops = uniform() + uniform() - 1
        if self._augmentation != "full":
            return self._cut(count, side) * (2 ** (3.5 * stops - 0.7) if self._augmentation == "exposure" else 1), still

        groups = []
        for group in torch.arange(count).chunk(_GROUPS):
            zoom = _ZOOMS[int(torch.randint(len(_ZOOMS), ()))]
            rgb = self._cut(len(group), round(side * zoom))
            groups.append(rgb if zoom == 1 else F.interpolate(rgb, side, mode="bilinear", antialias=True))
        rgb = torch.cat(groups)
        soft = rgb[::4]
        soft += uniform()[::4] * (blur(soft) - soft)
        rgb = torch.where(uniform() < 0.2, rgb.flip(1), rgb)
        grey = rgb.mean(1, keepdim=True) + 1e-7
        rgb = grey * (rgb / grey + 1e-4) ** (0.6 + 0.9 * uniform())
        rgb = rgb * 2 ** (2.8 * stops + 0.1 + 1.6 * uniform() * (uniform(3) - 0.5))
        for material, share in _MATERIAL_SHARES.items():
            if (chosen := uniform().flatten() < share).any():
                rgb[chosen] = material(rgb[chosen])
        rgb = torch.where(uniform() < 0.4, rgb.clamp(max=1), rgb)  # As in scenes that were scaled or clipped to 1.
        flat = uniform() < _RAMP_SHARE
        return torch.where(flat, ramps(count, side, device), rgb), flat & (uniform() < 0.75)

    def _cut(self, count: int, side: int) -> Tensor:
        """Patches in any of the eight orientations."""
        device = self._pixels.device
        draw = torch.rand(count, device=device, dtype=torch.float64) * self._ends[-1]
        place = self._places[torch.searchsorted(self._ends, draw)]
        scene, size = place[:, 0], self._sizes[place[:, 0]]
        corner = place[:, 1:] + torch.randint(_BLOCK, (count, 2), device=device) - side // 2
        corner = torch.minimum(corner, size - side).clamp(min=0)
        steps = torch.arange(side, device=device)
        lines = corner[..., None] + torch.where(torch.rand(count, 2, 1, device=device) < 0.5, steps, side - 1 - steps)
        lines = lines % (2 * size[..., None])
        lines = torch.minimum(lines, 2 * size[..., None] - 1 - lines)
        index = (self._starts[scene, None] + lines[:, 0] * size[:, 1:])[..., None] + lines[:, 1, None]
        index = torch.where(torch.rand(count, 1, 1, device=device) < 0.5, index, index.mT)
        pixels = self._pixels.index_select(0, index.flatten()).view(count, side, side, 3)
        return pixels.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)


def _interest(image: Tensor) -> Tensor:
    """How much fine detail surrounds each block of an (H, W, 3) image. Clear sky has little to teach."""
    green = image[None, None, ..., 1].float().clamp(max=1)
    planes = torch.cat([mu_law(green), green], 1)
    roughness = (planes - blur(planes)).square().sum(1, keepdim=True)
    blocks = math.ceil(len(image) / _BLOCK), math.ceil(image.shape[1] / _BLOCK)
    local = F.avg_pool2d(F.adaptive_avg_pool2d(roughness, blocks), 3, 1, 1, count_include_pad=False)
    return (local[0, 0] + 2e-5).sqrt()
