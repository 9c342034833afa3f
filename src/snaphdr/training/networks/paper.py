"""Suda et al., "Deep Snapshot HDR Imaging Using Multi-Exposure Color Filter Array" (ACCV 2020), section 3."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from snaphdr.capture import CLIPPED
from snaphdr.color import mu_law
from snaphdr.methods.exposures import UNDER_EXPOSED, correct_pixels, interpolate, merge
from snaphdr.methods.layout import Layout
from snaphdr.methods.model_file import Interface
from snaphdr.methods.readout import Response
from snaphdr.sensor import Sensor
from snaphdr.training.losses import gradient_loss, signed
from snaphdr.training.networks.base import Batch, Network, Stage, reduced
from snaphdr.training.networks.unet import AdaptedUNet

LOSS_DOMAINS = ("normalized", "linear", "tone-mapped")

_CAP = 16  # On values divided by the luminance, which is far too low at a few pixels.


class Steps(NamedTuple):
    ldr: Sequence[Tensor]
    tentative: Tensor
    luminance: Tensor
    corrected: Tensor
    image: Tensor


class Paper(Network):
    """Args:
    sensor: In its standard pose.
    widths: Channels of the U-Nets' levels.
    normalization: Whether LN-Net's input, output and loss are relative to the tentative luminance.
    correction: Whether over- and under-exposed pixels are corrected.
    adaptation: Whether the RAW data adaptation blocks are used.
    loss_domain: Where LN-Net's loss is taken: "normalized", "linear" or "tone-mapped".
    ldr_gradient: The weight of the gradient term in equation 1.
    ln_gradient: That in equation 7.
    over: The over-exposure threshold, as a share of each exposure's range.
    under: The under-exposure threshold.
    """

    outer_layers = ("sparse", "dense", "head")

    def __init__(
        self,
        sensor: Sensor,
        widths: Sequence[int] = (32, 64, 128, 256, 512),
        normalization: bool = True,
        correction: bool = True,
        adaptation: bool = True,
        loss_domain: str = "normalized",
        ldr_gradient: float = 1.0,
        ln_gradient: float = 1.0,
        over: float = CLIPPED,
        under: float = UNDER_EXPOSED,
    ) -> None:
        super().__init__()
        if loss_domain not in LOSS_DOMAINS:
            raise ValueError(f"loss_domain must be one of {', '.join(LOSS_DOMAINS)}")
        if not (0 <= under < over <= 1 and min(ldr_gradient, ln_gradient) >= 0 and 1 <= len(widths) <= 5):
            raise ValueError("it needs 0 <= under < over <= 1, gradient weights from 0 up, and 1 to 5 widths")
        self.layout, self.response = Layout.of(sensor), Response.of(sensor)
        self.normalization, self.correction, self.loss_domain = normalization, correction, loss_domain
        self.ldr_gradient, self.ln_gradient, self.over, self.under = ldr_gradient, ln_gradient, over, under
        self.codes = float(self.response.span.max()) if sensor.white.min() > 1 else 2.0**16

        sites, exposures = self.layout.levels.size, len(self.layout.gains)
        self.ldr_net = AdaptedUNet(sites, 3 * exposures, widths, adaptation)
        self.ln_net = AdaptedUNet(2 * sites, 3, widths, adaptation)
        self.interface = Interface(
            halo=64,
            multiple=(math.lcm(16, self.layout.period[0]), math.lcm(16, self.layout.period[1])),
            window_bytes=50 * sites + 30 * widths[0],
            outputs=("image", "tentative", "luminance", "corrected", *(f"ldr{k}" for k in range(exposures))),
        )

    def forward(self, x: Tensor, maps: Tensor) -> Tensor:
        return self._steps(x, maps).image

    def images(self, x: Tensor, maps: Tensor) -> list[Tensor]:
        steps = self._steps(x, maps)
        greys = (plane.expand(-1, 3, -1, -1) for plane in (steps.luminance, steps.corrected))
        return [steps.image, steps.tentative, *greys, *steps.ldr]

    def stages(self) -> list[Stage]:
        return [Stage("LDR-I-Net", self.ldr_net, self._ldr_loss), Stage("LN-Net", self.ln_net, self._ln_loss)]

    def convolutions(self) -> list[nn.Module]:
        return [self.ldr_net, self.ln_net]

    def _site_masks(self, x: Tensor) -> Tensor:
        """(1, sites, H, W), with a 1 where a pixel has that place in the period."""
        rows, columns = (torch.arange(x.shape[2 + i], device=x.device) % n for i, n in enumerate(self.layout.period))
        site = rows[:, None] * self.layout.period[1] + columns
        return (
            site == torch.arange(self.layout.levels.size, device=x.device).view(1, self.layout.levels.size, 1, 1)
        ).float()

    def _tent(self, image: Tensor) -> Tensor:
        count, (rows, columns) = int(image.shape[1]), self.layout.period
        kernel = np.outer(*(np.bartlett(2 * size + 1)[1:-1] for size in (rows, columns)))
        weight = torch.tensor(np.tile(kernel, (count, 1, 1, 1)), dtype=image.dtype, device=image.device)
        return F.conv2d(image, weight, padding=(rows - 1, columns - 1), groups=count)

    def _sub_mosaics(self, x: Tensor, sites: Tensor) -> tuple[Tensor, Tensor]:
        return x * sites, interpolate(x, sites, self._tent)

    def _steps(self, x: Tensor, maps: Tensor) -> Steps:
        sites, color, gain = self._site_masks(x), maps[:, :3], maps[:, 3:4]
        sparse, dense = self._sub_mosaics(x, sites)
        with torch.no_grad():
            ldr = reduced(self.ldr_net, sparse, dense).float().split(3, 1)
        tentative = merge(ldr, self.layout.gains)  # Equation 3.
        luminance = tentative.amax(1, keepdim=True).clamp(min=1 / (self.codes * self.layout.gains[-1]))  # Equation 2.

        if self.correction:
            level = (sites * x.new_tensor(np.float32(self.layout.levels)).view(1, -1, 1, 1)).sum(1, keepdim=True)
            corrected = correct_pixels(x, gain, color, level, self.layout, self._tent, over=self.over, under=self.under)
        else:
            corrected = x / gain
        unit = luminance if self.normalization else torch.ones_like(luminance)
        relative = [(part / unit).clamp(-_CAP, _CAP) for part in self._sub_mosaics(corrected, sites)]
        inputs = torch.cat([sparse, relative[0]], 1), torch.cat([dense, relative[1]], 1)  # Equation 6.
        return Steps(ldr, tentative, luminance, corrected, unit * reduced(self.ln_net, *inputs).float())  # Equation 9.

    def _ldr_loss(self, batch: Batch) -> Tensor:
        """Equation 1. The true LDR images are clipped and quantised, as in section 4.1."""
        truth = torch.cat([(batch.truth * gain).clamp(max=1) for gain in self.layout.gains], 1)
        estimate = reduced(self.ldr_net, *self._sub_mosaics(batch.x, self._site_masks(batch.x))).float()
        return gradient_loss(estimate - (truth * self.codes).round() / self.codes, self.ldr_gradient)

    def _ln_loss(self, batch: Batch) -> Tensor:
        """Equation 7, or one of its rivals in Table 2."""
        steps, truth = self._steps(batch.x, batch.maps), batch.truth.clamp(max=1)
        if self.loss_domain == "tone-mapped":
            error = signed(mu_law, steps.image) - mu_law(truth)
        elif self.loss_domain == "normalized" and self.normalization:
            error = steps.image / steps.luminance - (truth / steps.luminance).clamp(max=_CAP)
        else:
            error = steps.image - truth
        return gradient_loss(error, self.ln_gradient)
