"""Between torch networks and model files."""

import copy
import io
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from snaphdr.errors import InputError
from snaphdr.methods.model_file import Arrays, Model
from snaphdr.training.networks.base import Network
from snaphdr.training.recipe import Recipe

_OPSET = 18


class _Graph(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor, maps: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network.cells(x, maps))


def to_arrays(tensors: dict[str, Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def to_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def export(network: Network, recipe: Recipe, record: dict[str, Any]) -> Model:
    """The network's weights, and its encoding, convolutions and decoding as one graph for each arithmetic."""
    network = copy.deepcopy(network).cpu().eval().to(memory_format=torch.contiguous_format)
    weights, graphs = to_arrays(network.state_dict()), {"float32": _trace(network)}
    if network.convolutions():
        for module in network.convolutions():
            module.bfloat16()
        graphs["bfloat16"] = _trace(network)
    return Model(network.interface, recipe.to_dict(), record, weights, graphs)


def _trace(network: Network) -> bytes:
    height, width = network.interface.multiple
    inputs = torch.full((1, 4, 2 * height, 3 * width), 0.5), torch.ones(1, 6, 4, 2, 3 * width)
    axes = {"x": {2: "height", 3: "width"}, "maps": {3: "strip", 4: "width"}}
    axes |= dict.fromkeys(network.interface.outputs, axes["x"])
    file = io.BytesIO()
    # The tracing exporter takes a fraction of a second where the newer one takes many, and warns that it is old.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        try:
            torch.onnx.export(
                _Graph(network).eval(),
                inputs,
                file,  # type: ignore[arg-type]
                input_names=["x", "maps"],
                output_names=list(network.interface.outputs),
                dynamic_axes=axes,
                opset_version=_OPSET,
                dynamo=False,
            )
        except RuntimeError as error:
            raise InputError(f"the network cannot be exported to ONNX: {str(error).splitlines()[0]}") from None
    return file.getvalue()
