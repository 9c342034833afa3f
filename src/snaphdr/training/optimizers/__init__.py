"""SOAP or Muon for the convolutions, Adam for the rest, and the learning rate's schedule."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from snaphdr.training.optimizers.muon import Muon
from snaphdr.training.optimizers.soap import Soap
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


def _matrices(tensors: Iterable[Tensor]) -> Tensor:
    return torch.stack([tensor.flatten(1) for tensor in tensors])


class Optimizer:
    def __init__(self, module: nn.Module, recipe: Recipe, outer_layers: Sequence[str]) -> None:
        self._recipe, self._plain = recipe, recipe.optimizer == "adam"
        self.parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        alike: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others: list[Tensor] = []
        for name, parameter in module.named_parameters():
            wide = parameter.dim() == 4 and min(parameter.shape[:2]) >= 16 and parameter.requires_grad
            outer = recipe.optimizer == "muon" and any(part in name for part in outer_layers)
            (alike[parameter.shape] if wide and not outer and not self._plain else others).append(parameter)
        self._groups = list(alike.values())
        rule = Soap if recipe.optimizer == "soap" else Muon
        self._rules = [rule(_matrices(weight.detach() for weight in group)) for group in self._groups]
        self._adam = torch.optim.Adam([{"params": others}], betas=(0.9, 0.999 if self._plain else 0.99), fused=True)

    @torch.no_grad()
    def step(self, step: int) -> None:
        """Apply the gradients, and clear them."""
        rate = rate_at(self._recipe, step)
        if not self._plain:
            nn.utils.clip_grad_norm_(self.parameters, _LARGEST_GRADIENT, foreach=True)
        for group, rule in zip(self._groups, self._rules, strict=True):
            updates = rule(_matrices(torch.zeros_like(w) if w.grad is None else w.grad for w in group), step)
            for weight, update in zip(group, updates, strict=True):
                weight.mul_(1 - rate * _WEIGHT_DECAY).sub_(update.reshape(weight.shape), alpha=rate)
        self._adam.param_groups[0]["lr"] = rate * (1 if self._plain else self._recipe.outer_rate)
        self._adam.step()
        for parameter in self.parameters:
            parameter.grad = None

    def state(self) -> dict[str, Tensor]:
        adam = self._adam.state_dict()["state"]
        state = {f"adam.{index}.{name}": value for index, entry in adam.items() for name, value in entry.items()}
        return state | {f"{self._recipe.optimizer}.{index}": value for index, value in enumerate(self._rule_state())}

    def _rule_state(self) -> list[Tensor]:
        return [tensor for rule in self._rules for tensor in rule.state]

    def restore(self, state: dict[str, Tensor]) -> None:
        adam: dict[int, dict[str, Tensor]] = defaultdict(dict)
        parameters = self._adam.param_groups[0]["params"]
        for key, value in state.items():
            kind, index, *name = key.split(".")
            if kind != "adam":
                self._rule_state()[int(index)].copy_(value)
            else:  # Fused Adam takes for granted that its state is laid out in memory as the weights are.
                adam[int(index)][name[0]] = (
                    torch.empty_like(parameters[int(index)]).copy_(value) if value.dim() else value
                )
        self._adam.load_state_dict({**self._adam.state_dict(), "state": dict(adam)})
