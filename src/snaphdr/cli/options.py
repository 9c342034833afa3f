"""Options that several commands share."""

from typing import Annotated, Literal

import typer

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Threads = Annotated[int | None, typer.Option(min=1, help="Most threads to use.", show_default="all cores")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
SensorName = Annotated[
    str, typer.Option("--sensor", help="A sensor file, or a preset: me-cfa, dual-iso, quad-bayer, bayer.")
]
Scale = Annotated[
    Literal["percentile", "max", "none"],
    typer.Option(help="What becomes 1.0 in each scene: its 99.9th percentile, its maximum, or 1.0 as stored."),
]
Device = Annotated[Literal["cpu", "cuda"], typer.Option(help="Where the network runs.")]
