"""The small jobs on files: tone mapping and simulating."""

from snaphdr.color import ToneCurve, tone_map
from snaphdr.files import PathLike, check_output
from snaphdr.io import MOSAIC_SUFFIXES, read_image, write_mosaic, write_picture, write_ultra_hdr
from snaphdr.io.output import suffix_of
from snaphdr.pipeline.formats import PICTURE_FORMATS, check_exposure, format_for
from snaphdr.sensor import Sensor
from snaphdr.simulation import Scaling, scale_scene, simulate


def tone_map_file(
    source: PathLike, output: PathLike, *, format: str | None = None, exposure: float = 0, overwrite: bool = False
) -> None:
    """Write a linear image file as a PNG or JPEG picture, `exposure` stops brighter than the fitted curve gives."""
    check_exposure(exposure)
    check_output(output, overwrite=overwrite, inputs=[source])
    ultra_hdr = format_for(output, [format] if format else PICTURE_FORMATS) == "ultrahdr"
    image = read_image(source)
    curve = ToneCurve.fit(image).brightened(exposure)
    if ultra_hdr:
        write_ultra_hdr(output, image, curve)
    else:
        write_picture(output, tone_map(image, curve))


def simulate_file(
    source: PathLike,
    output: PathLike,
    sensor: PathLike,
    *,
    seed: int = 0,
    scaling: Scaling = "percentile",
    overwrite: bool = False,
) -> None:
    """Photograph a scene file with a sensor file or a preset, and write the mosaic."""
    check_output(output, overwrite=overwrite, inputs=[source, sensor])
    suffix_of(output, MOSAIC_SUFFIXES)
    loaded = Sensor.load(sensor)
    write_mosaic(output, simulate(scale_scene(read_image(source), scaling, source), loaded, seed), loaded)
