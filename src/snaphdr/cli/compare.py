"""`snaphdr compare`."""

from pathlib import Path
from typing import Annotated

import typer

from snaphdr.cli.console import print_json
from snaphdr.cli.options import Json, Overwrite, Threads

Peak = Annotated[float, typer.Option(metavar="CD_M2", help="The luminance of 1.0, for HDR-VDP and PU21-PSNR.")]
Ppd = Annotated[float, typer.Option(metavar="N", help="Pixels in one degree of view, for HDR-VDP.")]
METRIC_HELP = "cpsnr, g_cpsnr, l_cpsnr, hdr_vdp, ln_mse or pu21_psnr; or quick, paper or all. May repeat."


def compare(
    estimate: Annotated[Path, typer.Argument(help="The linear image to score.")],
    truth: Annotated[Path, typer.Argument(help="What it should have been, on the same scale.")],
    metric: Annotated[list[str] | None, typer.Option("--metric", help=METRIC_HELP, show_default="all")] = None,
    peak: Peak = 1000,
    ppd: Ppd = 30,
    error_map: Annotated[Path | None, typer.Option(help="Also draw where the errors are, as PNG or JPEG.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    threads: Threads = None,
) -> None:
    """Score one whole image against another. Nothing is scaled, clipped or cropped."""
    from snaphdr import __version__, metrics
    from snaphdr.errors import InputError
    from snaphdr.files import check_output
    from snaphdr.io import PICTURE_SUFFIXES, read_image, write_picture
    from snaphdr.io.output import suffix_of
    from snaphdr.parallel import limit_threads

    keys = metrics.metric_keys(metric or "all")
    metrics.check_viewing(peak, ppd)
    if error_map:
        suffix_of(error_map, PICTURE_SUFFIXES)
        check_output(error_map, overwrite=overwrite, inputs=(estimate, truth))
    with limit_threads(threads):
        images = read_image(estimate), read_image(truth)
        try:
            scores = metrics.compare(*images, keys, peak=peak, ppd=ppd)
        except InputError as error:
            raise InputError(f"{estimate} against {truth}: {error}") from None
        if error_map:
            write_picture(error_map, metrics.error_picture(metrics.error_map(*images)))
    height, width, _ = images[1].shape
    if as_json:
        conditions = {"peak": peak, "ppd": ppd, "width": width, "height": height, "version": __version__}
        print_json({**scores, "conditions": conditions})
        return
    for key, score in scores.items():
        described = metrics.METRICS[key]
        print(f"{described.label:<10} {format(score, described.style):>8} {described.unit}".rstrip())
    print(f"{width} x {height} pixels. {metrics.describe_viewing(peak, ppd)}")
