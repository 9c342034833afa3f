"""The architectures, and building one from a recipe."""

from dataclasses import replace

from torch import nn

from snaphdr.errors import InputError
from snaphdr.methods.plugins import import_plugin
from snaphdr.sensor import Sensor
from snaphdr.training.networks.base import Network, Plain
from snaphdr.training.networks.paper import Paper
from snaphdr.training.networks.universal import Universal
from snaphdr.training.recipe import Recipe


def build(recipe: Recipe, sensor: Sensor | None) -> Network:
    """A new network. `sensor` is the only one that it will take, in its standard pose."""
    try:
        network = _construct(recipe, sensor)
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the options {recipe.options} do not suit {recipe.architecture}: {error}.") from None
    network.interface = replace(network.interface, sensor=sensor.to_dict() if sensor else None)
    return network


def _construct(recipe: Recipe, sensor: Sensor | None) -> Network:
    if recipe.architecture == "network":
        return Universal(**recipe.options)
    if recipe.architecture == "paper":
        if sensor is None:
            raise InputError("the paper's networks are trained for one layout. Give it with --sensor.")
        return Paper(sensor, **recipe.options)
    if ":" not in recipe.architecture:
        raise InputError(f"architecture {recipe.architecture!r} is not known. Give network, paper or module:Class.")
    module = import_plugin(recipe.architecture)(**recipe.options)
    if not isinstance(module, nn.Module):
        raise InputError(f"{recipe.architecture}: this does not make a torch.nn.Module.")
    return module if isinstance(module, Network) else Plain(module)
