"""Choosing and running a way to reconstruct."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from snaphdr.capture import Image, as_mosaic
from snaphdr.errors import InputError
from snaphdr.files import PathLike
from snaphdr.methods.demosaic import check_demosaicker, demosaic
from snaphdr.methods.engines import DEVICES, onnxruntime_engine
from snaphdr.methods.ensemble import run_ensemble
from snaphdr.methods.frame import Frame
from snaphdr.methods.interpolate import check_exposures, interpolate_and_merge
from snaphdr.methods.learned import run_model
from snaphdr.methods.model_file import Model, load_model
from snaphdr.methods.plugins import PLUGIN_PATTERN, import_plugin, plugin_name
from snaphdr.parallel import Progress, limit_threads
from snaphdr.sensor import Sensor

ModelChoice = PathLike | Callable[..., Any] | None

DEFAULT_MODELS = {
    "network": "default",
    "ensemble": "default",
    "paper": "paper",
    "demosaic": "bilinear",
    "interpolate": "linear",
}
_UNCORRECTED = "demosaic-uncorrected"


@dataclass(frozen=True)
class Method:
    """A way to reconstruct, called with a mosaic and its sensor. See `reconstruct` for the fields."""

    method: str = "network"
    model: ModelChoice = None
    denoise: float = 1.0
    correction: bool = True
    device: str = "cpu"

    def __post_init__(self) -> None:
        if self.method not in DEFAULT_MODELS:
            raise InputError(f"method {self.method!r} is not known. Give one of {', '.join(DEFAULT_MODELS)}.")
        if not 0 <= self.denoise <= 1:
            raise InputError(f"denoise is {self.denoise}. Give a strength from 0 (natural grain) to 1 (full).")
        if self.device not in DEVICES:
            raise InputError(f"device {self.device!r} is not known. Give {' or '.join(DEVICES)}.")
        if not self.correction and self.method != "demosaic":
            raise InputError("pixel correction can be switched off only for the method 'demosaic'.")

    @classmethod
    def parse(cls, text: str) -> Method:
        """From "METHOD", "METHOD:MODEL", or the name or file of a model alone."""
        name, _, model = text.partition(":")
        if name == _UNCORRECTED:
            return cls("demosaic", model or None, correction=False)
        if name in DEFAULT_MODELS:
            return cls(name, model or None)
        return (
            cls("network", text)
            if text in ("default", "fast") or Path(text).suffix or Path(text).is_file()
            else cls(text)
        )

    def __str__(self) -> str:
        name = self.method if self.correction else _UNCORRECTED
        if self.model is None:
            return name
        return f"{name}:{plugin_name(self.model) if callable(self.model) else os.fspath(self.model)}"

    def fingerprint(self) -> str:
        """Text that differs between methods whose results differ, and follows a model's weights, not its name."""
        solver = self._solver()
        if isinstance(solver, Model):
            name = solver.digest
        else:
            name = solver if isinstance(solver, str) else plugin_name(solver)
        return f"{self.method} {name} denoise={self.denoise:g} correction={self.correction}"

    def check(self, sensor: Sensor | None = None) -> None:
        """Raise now what a call would raise of the model, the device and the layout."""
        solver = self._solver()
        if isinstance(solver, Model):
            if sensor is not None:
                solver.check_layout(sensor)
            if self.device != "cpu":
                onnxruntime_engine(solver, self.device)
        elif self.device != "cpu":
            raise InputError(f"{self} runs no network of ours, so it cannot use the device {self.device}.")
        elif self.method == "demosaic":
            check_demosaicker(solver, sensor)
        elif sensor is not None:
            check_exposures(sensor)

    def __call__(
        self,
        mosaic: ArrayLike,
        sensor: Sensor | PathLike,
        missing: ArrayLike | None = None,
        progress: Progress | None = None,
    ) -> Image:
        mosaic, sensor = as_mosaic(mosaic), Sensor.load(sensor)
        mask = None if missing is None else np.asarray(missing, bool)
        if mask is not None and mask.shape != mosaic.shape:
            raise InputError(f"the mask of missing pixels has the shape {mask.shape}, not the mosaic's {mosaic.shape}.")
        self.check(sensor)
        solver, grain = self._solver(), 1 - self.denoise
        if isinstance(solver, Model) and self.method == "ensemble":
            return run_ensemble(solver, mosaic, sensor, mask, grain=grain, device=self.device, progress=progress)
        frame = Frame(mosaic, sensor, mask)
        if isinstance(solver, Model):
            output = "tentative" if self.method == "interpolate" else "image"
            return run_model(solver, frame, output=output, grain=grain, device=self.device, progress=progress)
        if self.method == "demosaic":
            return demosaic(frame, solver, self.correction, progress)
        return interpolate_and_merge(frame, solver if callable(solver) else None, progress)

    def _solver(self) -> Model | str | Callable[..., Any]:
        """A loaded model, the name of a built-in function, or a user's function."""
        model = self.model or DEFAULT_MODELS[self.method]
        built_in = {"demosaic": ("bilinear", "menon"), "interpolate": ("linear",)}.get(self.method)
        if callable(model):
            if built_in is None:
                raise InputError(f"the method {self.method!r} takes a model's name or file, not a function.")
            return model
        if built_in and isinstance(model, str):
            if model.lower() in built_in:
                return model.lower()
            if re.fullmatch(PLUGIN_PATTERN, model):
                return import_plugin(model)
        if self.method == "demosaic":
            raise InputError(f"{model}: no such demosaicker. Give bilinear, menon or module:function.")
        loaded = load_model("paper" if str(model).lower() == "ldr-i-net" else model)
        if self.method in ("paper", "interpolate") and "tentative" not in loaded.interface.outputs:
            raise InputError(f"{model}: this is not a model of the paper's method. Use it with the method 'network'.")
        return loaded


def reconstruct(
    mosaic: ArrayLike,
    sensor: Sensor | PathLike,
    method: str = "network",
    model: ModelChoice = None,
    *,
    denoise: float = 1.0,
    missing: ArrayLike | None = None,
    correction: bool = True,
    device: str = "cpu",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Image:
    """Turn a mosaic into an HDR image. The sensor is used as given: nothing is measured or repaired.

    Args:
        mosaic: (H, W) integer or float codes, of any size.
        sensor: A sensor, a preset's name or a sensor file.
        method: "network", "ensemble" (its mean over the layout's symmetries, which is slower and a little better),
            "paper" (Suda et al.), "demosaic" or "interpolate" (their two comparison frameworks).
        model: For "network" and "ensemble", "default", "fast" or a file. For "paper", a file. For "demosaic",
            "bilinear", "menon" or a function. For "interpolate", "linear", "ldr-i-net", a file of the paper's method
            or a function.
        denoise: From 0, which keeps the grain of the best exposure, to 1. Only "network" and "ensemble" denoise.
        missing: (H, W), true for pixels to ignore and fill in.
        correction: False skips the over- and under-exposed pixel correction of "demosaic".
        device: "cpu" or "cuda".
        threads: The most threads to use; all cores by default.
        progress: Called with the number of windows done and their total.

    Returns:
        (H, W, 3) float32 linear camera RGB, in which 1.0 is `white` at the lowest gain. It is not clipped, so noise
        can take it a little below 0 and highlights above 1.
    """
    with limit_threads(threads):
        return Method(method, model, denoise, correction, device)(mosaic, sensor, missing, progress)
