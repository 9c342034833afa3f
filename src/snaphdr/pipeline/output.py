"""One frame, from its file to output files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from snaphdr.capture import Image
from snaphdr.color import ToneCurve, tone_map
from snaphdr.errors import OutputError
from snaphdr.files import PathLike, check_output, clear_partial_files
from snaphdr.io import MASK_SUFFIXES, write_dng, write_image, write_mask, write_picture, write_ultra_hdr
from snaphdr.io.output import suffix_of
from snaphdr.io.source import format_of
from snaphdr.parallel import Progress, limit_threads
from snaphdr.pipeline.formats import PICTURE_FORMATS, SUFFIXES, format_for, with_square_pixels
from snaphdr.pipeline.frame import Developed, develop
from snaphdr.pipeline.measuring import Measurement, measure_clip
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

    def report(self, status: str) -> dict[str, Any]:
        return {"input": str(self.source), "output": str(self.output), "status": status}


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
    format_of(job.source)  # A mistyped folder is named as missing, not as a file with a bad output.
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
        report = carry_out(job, settings, held, stamp, progress)
    clear_partial_files(job.outputs)
    return report


def carry_out(
    job: Job, settings: Settings, held: Measurement | None, stamp: str, progress: Progress | None = None
) -> dict[str, Any]:
    """Develop a job's frame and write its files, replacing any that exist. Returns its report."""
    developed = develop(job.source, settings, held=held, progress=progress)
    report = job.report("written") | developed.to_dict()
    if job.clipping_mask:
        write_mask(job.clipping_mask, developed.clipped, settings=stamp)
    if job.defect_mask:
        write_mask(job.defect_mask, developed.defects, settings=stamp)

    if settings.format == "dng":
        write_dng(
            job.output,
            developed.stored,
            developed.metadata,
            samples="float32" if settings.full_float else "uint16",
            mosaic=settings.remosaic,
            compress=settings.compress or None,
            keywords=["Dual-ISO"] if developed.sensor.gains.max() > 1 else [],
            settings=stamp,
        )
    elif settings.format == "ultrahdr":
        write_ultra_hdr(job.output, *_for_display(developed, settings), settings=stamp)
    elif settings.format in PICTURE_FORMATS:
        picture = tone_map(*_for_display(developed, settings))
        del developed  # The encoders copy the whole picture, and get the floats' memory for that.
        write_picture(job.output, picture, settings=stamp)
    else:
        write_image(
            job.output,
            developed.image,
            half=not settings.full_float,
            chromaticities=COLOR_SPACES[developed.color_space],
            settings=stamp,
            metadata=replace(developed.metadata, orientation=1, pixel_aspect=developed.pixel_aspect),
        )
    return report


def _for_display(developed: Developed, settings: Settings) -> tuple[Image, ToneCurve]:
    curve = developed.measurement.curve or ToneCurve.fit(developed.stored)
    return with_square_pixels(developed.image, developed.pixel_aspect), curve.brightened(settings.exposure)
