"""CPU seconds per megapixel of `snaphdr.reconstruct`, beside Menon 2007 in the same run.

python benchmarks/speed.py [MEGAPIXELS]
"""

import sys
import time
from functools import partial

import numpy as np

import snaphdr
from snaphdr.methods.demosaic import menon
from snaphdr.parallel import thread_count
from snaphdr.pipeline.demo_scene import draw_scene


def frame(megapixels, sensor="dual-iso"):
    """A 4:3 mosaic of the demo's scene, repeated."""
    height, width = (round((megapixels * 1e6 / 12) ** 0.5 * side / 4) * 4 for side in (3, 4))
    scene = draw_scene()
    tile = snaphdr.simulate(scene[: len(scene) // 4 * 4, : scene.shape[1] // 4 * 4], sensor)
    return np.pad(
        tile[:height, :width], [(0, max(n - m, 0)) for n, m in zip((height, width), tile.shape, strict=True)], "wrap"
    )


def timed(work):
    """CPU and wall seconds."""
    cpu, wall = time.process_time(), time.perf_counter()
    work()
    return time.process_time() - cpu, time.perf_counter() - wall


def main(megapixels=12.0):
    mosaic = frame(megapixels)
    jobs = {"Menon 2007": partial(menon, mosaic / mosaic.max())}
    for model in ("default", "fast"):
        for threads in sorted({1, thread_count()}):
            jobs[f"{model}, {threads} thread(s)"] = partial(
                snaphdr.reconstruct, mosaic, "dual-iso", model=model, threads=threads
            )
    best = {name: np.min([timed(work) for _ in range(3)], 0) * 1e6 / mosaic.size for name, work in jobs.items()}
    print(f"{mosaic.size / 1e6:.1f} MP, best of three\n")
    print("| Method | CPU s/MP | Wall s/MP | Times Menon's speed, by CPU |\n|---|--:|--:|--:|")
    for name, (cpu, wall) in best.items():
        print(f"| {name} | {cpu:.3f} | {wall:.3f} | {best['Menon 2007'][0] / cpu:.2f} |")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
