"""`snaphdr download`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from snaphdr.cli.console import print_json, progress_bar, say
from snaphdr.cli.options import Json


def download(
    source: Annotated[Literal["funt", "kalantari", "polyhaven"], typer.Argument(help="The data set.")],
    folder: Annotated[Path | None, typer.Argument(help="Where to put it.", show_default="the data set's name")] = None,
    scene: Annotated[list[str] | None, typer.Option(help="Poly Haven's name for a scene. May repeat.")] = None,
    count: Annotated[
        int | None, typer.Option(min=1, help="How many Poly Haven scenes, oldest first.", show_default="all")
    ] = None,
    resolution: Annotated[str, typer.Option(help="Poly Haven's name for a size: 1k, 2k, 4k and so on.")] = "1k",
    mirror: Annotated[str | None, typer.Option(metavar="URL", help="Use this address instead of the source's.")] = None,
    as_json: Json = False,
) -> None:
    """Fetch public HDR scenes for `evaluate` and `train`. Finished files are skipped."""
    from snaphdr.evaluation import sources

    folder = folder or Path(source)
    say(sources.CREDITS[source])
    files = sources.download(
        source,
        folder,
        scenes=scene or (),
        count=count,
        resolution=resolution,
        mirror=mirror,
        meter=lambda name: progress_bar(f"{name} (MB)"),
    )
    fetched, skipped = ([str(path) for path, new in files.items() if new == wanted] for wanted in (True, False))
    if as_json:
        print_json({"folder": str(folder), "fetched": fetched, "skipped": skipped})
    else:
        print(f"{folder}: {len(fetched)} fetched, {len(skipped)} already there")
