"""What frames say about their sensor, without reconstructing them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snaphdr.files import PathLike, check_output
from snaphdr.parallel import limit_threads
from snaphdr.pipeline.inputs import as_paths, find_frames
from snaphdr.pipeline.measuring import Measurement, Source, measure, sample_frames
from snaphdr.pipeline.settings import Settings
from snaphdr.sensor import Sensor


@dataclass(frozen=True)
class Inspection:
    """The result of `inspect`.

    Attributes:
        measurement: The sensor and the white balance, with their origins. `develop` can hold it.
        files: The frames that were measured.
        camera: The first one's make and model.
        shape: Its height and width.
    """

    measurement: Measurement
    files: tuple[str, ...]
    camera: str | None
    shape: tuple[int, ...]

    @property
    def sensor(self) -> Sensor:
        return self.measurement.calibration.sensor

    def to_dict(self) -> dict[str, Any]:
        """What `snaphdr inspect --json` prints."""
        frame = {"files": list(self.files), "camera": self.camera, "width": self.shape[1], "height": self.shape[0]}
        return frame | self.measurement.to_dict()


def inspect(
    sources: Source | Sequence[Source],
    settings: Settings | None = None,
    *,
    save: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
) -> Inspection:
    """Measure the sensor of one frame, or of several together. Of a long sequence, up to 8 frames are used.

    Args:
        sources: A raw file, a folder or (H, W) codes, or a list of these.
        settings: What is known already: `sensor`, `colors`, `black`, `white`, `dump` and `wb`.
        save: Where to write a sensor file.
        overwrite: Replace that file if it exists.
        threads: The most threads to use; all cores by default.
    """
    settings = settings or Settings()
    frames: list[Any] = list(sources) if isinstance(sources, list | tuple) else [sources]
    if all(isinstance(frame, str | os.PathLike) for frame in frames):
        frames, _ = find_frames(as_paths(frames), settings.dump)
    if save is not None:
        inputs = [frame for frame in frames if isinstance(frame, Path)]
        check_output(save, overwrite=overwrite, inputs=[*inputs, *settings.files().values()])
    with limit_threads(threads):
        captures = sample_frames(frames, settings)
        measurement = measure(captures, settings)
    first = captures[0]
    found = Inspection(measurement, tuple(c.name for c in captures), first.metadata.camera, first.mosaic.shape)
    if save is not None:
        found.sensor.save(save)
    return found
