"""The intermediate images of the paper's Figs. 2 and 3."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from snaphdr.capture import Image, as_mosaic
from snaphdr.files import PathLike
from snaphdr.methods.frame import Frame
from snaphdr.methods.learned import run_model
from snaphdr.methods.method import Method
from snaphdr.methods.model_file import load_model
from snaphdr.methods.readout import Floats
from snaphdr.sensor import Sensor, spread


@dataclass(frozen=True, eq=False)
class PaperSteps:
    """Attributes:
    raw: (H, W) the mosaic from 0 to 1 (Fig. 3a).
    irradiance: (H, W) after equation 4 (Fig. 3b).
    corrected: (H, W) after the pixel correction of equation 5 (Fig. 3c).
    ldr: (exposures, H, W, 3) from LDR-I-Net, in order of rising gain.
    tentative: (H, W, 3) their merge (equation 3).
    luminance: (H, W) the tentative luminance (equation 2).
    normalised: (H, W, 3) the output of LN-Net.
    image: (H, W, 3) the result (equation 9).
    """

    raw: Floats
    irradiance: Floats
    corrected: Floats
    ldr: Floats
    tentative: Image
    luminance: Floats
    normalised: Image
    image: Image


def paper_steps(mosaic: ArrayLike, sensor: Sensor | PathLike, model: PathLike = "paper") -> PaperSteps:
    """Run the method of Suda et al. and keep every step. It is for study, and runs the networks once an image."""
    mosaic, sensor = as_mosaic(mosaic), Sensor.load(sensor)
    Method("paper", model).check(sensor)
    loaded, frame = load_model(model), Frame(mosaic, sensor)
    images = {name: run_model(loaded, frame, output=name) for name in loaded.interface.outputs}
    black, white, gains = (spread(tile, mosaic.shape) for tile in (sensor.black, sensor.white, sensor.gains))
    raw = (mosaic - black) / (white - black)
    return PaperSteps(
        raw=raw.astype(np.float32),
        irradiance=(raw / gains).astype(np.float32),
        corrected=images["corrected"][..., 0],
        ldr=np.stack([image for name, image in images.items() if name.startswith("ldr")]),
        tentative=images["tentative"],
        luminance=images["luminance"][..., 0],
        normalised=images["image"] / images["luminance"],
        image=images["image"],
    )
