"""Synthetic training pictures, for what photographs of panoramas lack."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw
from torch import Tensor


def shapes(rng: np.random.Generator, side: int = 1024, count: int = 900) -> Tensor:
    """(3, side / 4, side / 4): discs and thin lines of any brightness, many of them nearly level or upright."""
    canvas = Image.new("I", (side, side))
    pen = ImageDraw.Draw(canvas)
    for i in range(count):
        (x, y), reach = rng.uniform(0, side, 2), 8 + 300 * rng.random() ** 3 * (1 - i / count)
        if rng.random() < 0.5:
            pen.ellipse((x - reach, y - reach, x + reach, y + reach), i)
        else:
            angle = rng.uniform(0, np.pi) if rng.random() < 0.5 else rng.integers(2) * np.pi / 2 + rng.normal(0, 0.06)
            pen.line((x, y, x + 4 * reach * np.cos(angle), y + 4 * reach * np.sin(angle)), i, int(rng.integers(3, 30)))
    stops = rng.normal(rng.uniform(-6, -2), rng.uniform(0.5, 2), (count, 1)) + rng.normal(
        0, rng.uniform(0.1, 0.6), (count, 3)
    )
    picture = torch.from_numpy((2**stops).astype(np.float32)[np.asarray(canvas)]).permute(2, 0, 1)
    return F.interpolate(picture[None], scale_factor=0.25, mode="bilinear", antialias=True)[0]


def ramps(count: int, side: int, device: torch.device) -> Tensor:
    """(count, 3, side, side): flat fields and slow ramps of any colour, from deep shadow to clipping."""

    def uniform(channels: int) -> Tensor:
        return torch.rand(count, channels, 1, 1, device=device)

    steps = torch.linspace(-1, 1, side, device=device)
    # Over half are quite flat: there rounding to codes does not average out, and the short exposures mislead most.
    slope = (uniform(1) - 0.55).relu() ** 2 * 3.5
    down, across = (slope * (2 * uniform(1) - 1 + 0.3 * (uniform(3) - 0.5)) for _ in range(2))
    tint = 5 * uniform(1) * uniform(3)
    return 2 ** (down * steps[:, None] + across * steps - 11 * uniform(1) - tint + tint.amin(1, keepdim=True))
