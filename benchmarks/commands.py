"""Time and memory of whole commands, and the time of each public function, on a small and a large frame.

python benchmarks/commands.py [MEGAPIXELS...]
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from speed import frame, timed

import snaphdr
from snaphdr import io
from snaphdr.calibration import calibrate, correct_stripes, find_defects
from snaphdr.metrics import METRICS


def command(*arguments):
    """CPU seconds, wall seconds and peak megabytes."""
    # A small process starts it, since Linux counts the parent's memory into a child's peak.
    watcher = "import os, sys; _, status, use = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); "
    watcher += "print(); print(use.ru_utime + use.ru_stime, use.ru_maxrss / 1e3); sys.exit(bool(status))"
    began = time.perf_counter()
    words = [sys.executable, "-S", "-c", watcher, sys.executable, "-m", "snaphdr", *map(str, arguments)]
    cpu, peak = map(float, subprocess.run(words, capture_output=True, check=True).stdout.splitlines()[-1].split())
    return f"{cpu:.2f} ({time.perf_counter() - began - 0.01:.2f} wall, {peak:.0f} MB)"


def measure(megapixels):
    mosaic, sensor, rows = frame(megapixels), snaphdr.Sensor.load("dual-iso"), {}

    def call(name, function, *arguments, **options):
        rows[name] = f"{timed(partial(function, *arguments, **options))[0]:.2f}"

    io.write_mosaic("in.dng", mosaic, sensor)
    image = snaphdr.reconstruct(mosaic, sensor, model="fast")
    cpu, wall = timed(partial(snaphdr.reconstruct, mosaic, sensor))
    rows["reconstruct(), first call"] = f"{cpu:.2f} ({wall:.2f} wall)"
    for suffix in ("exr", "dng"):
        rows[f"snaphdr reconstruct, DNG to {suffix.upper()}"] = command("reconstruct", "in.dng", "-o", f"out.{suffix}")
    rows["snaphdr inspect"] = command("inspect", "in.dng")
    rows["snaphdr simulate"] = command("simulate", "out.exr", "-o", "simulated.dng", "--sensor", "dual-iso")
    rows["snaphdr tonemap"] = command("tonemap", "out.exr", "-o", "out.jpg")
    capture = io.read_capture("in.dng")
    call("simulate()", snaphdr.simulate, image, sensor)
    call("calibrate()", calibrate, capture)
    call("find_defects()", find_defects, mosaic, sensor)
    call("correct_stripes()", correct_stripes, capture, sensor)
    call("tone_map()", snaphdr.tone_map, image)
    for suffix in ("exr", "hdr", "tiff", "pfm", "npy"):
        call(f"write {suffix}", io.write_image, f"image.{suffix}", image)
        call(f"read {suffix}", io.read_image, f"image.{suffix}")
    other = frame(megapixels, "me-cfa")
    for method in ("ensemble", "demosaic", "interpolate", "paper"):
        call(f"reconstruct(method={method})", snaphdr.reconstruct, other, "me-cfa", method)
    truth = image.clip(0, 1)
    for key, metric in METRICS.items():
        call(metric.label, snaphdr.compare, image, truth, metrics=[key])
    return rows


def main(sizes):
    columns = []
    for megapixels in sizes:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            columns.append(measure(megapixels))
            os.chdir(Path(folder).parent)
    print(f"snaphdr --help: {command('--help')}\n")
    print("| CPU seconds |", *(f"{size:g} MP |" for size in sizes), f"\n|---|{'--:|' * len(sizes)}")
    for name in columns[0]:
        print(f"| {name} |", *(f"{column[name]} |" for column in columns))


if __name__ == "__main__":
    main([float(size) for size in sys.argv[1:]] or [0.3, 24])
