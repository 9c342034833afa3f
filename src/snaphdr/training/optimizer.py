"""Muon for the inner convolutions, Adam for the rest, and the learning rate's schedule."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from snaphdr.training.devices import fast_dtype
from snaphdr.training.recipe import Recipe

_WARM_UP_STEPS = 200
_HELD_SHARE = 0.3
_WEIGHT_DECAY = 0.02
_LARGEST_GRADIENT = 0.2


def rate_at(recipe: Recipe, step: int) -> float:
    if recipe.schedule == "constant":
        return recipe.rate
    warm_up = (step + 1) / min(_WARM_UP_STEPS, 1 + recipe.steps // 10)
    return recipe.rate * min(warm_up, 1, (1 - step / recipe.steps) / (1 - _HELD_SHARE))


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of (n, rows, columns) near 1, by the Newton-Schulz steps of Jordan et al. (2024)."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445
        )
    return matrices


class Optimizer:
    """torch's own Muon takes only two-dimensional weights, and one at a time."""

    def __init__(self, module: nn.Module, recipe: Recipe, outer_layers: Sequence[str]) -> None:
        self._recipe, self._muon = recipe, recipe.optimizer == "muon"
        self.parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        alike: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others: list[Tensor] = []
        for name, parameter in module.named_parameters():
            inner = parameter.dim() == 4 and min(parameter.shape[:2]) >= 16
            if self._muon and inner and parameter.requires_grad and not any(part in name for part in outer_layers):
                alike[parameter.shape].append(parameter)
            else:
                others.append(parameter)
        self._groups = list(alike.values())
        self._momenta = [
            torch.stack([torch.zeros_like(weight).flatten(1) for weight in group]) for group in self._groups
        ]
        self._adam = torch.optim.Adam([{"params": others}], betas=(0.9, 0.99 if self._muon else 0.999), fused=True)

    @torch.no_grad()
    def step(self, step: int) -> None:
        """Apply the gradients, and clear them."""
        rate = rate_at(self._recipe, step)
        if self._muon:
            nn.utils.clip_grad_norm_(self.parameters, _LARGEST_GRADIENT, foreach=True)
        for group, momentum in zip(self._groups, self._momenta, strict=True):
            gradients = torch.stack([(torch.zeros_like(w) if w.grad is None else w.grad).flatten(1) for w in group])
            ahead = gradients.lerp(momentum.lerp_(gradients, 0.05), 0.95)
            updates = orthogonalise(ahead.to(fast_dtype(ahead.device.type)))
            for weight, update in zip(group, updates, strict=True):
                weight.mul_(1 - rate * _WEIGHT_DECAY).sub_(update.reshape(weight.shape), alpha=rate)
        self._adam.param_groups[0]["lr"] = rate * (self._recipe.outer_rate if self._muon else 1)
        self._adam.step()
        for parameter in self.parameters:
            parameter.grad = None

    def state(self) -> dict[str, Tensor]:
        adam = self._adam.state_dict()["state"]
        state = {f"adam.{index}.{name}": value for index, entry in adam.items() for name, value in entry.items()}
        return state | {f"muon.{index}": momentum for index, momentum in enumerate(self._momenta)}

    def restore(self, state: dict[str, Tensor]) -> None:
        adam: dict[int, dict[str, Tensor]] = defaultdict(dict)
        parameters = self._adam.param_groups[0]["params"]
        for key, value in state.items():
            kind, index, *name = key.split(".")
            if kind == "muon":
                self._momenta[int(index)].copy_(value)
            else:  # Fused Adam takes for granted that its state is laid out in memory as the weights are.
                adam[int(index)][name[0]] = (
                    torch.empty_like(parameters[int(index)]).copy_(value) if value.dim() else value
                )
        self._adam.load_state_dict({**self._adam.state_dict(), "state": dict(adam)})
