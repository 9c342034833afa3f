"""One scene's part of an evaluation: the unit of work that a cluster spreads."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from snaphdr.capture import Image, Mosaic, as_scene
from snaphdr.errors import InputError
from snaphdr.evaluation.exchange import Export, median_ratio
from snaphdr.evaluation.pictures import Illustrator
from snaphdr.evaluation.results import Row
from snaphdr.evaluation.scenes import load_scene
from snaphdr.io import read_image
from snaphdr.metrics import Reference, error_curve, error_map
from snaphdr.sensor import Sensor
from snaphdr.simulation import Scaling, scale_scene, simulate

Reconstructor = Callable[[Mosaic, Sensor], ArrayLike]
"""Takes (H, W) codes and their sensor, and returns (H, W, 3) irradiance."""


@dataclass(frozen=True)
class Protocol:
    """What all scenes share. `evaluate` describes the fields."""

    sensors: Mapping[str, Sensor]
    methods: Mapping[str, Reconstructor]
    metrics: tuple[str, ...]
    border: int
    seed: int
    peak: float
    ppd: float
    align: str


@dataclass(frozen=True, eq=False)
class Trial:
    """A scene, and what is to be done with it.

    Attributes:
        outside: Other programs' images of it, by sensor and then by program.
        illustrated: Whether its rows carry pictures.
    """

    name: str
    scene: Path | Image
    scaling: Scaling
    protocol: Protocol
    outside: Mapping[str, Mapping[str, Path]]
    export: Export | None
    illustrated: bool

    def run(self) -> list[Row]:
        protocol = self.protocol
        if isinstance(self.scene, Path):
            scene = load_scene(self.scene, self.scaling)
        else:
            scene = scale_scene(self.scene, self.scaling, self.name)
        mosaics = {label: simulate(scene, sensor, protocol.seed) for label, sensor in protocol.sensors.items()}
        # No sensor records light past 1, so no method is asked for it.
        truth = np.minimum(scene, 1, out=scene)
        if self.export:
            self.export.write_scene(truth)
            for label, mosaic in mosaics.items():
                self.export.write_mosaic(label, mosaic, protocol.sensors[label])
        if not protocol.methods and not any(self.outside.values()):
            return []
        reference = Reference(self._inside(truth), protocol.peak, protocol.ppd)
        illustrator = Illustrator(reference.truth) if self.illustrated else None
        rows = []
        for label, mosaic in mosaics.items():
            for method, image, scale in self._estimates(label, mosaic, truth):
                estimate = self._inside(image).clip(0, 1)
                try:
                    scores = reference.scores(estimate, protocol.metrics)
                except InputError as error:
                    raise InputError(f"{self._source}: {error}") from None
                errors = error_map(estimate, reference.truth)
                pictures = illustrator.pictures(estimate, errors) if illustrator else {}
                rows.append(Row(label, method, self.name, scores, tuple(error_curve(errors).tolist()), scale, pictures))
        return rows

    @property
    def _source(self) -> object:
        return self.scene if isinstance(self.scene, Path) else self.name

    def _inside(self, image: Image) -> Image:
        (height, width), border = image.shape[:2], self.protocol.border
        if min(height, width) <= 2 * border:
            raise InputError(
                f"{self._source}: the scene is {width} x {height}, so nothing is left inside a border of {border} "
                "pixels. Give a larger scene, or a smaller --border."
            )
        return image[border : height - border, border : width - border]

    def _estimates(self, label: str, mosaic: Mosaic, truth: Image) -> Iterator[tuple[str, Image, float | None]]:
        """Each method's name, its image and, for another program's, the factor that would align it."""
        for name, method in self.protocol.methods.items():
            # A copy, so that a method which works in place cannot spoil the next one's input.
            image = method(mosaic.copy(), self.protocol.sensors[label])
            yield name, _like_truth(image, truth, f"{name}'s result for {self._source}"), None
        for name, path in self.outside[label].items():
            image = _like_truth(read_image(path), truth, path)
            ratio = median_ratio(image, truth)
            if self.protocol.align == "median":
                image = (image * np.float64(ratio)).clip(0, 1).astype(np.float32)
            yield name, image, ratio


def _like_truth(estimate: ArrayLike, truth: Image, name: object) -> Image:
    image = as_scene(estimate, name)
    if image.shape != truth.shape:
        raise InputError(
            f"{name}: the image is {image.shape[1]} x {image.shape[0]}, but the scene is {truth.shape[1]} x "
            f"{truth.shape[0]}. Give the whole frame, without cropping or rotation."
        )
    return image
