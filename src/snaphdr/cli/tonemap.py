"""`snaphdr tonemap`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from snaphdr.cli.console import print_json, say
from snaphdr.cli.options import Json, Overwrite, Threads


def tonemap(
    image: Annotated[Path, typer.Argument(help="A linear image: EXR, HDR, float TIFF, PFM or npy.", readable=False)],
    output: Annotated[Path, typer.Option("--output", "-o", help="A PNG or JPEG.")],
    format: Annotated[
        Literal["png", "jpg", "ultrahdr"] | None,
        typer.Option(help="ultrahdr adds a gain map for HDR displays to a JPEG.", show_default="the output's suffix"),
    ] = None,
    exposure: Annotated[float, typer.Option(metavar="STOPS", help="Make the picture brighter, or darker below 0.")] = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make a picture to look at from a linear image."""
    from snaphdr.parallel import limit_threads
    from snaphdr.pipeline.tools import tone_map_file

    with limit_threads(threads):
        tone_map_file(image, output, format=format, exposure=exposure, overwrite=overwrite)
    say(f"wrote {output}")
    if as_json:
        print_json({"input": str(image), "output": str(output)})
