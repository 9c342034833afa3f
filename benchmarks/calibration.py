"""The Monte Carlo behind docs/calibration.md: random sensors photograph scenes, and each frame is calibrated alone.

python benchmarks/calibration.py SCENES --frames 400
python benchmarks/calibration.py SCENES --frames 60 --quality
python benchmarks/calibration.py SCENES --frames 100 --drift
python benchmarks/calibration.py SCENES --frames 20 --repairs
python benchmarks/calibration.py SCENES --speed
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from snaphdr import Sensor, simulate
from snaphdr.calibration import calibrate, correct_stripes, find_defects
from snaphdr.capture import Capture
from snaphdr.errors import CalibrationError
from snaphdr.io import read_capture, read_image, write_mosaic
from snaphdr.sensor import PRESETS, spread
from snaphdr.sensor.presets import X_TRANS, ZIGZAG

LAYOUTS = ("rows", "columns", "blocks", "quads", "zigzag", "scatter", "x-trans", "none")


def random_sensor(rng, layout):
    """A sensor of one of `LAYOUTS` at a random phase, with a ratio of 3 to 30 and noise from none to a phone's."""
    squares = [[0, 1], [1, 2]], [[0, 2], [2, 0]], rng.permutation([0, 2 / 3, 4 / 3, 2]).reshape(2, 2)
    square, rows = np.array(squares[rng.integers(3)]) / 2, np.array([[0], [0], [1], [1]])
    blocks, scatter = np.kron(square, np.ones((2, 2))), np.zeros((4, 4))
    for row, column in np.ndindex(2, 2):
        scatter[row::2, column::2] = rng.permutation(square.ravel()).reshape(2, 2)
    colors, powers = {
        "rows": ("RGGB", rows),
        "columns": ("RGGB", rows.T),
        "blocks": ("RGGB", blocks),
        "quads": ("quad-RGGB", square),
        "zigzag": ("RGGB", ZIGZAG),
        "scatter": ("RGGB", scatter),
        "x-trans": (X_TRANS, [rows, blocks][rng.integers(2)]),
        "none": (["RGGB", "quad-RGGB", X_TRANS][rng.integers(3)], np.zeros((1, 1))),
    }[layout]
    if layout not in ("quads", "zigzag"):
        powers = np.roll(powers, rng.integers(4, size=2), (0, 1))
    gains = _log_uniform(rng, 3, 30) ** powers
    if rng.random() < 0.25:
        sensor = Sensor(colors, gains, white=255)
    else:
        white = int(rng.choice([1023, 4095, 16383]))
        shot, read = _log_uniform(rng, 1e-5, 6e-4), _log_uniform(rng, 1e-8, 2e-6)
        if rng.random() < 0.5:  # Amplified, not exposed longer.
            shot, read = shot * gains / 3, read * (1 + (gains / _log_uniform(rng, 3, 16)) ** 2)
        clip = round(white * rng.uniform(0.8, 0.97)) if rng.random() < 0.5 else white
        sensor = Sensor(colors, gains, (white + 1) // 16, white, clip, shot, read)
    return sensor.shifted(*rng.integers(12, size=2))


def _log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def as_capture(mosaic, sensor):
    """What a file that states only colours and levels would give."""
    return Capture(mosaic, colors=sensor.colors, black=sensor.black, white=sensor.white.max(), white_stated=True)


def through_dng(mosaic, sensor):
    """The capture that a real DNG file gives."""
    with tempfile.TemporaryDirectory() as folder:
        write_mosaic(Path(folder, "frame.dng"), mosaic, sensor)
        return read_capture(Path(folder, "frame.dng"))


def gain_error(found, true):
    """The largest error of any pixel's gain, in stops."""
    return np.abs(np.log2(spread(found.gains, (12, 12)) / spread(true.gains, (12, 12)))).max()


def drifting_frame(rng, scene):
    """A capture like a polarisation camera's behind a polariser, and its sensor with the median of each ratio.

    It has 8 bits, states no levels, and has four uneven exposures in each quad, two of them 0.4 EV apart. The ratios
    change by 20 to 50% over the frame, and a little with colour and from object to object. The scene may be exposed
    so that much of it is clipped or nearly black.
    """
    shape, order = scene.shape[:2], rng.permutation(4).reshape(2, 2)
    stops = np.cumsum([0, *rng.permutation([0.4, *rng.uniform(1.1, 2.8, 2)])])[order]
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1)) - 0.5
    objects = np.tanh(4 * (scene[..., 0] - scene[..., 2]) / (scene.sum(2) + 1e-6))
    wander = np.zeros(scene.shape)
    for number in range(4):
        field = np.tensordot(rng.standard_normal(5), [x, y, 2 * x * y, 2 * x * x, 2 * y * y], 1)
        field *= np.log2(rng.uniform(1.2, 1.5)) / np.sqrt(2) / np.ptp(np.quantile(field, [0.05, 0.95]))
        field = (field + rng.normal(0, 0.05) * objects)[..., None] + rng.normal(0, 0.06 if number else 0.15, 3)
        wander[spread(order == number, shape)] = field[spread(order == number, shape)]
    colors, black = "quad-" + rng.choice(["RGGB", "GRBG", "GBRG", "BGGR"]), rng.choice([0, 0, 0, 1, 2, 4])
    noise = _log_uniform(rng, 1e-4, 1.5e-3), (_log_uniform(rng, 0.1, 1.2) / 255) ** 2
    sensor = Sensor(colors, 2**stops, black, 255, rng.choice([254, 255]), *noise)
    cast = 2 ** rng.uniform([-1, 0, -1.5], 0)
    light = scene * cast * _log_uniform(rng, 0.08, 2) / np.median(scene) / sensor.gains.max()
    mosaic = simulate(light * 2**wander, sensor, seed=int(rng.integers(1 << 30))).astype(np.uint8)
    own = np.take_along_axis(wander, spread(sensor.channels, shape)[..., None], 2)[: shape[0] // 2 * 2]
    quads = own.reshape(-1, 2, shape[1] // 2, 2).swapaxes(1, 2).reshape(-1, 2, 2)
    typical = stops + np.median(quads - quads[:, order == 0, None], axis=0)
    return Capture(mosaic, white=255), replace(sensor, gains=2**typical)


def frames(folder, count, seed, first=0):
    """Layout, scene, sensor and mosaic of `count` frames of 0.2 megapixels."""
    paths = sorted(Path(folder).glob("*.exr"))
    for index in range(first, count):
        rng = np.random.default_rng([seed, index])
        scene = read_image(paths[rng.integers(len(paths))])
        left = rng.integers(scene.shape[1] - 640)
        # Stored scenes have few mantissa bits; mixing in a little of the neighbours makes their values continuous.
        scene = (0.9 * scene + 0.05 * np.roll(scene, 1, 0) + 0.05 * np.roll(scene, 1, 1))[:, left : left + 640]
        layout = LAYOUTS[index % len(LAYOUTS)]
        sensor = random_sensor(rng, layout)
        yield layout, scene, sensor, simulate(scene, sensor, seed=index)


def score(mosaic, sensor, scene, missing=None):
    from snaphdr import reconstruct
    from snaphdr.metrics import g_cpsnr

    estimate = reconstruct(mosaic, sensor, missing=missing)
    return g_cpsnr(estimate.clip(0, 1)[8:-8, 8:-8], scene.clip(0, 1)[8:-8, 8:-8])


def describe(name, values, unit):
    middle, high, worst = np.quantile(values, [0.5, 0.95, 1])
    print(f"{name}: mean {np.mean(values):.3f}, median {middle:.3f}, 95% {high:.3f}, worst {worst:.3f} {unit}")


def accuracy(arguments):
    gains, clips, noises, losses, refused, false_alarms = [], [], [], [], 0, 0
    for layout, scene, sensor, mosaic in frames(arguments.scenes, arguments.frames, arguments.seed):
        capture = through_dng(mosaic, sensor)
        try:
            false_alarms += calibrate(capture, sensor=sensor).sensor != sensor
        except CalibrationError:
            false_alarms += 1
        try:
            found = calibrate(capture).sensor
        except CalibrationError:
            refused += 1
            continue
        if layout != "none" or found.gains.max() > 1:
            gains.append(gain_error(found, sensor))
        if (clipped := mosaic >= sensor.clip.max()).sum() >= 10:
            clips.append(100 * np.abs(spread(found.clip, mosaic.shape)[clipped] / sensor.clip.max() - 1).max())
        noises.append(np.log2(_variance(found, mosaic) / _variance(sensor, mosaic))[~clipped].mean())
        if arguments.quality:
            losses.append(score(mosaic, sensor, scene) - score(mosaic, found, scene))
    print(f"{arguments.frames} frames: {refused} could not tell; {false_alarms} true sensors refused or changed")
    describe("gain error", gains, "EV")
    describe("clip error", clips, "%")
    describe("noise variance too high", np.maximum(noises, 0), "stops")
    describe("noise variance too low", -np.minimum(noises, 0), "stops")
    if losses:
        describe("G-CPSNR lost", losses, "dB")


def _variance(sensor, mosaic):
    black, white, shot, read = (
        spread(getattr(sensor, name), mosaic.shape) for name in ("black", "white", "shot_variance", "read_variance")
    )
    return shot * (mosaic - black).clip(0) * (white - black) + read * (white - black) ** 2 + 1 / 12


def drift(arguments):
    gains, blacks, refused = [], [], 0
    for index, (_, scene, _, _) in enumerate(frames(arguments.scenes, arguments.frames, arguments.seed)):
        capture, sensor = drifting_frame(np.random.default_rng([arguments.seed, index, 1]), scene)
        try:
            found = calibrate(capture, colors=sensor.colors).sensor
        except CalibrationError:
            refused += 1
            continue
        gains.append(gain_error(found, sensor))
        blacks.append((sensor.black.item(), found.black.item()))
    true, measured = np.transpose(blacks)
    print(f"{arguments.frames} frames: {refused} could not tell; {measured[true == 0].astype(bool).sum()} false blacks")
    describe("gain error against the median ratio", gains, "EV")
    describe("black error, where it is above 0", np.abs(measured - true)[true > 0], "codes")


def repairs(arguments):
    sensor, losses = Sensor.load("dual-iso"), {}
    for index, (_, scene, _, _) in enumerate(frames(arguments.scenes, arguments.frames, arguments.seed)):
        rng, clean = np.random.default_rng(index), simulate(scene, sensor)
        hot = np.where(rng.random(clean.shape) < 1e-4, sensor.white.max(), clean).astype(clean.dtype)
        offsets = rng.normal(0, 5, (len(clean), 1)) + rng.normal(0, 5, clean.shape[1])
        striped = np.where(clean < sensor.clip.max(), np.round(clean + offsets), clean).astype(clean.dtype)
        best = score(clean, sensor, scene)
        for name, mosaic in {"clean": clean, "hot pixels": hot, "stripes": striped}.items():
            repaired = correct_stripes(as_capture(mosaic, sensor), sensor)
            after = score(repaired, sensor, scene, find_defects(repaired, sensor))
            losses.setdefault(f"{name}, repaired", []).append(best - after)
            if mosaic is not clean:
                losses.setdefault(f"{name}, left", []).append(best - score(mosaic, sensor, scene))
    for name, values in losses.items():
        describe(name, values, "dB lost")


def speed(arguments):
    sensor = replace(Sensor(**PRESETS["dual-iso"]), clip=17000)
    scenes = [scene for _, scene, _, _ in frames(arguments.scenes, 12, arguments.seed)]
    clean = np.tile(np.vstack([simulate(scene, sensor) for scene in scenes]), (1, 10))
    offsets = np.random.default_rng(0).integers(-8, 9, sum(clean.shape), np.int16)
    striped = (clean + offsets[: len(clean), None] + offsets[len(clean) :]).astype(np.uint16)
    jobs = {
        "calibrate": lambda: calibrate(as_capture(clean, sensor)),
        "check a given sensor": lambda: calibrate(as_capture(clean, sensor), sensor=sensor),
        "find_defects": lambda: find_defects(clean, sensor),
        "correct_stripes, none found": lambda: correct_stripes(as_capture(clean, sensor), sensor),
        "correct_stripes, rows and columns": lambda: correct_stripes(as_capture(striped, sensor), sensor),
    }
    for name, job in jobs.items():
        start = time.process_time()
        job()
        print(f"{name}: {time.process_time() - start:.2f} CPU seconds at {clean.size / 1e6:.1f} MP")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", help="a folder of EXR scenes, at least 641 pixels wide")
    parser.add_argument("--frames", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quality", action="store_true", help="also reconstruct, with the true and the found sensor")
    parser.add_argument("--drift", action="store_true", help="calibrate 8-bit frames with drifting ratios instead")
    parser.add_argument("--repairs", action="store_true", help="score the repair of hot pixels and stripes instead")
    parser.add_argument("--speed", action="store_true", help="time a 24 MP frame instead")
    given = parser.parse_args()
    (speed if given.speed else repairs if given.repairs else drift if given.drift else accuracy)(given)
