"""Every setting of a training run, as a TOML file states it."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, cast

from snaphdr.errors import InputError
from snaphdr.files import PathLike, read_toml
from snaphdr.methods.model_file import load_model, read_archive
from snaphdr.sensor import Sensor
from snaphdr.simulation import Scaling
from snaphdr.training.checkpoint import SUFFIX

RECIPES = Path(__file__).with_name("recipes")

_FINE_TUNING_STEPS = 4000
_CHOICES = {
    "optimizer": ("soap", "muon", "adam"),
    "schedule": ("decay", "constant"),
    "augmentation": ("full", "exposure", "flips"),
    "scaling": ("auto", "percentile", "max", "none"),
}
_RANGES = {"steps": (1, 10**9), "batch": (1, 4096), "patch": (16, 1024), "rate": (1e-9, 1), "seed": (0, 2**31)}


@dataclass(frozen=True)
class Recipe:
    """Attributes:
    architecture: "network", "paper", or "module:Class" for a torch module of your own.
    options: Keyword arguments of the architecture.
    sensor: The one sensor to train for: a preset, a file, or its fields. Empty for random sensors.
    steps: Updates of each stage.
    batch: Patches in each update, on each process.
    patch: Their side, a multiple of 16.
    optimizer: "soap" or "muon" for the convolutions, with Adam for the rest; or "adam" for all.
    rate: The highest learning rate.
    outer_rate: With SOAP or Muon, Adam's share of that rate.
    schedule: "decay" warms up, holds and falls to zero; "constant" does not.
    augmentation: "flips" (mirror images and transposes), "exposure" (those, and random brightness) or "full"
        (those, and scale, blur, colour, gloss, drawn shapes, flat fields, missing pixels and calibration errors).
    scaling: How scenes are scaled; "auto" is "max" for the paper's data sets and else "percentile".
    validation: The share of scenes held out to choose the checkpoint.
    seed: Of the first weights and of every batch.
    """

    architecture: str = "network"
    options: dict[str, Any] = field(default_factory=dict)
    sensor: str | dict[str, Any] = ""
    steps: int = 20000
    batch: int = 16
    patch: int = 64
    optimizer: str = "muon"
    rate: float = 0.01
    outer_rate: float = 0.15
    schedule: str = "decay"
    augmentation: str = "full"
    scaling: str = "auto"
    validation: float = 0.07
    seed: int = 0

    def __post_init__(self) -> None:
        kinds = {int: int, float: int | float, str: str, dict: dict}
        for setting in fields(self):
            value = getattr(self, setting.name)
            kind = dict if setting.name == "options" else kinds[type(setting.default)]
            if not isinstance(value, str | dict if setting.name == "sensor" else kind) or isinstance(value, bool):
                raise InputError(f"{setting.name} is {value!r}, which is the wrong kind of value.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(f"{name} is {getattr(self, name)!r}. Give one of {', '.join(choices)}.")
        for name, (low, high) in {**_RANGES, "validation": (0, 0.5), "outer_rate": (0, 10)}.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} is {getattr(self, name)}. Give a value from {low:g} to {high:g}.")
        if self.patch % 16:
            raise InputError(f"patch is {self.patch}. Give a multiple of 16.")

    @classmethod
    def load(cls, source: PathLike) -> Recipe:
        """A bundled recipe by its name, or a TOML file."""
        bundled = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
        path = bundled.get(str(source), Path(source))
        if not path.is_file():
            raise InputError(f"{source}: no such recipe file. The bundled recipes are {', '.join(bundled)}.")
        try:
            return cls().changed(read_toml(path))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def only_sensor(self) -> Sensor | None:
        if not self.sensor:
            return None
        try:
            return Sensor(**self.sensor) if isinstance(self.sensor, dict) else Sensor.load(self.sensor)
        except TypeError:
            raise InputError(f"sensor is {self.sensor}. Give a preset, a file, or the keys of a sensor file.") from None

    def scene_scaling(self) -> Scaling | None:
        return None if self.scaling == "auto" else cast(Scaling, self.scaling)

    def to_dict(self) -> dict[str, Any]:
        """As a model file stores it: JSON's values, with the sensor spelt out."""
        sensor = self.only_sensor()
        return json.loads(json.dumps({**asdict(self), "sensor": sensor.to_dict() if sensor else ""}, default=str))

    def changed(self, changes: Mapping[str, Any]) -> Recipe:
        """A copy with other settings. `options` are merged, unless the architecture changes."""
        names = [setting.name for setting in fields(self)]
        if unknown := [name for name in changes if name not in names]:
            raise InputError(f"unknown setting {unknown[0]!r}. The settings are {', '.join(names)}.")
        recipe = replace(self, **{"options": {}, **changes})
        if recipe.architecture != self.architecture:
            return recipe
        return replace(recipe, options={**self.options, **recipe.options})


def parse_settings(assignments: Iterable[str], **given: object) -> dict[str, Any]:
    """Changes for `Recipe.changed` from texts such as "rate=0.001". Other names than a recipe's are options.

    Values in `given` are added, unless they are None.
    """
    changes: dict[str, Any] = {"options": {}}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"{assignment!r} is not a setting. Write NAME=VALUE, such as rate=0.001.")
        try:
            value = tomllib.loads(f"value = {text.lower() if text.lower() in ('true', 'false') else text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        target = changes if name in Recipe.__dataclass_fields__ else changes["options"]
        target[name.removeprefix("options.")] = value
    return changes | {name: value for name, value in given.items() if value is not None}


def choose_recipe(source: PathLike | None, start: PathLike | None, changes: Mapping[str, Any]) -> Recipe:
    """The recipe that `source` names or a checkpoint holds; or else a short one for `start`; or else the default.

    Then `changes`.
    """
    if source is not None and Path(source).suffix == SUFFIX:
        header, _ = read_archive(source, "checkpoint")
        if header["identity"]["steps"] == 1 and "steps" not in changes:  # As release 0.1 wrote every run's.
            raise InputError(f"{source}: it is at step {header['step']}, but does not say of how many. Give --steps.")
        return _stored(source, header["identity"], changes).changed(changes)
    if source is not None or start is None:
        return Recipe.load(source or "default").changed(changes)
    own = _stored(start, load_model(start).recipe, changes)
    return own.changed(
        {"steps": _FINE_TUNING_STEPS, "batch": min(own.batch, 16), "rate": own.rate / 2, "seed": own.seed + 1}
    ).changed(changes)


def _stored(file: PathLike, table: Mapping[str, Any], changes: Mapping[str, Any]) -> Recipe:
    architecture = table["architecture"]
    if architecture not in ("network", "paper", changes.get("architecture")):
        # Importing what a file names would let the file run code.
        raise InputError(f"{file}: it was made with the module {architecture}. To import that, name it with --module.")
    return Recipe().changed({name: table[name] for name in Recipe.__dataclass_fields__ if name in table})
