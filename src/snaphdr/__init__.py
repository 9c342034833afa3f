"""Linear HDR images from one RAW frame whose pixels have different exposures."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from snaphdr.color import tone_map as tone_map
    from snaphdr.errors import SnaphdrError as SnaphdrError
    from snaphdr.evaluation import evaluate as evaluate
    from snaphdr.io import DumpFormat as DumpFormat
    from snaphdr.methods import paper_steps as paper_steps
    from snaphdr.methods import reconstruct as reconstruct
    from snaphdr.metrics import compare as compare
    from snaphdr.pipeline.batch import convert_all as convert_all
    from snaphdr.pipeline.frame import develop as develop
    from snaphdr.pipeline.inspection import inspect as inspect
    from snaphdr.pipeline.output import convert as convert
    from snaphdr.pipeline.settings import Settings as Settings
    from snaphdr.sensor import Sensor as Sensor
    from snaphdr.simulation import simulate as simulate

__version__ = "0.4.0"

# Names load on first use, so that the command line starts without the image and inference libraries.
_HOMES = {
    "DumpFormat": "io",
    "Sensor": "sensor",
    "Settings": "pipeline.settings",
    "SnaphdrError": "errors",
    "compare": "metrics",
    "convert": "pipeline.output",
    "convert_all": "pipeline.batch",
    "develop": "pipeline.frame",
    "evaluate": "evaluation",
    "inspect": "pipeline.inspection",
    "paper_steps": "methods",
    "reconstruct": "methods",
    "simulate": "simulation",
    "tone_map": "color",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'snaphdr' has no attribute {name!r}")
    return getattr(import_module(f"snaphdr.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
