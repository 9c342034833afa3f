"""What the average scores hide: flat fields, level edges, calibration errors, unusual layouts and moving phases.

python benchmarks/quality.py SCENES [MODEL] [flats] [edges] [errors] [layouts] [phases]
"""

import sys

import numpy as np

import snaphdr
from snaphdr import Sensor
from snaphdr.calibration import find_defects
from snaphdr.evaluation import load_scene, scene_paths
from snaphdr.metrics import g_cpsnr
from snaphdr.sensor.presets import NONA_BAYER, PRESETS, X_TRANS, ZIGZAG

NOISE = {"black": 256, "white": 4351, "shot_variance": 1e-4, "read_variance": 2e-7}
LAYOUTS = {
    "Zigzag, ratio 16": Sensor("RGGB", 16**ZIGZAG, **NOISE),
    "X-Trans, rows 1, 1, 8, 8": Sensor(X_TRANS, [[1], [1], [8], [8]], **NOISE),
    "3x3 cells of 1, 4, 16": Sensor(NONA_BAYER, [[1, 4, 16], [4, 16, 1], [16, 1, 4]], **NOISE),
    "Random 1, 4, 16, period 16": Sensor("RGGB", 4 ** np.random.default_rng(7).integers(3, size=(16, 16)), **NOISE),
    "Rows 1, 1, 64, 64": Sensor("RGGB", [[1], [1], [64], [64]], **NOISE),
}
PHASES = {"me-cfa": [(0, 0), (0, 1), (1, 2), (2, 2), (3, 1)], "dual-iso": [(row, 0) for row in range(4)]}


def changed(sensor, **fields):
    return Sensor(**sensor.to_dict() | fields)


def score(estimate, truth):
    return g_cpsnr(estimate[8:-8, 8:-8].clip(0, 1), truth[8:-8, 8:-8].clip(0, 1))


def flat_errors(sensor, model, color, slope):
    """The worst ripple or bias of one noise-free field, as a share of its limit.

    The limit is 0.3% where each colour's best unclipped exposure holds 500 codes, and else one such code.
    """
    steps = np.linspace(-0.5, 0.5, 48)
    scene = np.multiply.outer(1 + slope * (steps[:, None] + 0.5 * steps), color)
    mosaic = snaphdr.simulate(scene, changed(sensor, shot_variance=0, read_variance=0))
    error = (snaphdr.reconstruct(mosaic, sensor, model=model) - scene)[8:-8, 8:-8]
    by_place = error.reshape(8, 4, 8, 4, 3).mean((0, 2))
    bias = by_place.mean((0, 1))
    worst = np.maximum(np.abs(bias), np.abs(by_place - bias).max((0, 1)))
    gains, span = np.unique(sensor.gains), (sensor.white - sensor.black).max()
    code = 1 / (span * np.array([gains[gains * top < 0.995].max(initial=1) for top in scene.max((0, 1))]))
    return (worst / (0.003 * color if (color / code).min() >= 500 else np.maximum(code, 0.003 * color))).max()


def flats(scenes, model):
    print("| Sensor | Fields within the limit | Median share of the limit | Worst |\n|---|--:|--:|--:|")
    for name in PRESETS:
        rng = np.random.default_rng(0)
        levels = [*np.geomspace(2**-11, 0.93, 90), *np.outer([1 / 16, 1 / 4], np.linspace(0.96, 1.04, 15)).flat]
        tints = 2 ** -(rng.uniform(0, 3, (len(levels), 3)) * rng.integers(2, size=(len(levels), 1)))
        colors = np.array(levels)[:, None] * tints / tints.max(1, keepdims=True)
        shares = np.array([flat_errors(Sensor.load(name), model, c, 0.06 * (i % 2)) for i, c in enumerate(colors)])
        print(f"| {name} | {np.mean(shares < 1):.0%} | {np.median(shares):.2f} | {shares.max():.2f} |")


def chart(side=256):
    """Edges and lines a pixel wide, 1 to 8 degrees from level, bright enough to clip Dual ISO's high gain."""
    y, x = (np.mgrid[: 4 * side, : 4 * side] + 0.5) / 4
    slope = np.tan(np.radians(2 ** np.floor(y / side * 4)))
    phase = (y + slope * x) % 32
    level = np.where((phase < 12) | (np.abs(phase - 22) < 0.5), 0.6, 0.12)
    return np.multiply.outer(level.reshape(side, 4, side, 4).mean((1, 3)), [0.9, 1, 0.8]).astype("f4")


def edges(scenes, model):
    print("| Method | G-CPSNR on the chart |\n|---|--:|")
    mosaic = snaphdr.simulate(chart(), "dual-iso")
    for method, choice in (("demosaic", "bilinear"), ("demosaic", "menon"), ("network", model)):
        print(f"| {choice} | {score(snaphdr.reconstruct(mosaic, 'dual-iso', method, choice), chart()):.2f} |")


def errors(scenes, model):
    true = Sensor.load("dual-iso")
    told = {
        "None": true,
        **{f"Gain {f - 1:+.0%}": changed(true, gains=[[1], [1], [16 * f], [16 * f]]) for f in (0.97, 1.03)},
        **{f"Black {n:+} codes": changed(true, black=2048 + n) for n in (-2, 2)},
        **{
            f"Variance times {f:g}": changed(
                true, shot_variance=true.shot_variance * f, read_variance=true.read_variance * f
            )
            for f in (0.25, 4)
        },
    }
    rows = {name: [] for name in [*told, "One hot pixel in 10,000, repaired"]}
    for scene in scenes:
        mosaic = snaphdr.simulate(scene, true)
        results = [snaphdr.reconstruct(mosaic, sensor, model=model) for sensor in told.values()]
        mosaic[np.random.default_rng(0).random(mosaic.shape) < 1e-4] = 18431
        results.append(snaphdr.reconstruct(mosaic, true, model=model, missing=find_defects(mosaic, true)))
        for row, result in zip(rows.values(), results, strict=True):
            row.append(score(result, scene))
    print("| Error | Change in G-CPSNR |\n|---|--:|")
    for name, row in list(rows.items())[1:]:
        print(f"| {name} | {np.mean(row) - np.mean(rows['None']):+.2f} |")


def layouts(scenes, model):
    print(f"| Layout | Correction and bilinear | {model} |\n|---|--:|--:|")
    for name, sensor in LAYOUTS.items():
        frames = [(snaphdr.simulate(scene, sensor), scene) for scene in scenes]
        means = [
            np.mean([score(snaphdr.reconstruct(mosaic, sensor, *how), scene) for mosaic, scene in frames])
            for how in (("demosaic", "bilinear"), ("network", model))
        ]
        print(f"| {name} | {means[0]:.2f} | {means[1]:.2f} |")


def phases(scenes, model):
    """Flicker is the range of a scene's mean brightness over the phases, as a share of it."""
    print("| Sensor | Range of G-CPSNR | Flicker, median | Least | Worst |\n|---|--:|--:|--:|--:|")
    for name, shifts in PHASES.items():
        scores, means = np.empty((2, len(shifts), len(scenes)))
        for index, shift in enumerate(shifts):
            sensor = Sensor.load(name).shifted(*shift)
            results = [snaphdr.reconstruct(snaphdr.simulate(scene, sensor), sensor, model=model) for scene in scenes]
            scores[index] = list(map(score, results, scenes, strict=True))
            means[index] = [result.mean(dtype=np.float64) for result in results]
        flicker = np.quantile(np.ptp(means, 0) / means.mean(0), [0.5, 0, 1])
        print(f"| {name} | {np.ptp(scores.mean(1)):.2f} |", *(f"{share:.2%} |" for share in flicker))


def main(folder, model="default", *parts):
    scenes = [load_scene(path) for path in scene_paths(folder)]
    for part in (flats, edges, errors, layouts, phases):
        if not parts or part.__name__ in parts:
            part(scenes, model)
            print()


if __name__ == "__main__":
    main(*sys.argv[1:])
