"""The sensors of a training run, and what they record."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from snaphdr.methods.layout import standard_sensor
from snaphdr.methods.readout import MISSING, Response
from snaphdr.sensor import PRESETS, Sensor, spread
from snaphdr.sensor.presets import NONA_BAYER, X_TRANS, ZIGZAG
from snaphdr.simulation import expose
from snaphdr.training.networks.base import Batch

_PRESET_SHARES = {"me-cfa": 0.2, "dual-iso": 0.15, "quad-bayer": 0.15, "bayer": 0.2}
_FAMILIES = {"blocks": 0.12, "rows": 0.24, "quad": 0.16, "plain": 0.10, "zigzag": 0.09, "scatter": 0.11, "other": 0.18}
_BANK_SIZE = 1500


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _random_layout(rng: np.random.Generator, family: str) -> tuple[Sequence[str], NDArray[np.float64]]:
    """Colours, and each pixel's share of the whole range of exposures."""
    uneven = rng.permutation([0, *rng.random(2), 1]).reshape(2, 2)
    square = np.array([[[0, 0.5], [0.5, 1]], [[0, 1], [1, 0]], uneven][rng.choice(3, p=[0.45, 0.2, 0.35])])
    rows, none = np.array([[0.0], [0], [1], [1]]), np.zeros((1, 1))
    if family == "scatter":  # Each of the four Bayer sites has its own arrangement.
        sites = [rng.permutation(square.ravel()).reshape(2, 2) for _ in range(4)]
        return "RGGB", np.reshape(sites, (2, 2, 2, 2)).transpose(2, 0, 3, 1).reshape(4, 4)
    if family == "other":
        scattered = rng.integers(0, 3, (12, 12)) / 2
        choices = [(X_TRANS, none), (X_TRANS, rows), (X_TRANS, square), (X_TRANS, scattered), ("RGGB", scattered)]
        choices += [
            (NONA_BAYER, none),
            (NONA_BAYER, rng.permutation(np.arange(9) // 3).reshape(3, 3) / 2),
            (NONA_BAYER, square),
        ]
        return choices[rng.integers(len(choices))]
    if family == "quad":
        return "quad-RGGB", [square, none, np.array([[0.0], [1]])][rng.choice(3, p=[0.8, 0.12, 0.08])]
    if family == "zigzag":
        return "RGGB", ZIGZAG ^ np.tile(np.diag(rng.integers(2, size=2)), (2, 2))
    tile = {"blocks": np.kron(square, np.ones((2, 2))), "rows": rows, "plain": none}[family]
    return "RGGB", np.roll(tile, rng.integers(4, size=2), (0, 1))


def random_sensor(rng: np.random.Generator) -> Sensor:
    """A preset, or a layout of a known or an unknown kind with ratios up to 64 and any noise and bit depth."""
    if (
        name := rng.choice([*_PRESET_SHARES, ""], p=[*_PRESET_SHARES.values(), 1 - sum(_PRESET_SHARES.values())])
    ) in PRESETS:
        return Sensor.load(str(name))
    family = str(rng.choice(list(_FAMILIES), p=list(_FAMILIES.values())))
    colors, shares = _random_layout(rng, family)
    gains = (16 if rng.random() < 0.25 else _log_uniform(rng, 2, 64)) ** (shares - shares.min())
    if rng.random() < 0.2:
        return Sensor(colors, gains, white=rng.choice([255, 255, 1023, 4095, 16383, 65535]))
    span = rng.choice([255, 1023, 4095, 16383], p=[0.07, 0.31, 0.31, 0.31])
    shot, read = _log_uniform(rng, 1e-5, 1.5e-3), _log_uniform(rng, 1e-8, 4e-6)
    black = span // 16 * (rng.random() < 0.9)
    if rng.random() < (0.85 if family == "rows" else 0.15):  # Amplified, not exposed longer.
        amplified = read * (1 + (gains / _log_uniform(rng, 2, 16)) ** 2)
        return Sensor(colors, gains, black, black + span, None, shot * gains / 4, amplified)
    return Sensor(colors, gains, black, black + span, None, shot, read)


class Camera:
    """Photographs patches with one sensor, or with a random one each, all in their standard pose."""

    def __init__(self, sensor: Sensor | None, patch: int, imperfect: bool, seed: int, device: str) -> None:
        rng = np.random.default_rng(seed)
        if sensor is None:
            drawn = [random_sensor(rng) for _ in range(_BANK_SIZE)]
            posed = {sensor: standard_sensor(sensor) for sensor in set(drawn)}
            sensors = [posed[sensor] for sensor in drawn]
        else:
            sensors = [sensor]
        self._quantise = bool(sensors[0].white.min() > 1)
        self._patch, self._imperfect, self._random = patch, imperfect, sensor is None
        side = patch if sensor else 24  # All random layouts repeat within 24 pixels.
        # Windows start on multiples of 8, so periods such as 6 reach a general network in several phases.
        origins = 8 * rng.integers(3, size=(len(sensors), 2)) * self._random
        tiles = [self._tiles(sensor, side, origin) for sensor, origin in zip(sensors, origins, strict=True)]
        self._bank = torch.from_numpy(np.array(tiles, np.float32)).to(device)

    def _tiles(self, sensor: Sensor, side: int, origin: tuple[int, int]) -> list[NDArray[np.float32]]:
        response = Response.of(sensor, self._quantise)
        stretch = (sensor.cell("white") - sensor.cell("black")) / response.span
        true = response.black, response.span, sensor.cell("read_variance") * stretch**2
        return [*response.maps((side, side), origin), *(spread(tile, (side, side), origin) for tile in true)]

    def __call__(self, truth: Tensor, still: Tensor, fills_missing: bool) -> Batch:
        """`still` (N, 1, 1, 1) is true for patches to record without noise."""
        count, device = len(truth), truth.device
        bank = self._bank[torch.randint(len(self._bank), (count,), device=device)] if self._random else self._bank
        for axis in (3, 2):  # Several times faster than `repeat`.
            bank = torch.cat([bank] * -(-self._patch // bank.shape[axis]), axis).narrow(axis, 0, self._patch)
        maps, black, span, read = bank.split([6, 1, 1, 1], 1)
        gain, shot = maps[:, 3:4], maps[:, 4:5]
        light = (truth * maps[:, :3]).sum(1, keepdim=True)
        noise, offset = torch.randn_like(light) * ~still, torch.zeros_like(black)

        if self._imperfect:  # The true sensor differs from what the network is told.

            def error(size: float, share: float) -> Tensor:
                chosen = (torch.rand(count, 1, 1, 1, device=device) < share) & ~still
                return size * torch.randn(count, 1, 1, 1, device=device) * chosen

            noise = noise * error(0.45, 0.35).clamp(-0.8, 0.8).exp()
            longer = gain.log() / gain.log().amax((2, 3), keepdim=True).clamp(min=1e-3)
            gain = gain * (1 + error(0.025, 0.25) * longer)
            noise_codes = read.sqrt() * span
            offset = error(0.35, 0.45) * noise_codes.amin((2, 3), keepdim=True)
            offset = offset + error(0.12, 0.1) * longer * noise_codes

        levels = {"black": black + offset, "white": black + span + offset, "clip": black + span}
        codes = expose(
            light, noise, gains=gain, shot_variance=shot, read_variance=read, quantise=self._quantise, **levels
        )
        x = ((codes - black) / span).clamp(-1, 1)
        if self._imperfect and fills_missing:
            x = torch.where(_random_defects(x), MISSING, x)
        return Batch(x, maps, truth)


def _random_defects(x: Tensor) -> Tensor:
    """Lone pixels, as dense as focus pixels at most, and now and then a whole row or column."""
    count, _, height, width = x.shape

    def chance(*shape: int) -> Tensor:
        return torch.rand(count, 1, *shape, device=x.device)

    lone = chance(height, width) < 0.03 * chance(1, 1) ** 2
    lines = (chance(height, 1) < 0.003) | (chance(1, width) < 0.003)
    return (lone | lines) & (chance(1, 1) < 0.15)
