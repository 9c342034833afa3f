"""Sensors whose response bends before it stops. Pixels in the bend are too dark, and must count as clipped."""

import numpy as np

from snaphdr.calibration.ratios import drift_of
from snaphdr.calibration.sampling import Floats, Indices, Sample
from snaphdr.calibration.windows import Survey
from snaphdr.sensor import Sensor

_EDGES = np.array([0.4, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0])
_LARGEST_SAG = 0.03


def below_shoulder(sample: Sample, sensor: Sensor, layout: Indices) -> Floats:
    """The sensor's clip levels over its period, lowered to where an exposure falls behind the one beneath it."""
    black, clip = sensor.cell("black"), sensor.cell("clip").copy()
    windows = Survey(sample, sample.map(clip), float((clip - black).mean()), taps=2).windows(sensor.black)
    numbers, gains = layout.flat[windows.places], np.unique(sensor.gains)
    for number in range(1, len(gains)):
        own = sensor.cell("gains") == gains[number]
        dark, bright = windows.pooled(numbers == number - 1), windows.pooled(numbers == number)
        use = dark.usable & bright.usable & (dark.level > 0) & (bright.variance < (0.05 * bright.level) ** 2)
        bins = np.digitize(bright.level[use] / (clip - black)[own].min(), _EDGES) - 1
        ratios = [(bright.level[use] / dark.level[use])[bins == index] for index in range(len(_EDGES) - 1)]
        if min(map(len, ratios)) < 5:
            continue
        sag = 1 - np.array([np.median(ratio) for ratio in ratios]) / np.median(ratios[0])
        first = dark[use][bins == 0]
        drift = drift_of(ratios[0] / np.median(ratios[0]) - 1, first.variance / first.level**2)
        # A ratio that drifts over the frame may change with the light too, but not ever faster towards the top.
        if sag[-1] > max(0.08, 3 * drift) and sag[-1] > 1.5 * sag[-2] > 0 and (np.abs(sag[:3]) < sag[-1] / 4).all():
            clip[own] = (black + _EDGES[np.flatnonzero(sag < _LARGEST_SAG)[-1] + 1] * (clip - black))[own]
    return clip
