"""Users' own functions and classes."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from snaphdr.errors import InputError
from snaphdr.methods.readout import Floats

PLUGIN_PATTERN = r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*"


def import_plugin(name: str) -> Any:
    """What "module:attribute" names. The module may lie in the working folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        plugin = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{name}: cannot be imported ({error}). Give module:name, installed or in this folder."
        ) from None
    if not callable(plugin):
        raise InputError(f"{name}: this is not a function or a class.")
    return plugin


def plugin_name(function: object) -> str:
    return f"{getattr(function, '__module__', '')}:{getattr(function, '__qualname__', type(function).__qualname__)}"


def checked_image(result: ArrayLike, shape: tuple[int, ...], function: object) -> Floats:
    image = np.asarray(result, np.float32)
    if image.shape != shape:
        raise InputError(f"{plugin_name(function)} returned the shape {image.shape}; it must return {shape}.")
    if not np.isfinite(image).all():
        raise InputError(f"{plugin_name(function)} returned NaN or infinity; it must return finite values.")
    return image
