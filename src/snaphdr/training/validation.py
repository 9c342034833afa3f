"""Scenes held out of training, on which checkpoints are compared."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from snaphdr.capture import Image
from snaphdr.methods.frame import Frame
from snaphdr.methods.learned import run_model
from snaphdr.methods.model_file import Model
from snaphdr.metrics import g_cpsnr
from snaphdr.sensor import PRESETS, Sensor
from snaphdr.simulation import simulate

_MOST_SCENES = 16
_SIDE = 448


def hold_out(paths: Sequence[Path], share: float) -> tuple[list[Path], list[Path]]:
    """Training and validation scenes. Names decide, not the seed, so that fine-tuning holds out the same ones."""
    count = min(max(round(share * len(paths)), share > 0), len(paths) - 1, _MOST_SCENES)
    # Kalantari's scenes all have one file name.
    drawn = sorted(paths, key=lambda path: (hashlib.sha256(os.fsencode(path.name)).digest(), path.parent.name))
    return sorted(drawn[count:]), sorted(drawn[:count])


class Validation:
    """The middle of each scene, photographed once with the sensor in training or else with each preset."""

    def __init__(self, scenes: Iterable[Image], sensor: Sensor | None) -> None:
        sensors = {"sensor": sensor} if sensor else {name: Sensor.load(name) for name in PRESETS}
        self._truths = [_middle(scene).clip(0, 1) for scene in scenes]
        self._frames = {
            name: [Frame(simulate(truth, own), own) for truth in self._truths] for name, own in sensors.items()
        }

    def __call__(self, model: Model) -> dict[str, float]:
        """G-CPSNR by sensor, through the exported graph. Empty where nothing is held out."""
        return {
            name: float(
                np.mean([g_cpsnr(run_model(model, f).clip(0, 1), t) for f, t in zip(frames, self._truths, strict=True)])
            )
            for name, frames in self._frames.items()
            if frames
        }


def _middle(scene: Image) -> Image:
    top, left = (max(0, (n - _SIDE) // 2) for n in scene.shape[:2])
    return scene[top : top + _SIDE, left : left + _SIDE]
