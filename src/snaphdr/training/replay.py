"""CUDA graphs. A step of a small network is hundreds of short kernels, which Python launches slower than they run."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_WARM_UPS = 3


def replayed(backward: Callable[[], Tensor], parameters: Sequence[Tensor]) -> Callable[[], Tensor]:
    """Record the kernels of `backward`, which fills the gradients of `parameters` and returns the loss.

    It must use fixed shapes and no value from the host. Its random numbers still follow `torch.manual_seed`.
    """
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UPS):
            backward()
            for parameter in parameters:
                parameter.grad = None
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        loss = backward()
    gradients = [parameter.grad for parameter in parameters]

    def replay() -> Tensor:
        graph.replay()
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient
        return loss

    return replay
