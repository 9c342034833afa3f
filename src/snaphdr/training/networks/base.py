"""What the trainer and the exporter ask of a network."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from snaphdr.methods.model_file import Interface
from snaphdr.training.devices import fast_dtype
from snaphdr.training.losses import tone_loss


class Batch(NamedTuple):
    """Attributes:
    x: (N, 1, H, W) from 0 at black to 1 at clipping.
    maps: (N, 6, H, W), as `Response.maps`; N may be 1 for all.
    truth: (N, 3, H, W) irradiance, not clipped.
    """

    x: Tensor
    maps: Tensor
    truth: Tensor


class Stage(NamedTuple):
    """A part of a network that is trained on its own, after the stages before it."""

    name: str
    module: nn.Module
    loss: Callable[[Batch], Tensor]


class Network(nn.Module):
    """Subclasses give `forward(x, maps)`, which returns (N, 3, H, W) irradiance."""

    interface = Interface()
    outer_layers: tuple[str, ...] = ()
    """Parts of the names of the first and last layers, which Muon leaves to Adam."""

    def stages(self) -> list[Stage]:
        return [Stage("network", self, lambda batch: tone_loss(self.training_cells(batch.x, batch.maps), batch.truth))]

    def training_cells(self, x: Tensor, maps: Tensor) -> Tensor:
        """`forward` with its result as (N, 12, H / 2, W / 2), which the loss takes."""
        return F.pixel_unshuffle(self(x, maps), 2)

    def images(self, x: Tensor, maps: Tensor) -> list[Tensor]:
        """One (N, 3, H, W) image for each of `interface.outputs`."""
        return [self(x, maps)]

    def cells(self, x: Tensor, maps: Tensor) -> list[Tensor]:
        """`images` as the runtime calls it, with one plane for each place in a 2x2 cell.

        `x` is (N, 4, h, w), `maps` is a strip (N, 6, 4, p, w) that repeats downwards, and each image is (N, 12, h, w).
        """
        maps = maps.flatten(1, 2).repeat(1, 1, x.shape[2] // maps.shape[3], 1)
        return [F.pixel_unshuffle(image, 2) for image in self.images(F.pixel_shuffle(x, 2), F.pixel_shuffle(maps, 2))]

    def convolutions(self) -> list[nn.Module]:
        """The parts that may run in bfloat16. They are called through `reduced`."""
        return []

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """Take another run's weights, or raise RuntimeError if they do not fit."""
        self.load_state_dict(weights)


class Plain(Network):
    """A user's module, called as `module(x, color, gain, shot, read)`."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self.interface = Interface(halo=getattr(module, "halo", Interface.halo))

    def forward(self, x: Tensor, maps: Tensor) -> Tensor:
        return self.module(x, *maps.expand(x.shape[0], -1, -1, -1).split([3, 1, 1, 1], 1))


def working_dtype(module: nn.Module) -> torch.dtype:
    """What a stack of convolutions computes in: the fastest type, or for export the one that it was converted to."""
    weight = next(module.parameters())
    return weight.dtype if torch.onnx.is_in_onnx_export() else fast_dtype(weight.device.type)


@torch.compiler.disable
def reduced(module: nn.Module, *inputs: Tensor) -> Tensor:
    """Call a stack of convolutions in its working type, which is also that of the result.

    They gain nothing from `torch.compile`, which in torch 2.13 also loses the gradient of upsampling in bfloat16.
    """
    dtype = working_dtype(module)
    if torch.onnx.is_in_onnx_export():
        return module(*(tensor.to(dtype) for tensor in inputs))
    with torch.autocast(inputs[0].device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        return module(*(tensor.to(dtype, memory_format=torch.channels_last) for tensor in inputs)).contiguous()
