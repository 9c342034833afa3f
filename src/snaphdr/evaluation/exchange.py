"""Files for other programs, and their results back."""

import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from snaphdr.capture import Image, Mosaic
from snaphdr.color import LUMINANCE
from snaphdr.errors import InputError
from snaphdr.evaluation.scenes import data_set, image_files
from snaphdr.files import whole_file
from snaphdr.io import write_image, write_mosaic, write_picture
from snaphdr.sensor import Sensor

BRACKET = {"short": -2, "medium": 0, "long": 2}
"""The paper's three exposures in stops. The shortest just holds 1.0."""

_GAMMA = 2.2
_WELL_EXPOSED = (1 / 256, 0.95)
_SAMPLES = 1 << 18


@dataclass(frozen=True)
class Export:
    """Where one scene's files go. Each has the scene's name, so that a program's outputs keep it too.

    Attributes:
        source: The scene's own file, if it has one.
    """

    folder: Path
    name: str
    source: Path | None

    def _path(self, kind: str, suffix: str) -> Path:
        return self.folder / kind / f"{self.name}{suffix}"

    def _mosaic_path(self, label: str, sensor: Sensor) -> Path:
        fits_png = sensor.white.max() > 1 and sensor.clip.max() < 2**16
        return self._path(f"mosaic/{label}", ".png" if fits_png else ".npy")

    def _photographed(self) -> dict[Path, Path]:
        """Kalantari's real brackets by where they go. Table 4 needs them, as people move between their frames."""
        if self.source is None or data_set(self.source) != "kalantari":
            return {}
        frames, stops = sorted(self.source.parent.glob("[!.]*.tif")), self.source.with_name("exposure.txt")
        if len(frames) != len(BRACKET) or not stops.is_file():
            return {}
        return dict(zip(self._bracket_paths(".tif"), [*frames, stops], strict=True))

    def _bracket_paths(self, suffix: str) -> list[Path]:
        return [*(self._path(kind, suffix) for kind in BRACKET), self._path("exposure", ".txt")]

    def paths(self, sensors: Mapping[str, Sensor]) -> list[Path]:
        """All that the two writers write."""
        mosaics = [self._mosaic_path(label, sensor) for label, sensor in sensors.items()]
        return [self._path("truth", ".exr"), *mosaics, *(self._photographed() or self._bracket_paths(".png"))]

    def write_scene(self, truth: Image) -> None:
        write_image(self._path("truth", ".exr"), truth, half=False)
        if copies := self._photographed():
            for path, original in copies.items():
                with whole_file(path) as partial:
                    shutil.copyfile(original, partial)
            return
        *frames, listing = self._bracket_paths(".png")
        for path, stops in zip(frames, BRACKET.values(), strict=True):
            exposed = np.minimum(truth * 2 ** (stops - BRACKET["short"]), 1)
            write_picture(path, np.rint(255 * exposed ** (1 / _GAMMA)).astype(np.uint8))
        with whole_file(listing) as partial:
            partial.write_text("".join(f"{stops}\n" for stops in BRACKET.values()))

    def write_mosaic(self, label: str, mosaic: Mosaic, sensor: Sensor) -> None:
        write_mosaic(self._mosaic_path(label, sensor), mosaic, sensor)


def sensor_file(folder: Path, label: str) -> Path:
    return folder / "sensor" / f"{label}.toml"


def match_results(folder: Path, sensor: str, names: Iterable[str]) -> dict[str, Path]:
    """Each scene's image in a folder of results, or in its subfolder for this sensor, found by the file's stem."""
    folder = folder / sensor if (folder / sensor).is_dir() else folder
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of results. Check the name.")
    by_stem: dict[str, list[Path]] = {}
    for path in image_files(folder):
        by_stem.setdefault(path.stem, []).append(path)
    matched = {name: by_stem.get(name, []) for name in names}
    # A mean over other scenes than the rest of the table's would not be comparable, so a gap is an error.
    if missing := [name for name, paths in matched.items() if not paths]:
        raise InputError(
            f"{folder}: no result for {len(missing)} of the {len(matched)} scenes ({', '.join(missing[:3])}"
            f"{', ...' * (len(missing) > 3)}). Give each a linear image with its name, such as {missing[0]}.exr."
        )
    for name, paths in matched.items():
        if len(paths) > 1:
            raise InputError(f"{folder}: {paths[0].name} and {paths[1].name} both match the scene {name}. Remove one.")
    return {name: paths[0].absolute() for name, paths in matched.items()}


def median_ratio(estimate: Image, truth: Image) -> float:
    """The factor that brings an estimate to the truth's scale. A median is not swayed by ghosts or lost highlights."""
    step = max(1, round((truth.size / 3 / _SAMPLES) ** 0.5))
    found, wanted = (image[::step, ::step].astype(np.float64) @ LUMINANCE for image in (estimate, truth))
    lit = (found > 0) & (wanted > 0)
    usable = lit & (wanted > _WELL_EXPOSED[0]) & (wanted < _WELL_EXPOSED[1])
    usable = usable if usable.any() else lit
    return float(np.median(wanted[usable] / found[usable])) if usable.any() else 1.0
