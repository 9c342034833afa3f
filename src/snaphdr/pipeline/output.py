"""One frame, from its file to output files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from snaphdr.color import ToneCurve
from snaphdr.errors import OutputError
from snaphdr.files import PathLike, check_output, clear_partial_files
from snaphdr.io import MASK_SUFFIXES, write_dng, write_image, write_mask
from snaphdr.io.output import suffix_of
from snaphdr.parallel import Progress, limit_threads
from snaphdr.pipeline.formats import PICTURE_FORMATS, SUFFIXES, format_for, save_picture, with_square_pixels
from snaphdr.pipeline.frame import Developed, develop
from snaphdr.pipeline.measuring import measure_clip
from snaphdr.pipeline.settings import COLOR_SPACES, Settings
from snaphdr.pipeline.stamps import describe, make_stamp


@dataclass(frozen=True)
class Job:
    """An input, and the files to make of it."""

    source: Path
    output: Path
    clipping_mask: Path | None = None
    defect_mask: Path | None = None

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.output, self.clipping_mask, self.defect_mask) if path is not None]


def convert(
    source: PathLike,
    output: PathLike,
    settings: Settings | None = None,
    *,
    clip: bool = False,
    clipping_mask: PathLike | None = None,
    defect_mask: PathLike | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Develop a raw file and write the result, whole or not at all.

    Args:
        source: Any file that `develop` reads. It is never replaced.
        output: Its suffix picks the format: .exr, .dng, .hdr, .tiff, .pfm, .npy, .png or .jpg.
        settings: By default, everything is measured or read from the file.
        clip: The frame is one of a clip, so the exposures of a given sensor may lie at another phase.
        clipping_mask: Where to write a mask of the highlights that are clipped in every exposure.
        defect_mask: Where to write a mask of the pixels that were filled in.
        overwrite: Replace outputs that exist.
        threads: The most threads to use; all cores by default.
        progress: Called as the reconstruction goes on.

    Returns:
        What was found and done, as `snaphdr reconstruct --json` prints it.
    """
    settings = settings or Settings()
    masks = [None if path is None else Path(path) for path in (clipping_mask, defect_mask)]
    job = Job(Path(source), Path(output), *masks)
    for path in job.outputs:
        check_output(path, overwrite=overwrite, inputs=[source, *settings.files().values()])
    for path in job.outputs[1:]:
        suffix_of(path, MASK_SUFFIXES)
    if len({path.resolve() for path in job.outputs}) < len(job.outputs):
        raise OutputError(f"{job.outputs[-1]}: two outputs have the same name. Give each its own.")
    settings = replace(
        settings, format=format_for(output, [settings.format] if settings.format else SUFFIXES)
    ).checked()
    with limit_threads(threads):
        held = measure_clip([source], settings) if clip else None
        stamp = make_stamp(describe(settings, clip=clip), job.source, held)
        developed = develop(source, settings, held=held, progress=progress)
        save(developed, job, settings, stamp)
    clear_partial_files(job.outputs)
    return {"input": str(source), "output": str(output), "status": "written", **developed.to_dict()}


def save(developed: Developed, job: Job, settings: Settings, stamp: str) -> None:
    """Write a job's files, replacing any that exist."""
    metadata, for_editor = developed.metadata, settings.format == "dng"
    aspect = 1 / metadata.pixel_aspect if metadata.orientation > 4 else metadata.pixel_aspect
    if for_editor:
        write_dng(
            job.output,
            developed.stored,
            metadata,
            samples="float32" if settings.full_float else "uint16",
            mosaic=settings.remosaic,
            compress=settings.compress or None,
            keywords=["Dual-ISO"] if developed.sensor.gains.max() > 1 else [],
            settings=stamp,
        )
    elif settings.format in PICTURE_FORMATS:
        curve = (developed.measurement.curve or ToneCurve.fit(developed.stored)).brightened(settings.exposure)
        image = with_square_pixels(developed.image, aspect)
        save_picture(job.output, image, curve, settings.format == "ultrahdr", stamp)
    else:
        write_image(
            job.output,
            developed.image,
            half=not settings.full_float,
            chromaticities=COLOR_SPACES[developed.color_space],
            settings=stamp,
            metadata=replace(metadata, orientation=1, pixel_aspect=aspect),
        )
    if job.clipping_mask:
        write_mask(job.clipping_mask, developed.clipped, settings=stamp)
    if job.defect_mask:
        write_mask(job.defect_mask, developed.defects, settings=stamp)
