"""`snaphdr demo`"""

from pathlib import Path
from typing import Annotated

import typer

from snaphdr.cli.console import print_json
from snaphdr.cli.options import Json, SensorName


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("snaphdr-demo"),
    sensor: SensorName = "dual-iso",
    as_json: Json = False,
) -> None:
    """Draw a scene, photograph it with a simulated sensor, and reconstruct it."""
    from snaphdr.pipeline.demo import FILES, run_demo

    score = run_demo(output, sensor)
    if as_json:
        print_json({"sensor": sensor, "g_cpsnr": score, "files": [str(output / name) for name in FILES]})
        return
    print(f"Reconstructed one {sensor} frame, at {score:.1f} dB G-CPSNR against the scene.")
    for name, what in FILES.items():
        print(f"  {output / name}: {what}")
