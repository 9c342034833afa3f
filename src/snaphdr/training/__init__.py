"""Networks, losses, the trainer and export. This is the only package that imports torch."""

from importlib.util import find_spec

from snaphdr.errors import MissingExtraError

if not all(map(find_spec, ("torch", "onnx", "PIL"))):
    raise MissingExtraError.of("Training", "train")

from snaphdr.training.recipe import Recipe
from snaphdr.training.trainer import train

__all__ = ["Recipe", "train"]
