"""Where training runs, and in what arithmetic."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor

from snaphdr.errors import InputError
from snaphdr.parallel import thread_count

_CPU_BFLOAT16 = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


def fast_dtype(device: str) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is many times slower than float32."""
    native = _CPU_BFLOAT16 if device == "cpu" else torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


@dataclass(frozen=True)
class Team:
    """This process's place among those that torchrun started. Alone, it is rank 0 of 1."""

    device: str
    rank: int = 0
    size: int = 1

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace tensors by their means over all processes."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.size
            dist.all_reduce(flat)
            for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(mean.view(tensor.shape))


@contextmanager
def join_team(device: str | None) -> Iterator[Team]:
    """`device` None takes a GPU where there is one."""
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda":
        if not torch.cuda.is_available():
            raise InputError("device cuda: torch finds no GPU. Install its CUDA build, or use --device cpu.")
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
        torch.backends.cudnn.benchmark = True
    threads, size = torch.get_num_threads(), int(os.environ.get("WORLD_SIZE", 1))
    torch.set_num_threads(min(threads, thread_count()))
    if size > 1:
        dist.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        with torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []):
            yield Team(device, dist.get_rank() if size > 1 else 0, size)
    finally:
        torch.set_num_threads(threads)
        if size > 1:
            dist.destroy_process_group()
