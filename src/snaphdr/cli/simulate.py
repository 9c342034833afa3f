"""`snaphdr simulate`"""

from pathlib import Path
from typing import Annotated

import typer

from snaphdr.cli.console import print_json, say
from snaphdr.cli.options import Json, Overwrite, Scale, Seed, SensorName, Threads


def simulate(
    scene: Annotated[Path, typer.Argument(help="A linear image: EXR, HDR, float TIFF, PFM or npy.", readable=False)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The mosaic: npy, PNG, PGM, TIFF or DNG.")],
    sensor: SensorName,
    seed: Seed = 0,
    scale: Scale = "percentile",
    threads: Threads = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Photograph a scene with a simulated sensor, and write its raw codes."""
    from snaphdr.parallel import limit_threads
    from snaphdr.pipeline.tools import simulate_file

    with limit_threads(threads):
        simulate_file(scene, output, sensor, seed=seed, scaling=scale, overwrite=overwrite)
    say(f"wrote {output}")
    if as_json:
        print_json({"input": str(scene), "output": str(output), "sensor": sensor, "seed": seed, "scale": scale})
