"""Draw the pictures of the docs from CC0 scenes of the test set.

python benchmarks/figures.py SCENES docs/images
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from quality import chart

import snaphdr
from snaphdr.color import ToneCurve, tone_map
from snaphdr.evaluation import load_scene
from snaphdr.pipeline.demo import as_recorded

CROPS = [("leadenhall_market", "me-cfa", 120, 420), ("shanghai_bund", "dual-iso", 130, 330)]
METHODS = {"Correction + Menon": ("demosaic", "menon"), "fast": ("network", "fast"), "default": ("network", "default")}


def labelled(picture, text, zoom=1):
    image = Image.fromarray(
        np.pad(picture.repeat(zoom, 0).repeat(zoom, 1), [(22, 4), (2, 2), (0, 0)], constant_values=255)
    )
    ImageDraw.Draw(image).text((4, 3), text, "black", ImageFont.load_default(15))
    return np.asarray(image)


def crops(scene, sensor, top, left):
    mosaic, curve = snaphdr.simulate(scene, sensor), ToneCurve.fit(scene)
    images = {f"Truth ({sensor})": scene} | {
        name: snaphdr.reconstruct(mosaic, sensor, *how) for name, how in METHODS.items()
    }
    return np.hstack(
        [labelled(tone_map(image[top : top + 48, left : left + 64], curve), name, 4) for name, image in images.items()]
    )


def before_and_after(scene):
    mosaic = snaphdr.simulate(scene, "dual-iso")
    pictures = {
        "One simulated Dual ISO frame": as_recorded(mosaic, snaphdr.Sensor.load("dual-iso")),
        "snaphdr's result, tone-mapped": tone_map(snaphdr.reconstruct(mosaic, "dual-iso")),
    }
    return np.hstack([labelled(picture[60:230, 380:640], name, 2) for name, picture in pictures.items()])


def main(scenes, folder):
    def load(name):
        return load_scene(Path(scenes, f"{name}.exr"))

    rows = [crops(load(name), *where) for name, *where in CROPS]
    Image.fromarray(np.vstack([*rows, crops(chart(), "dual-iso", 70, 60)])).save(
        Path(folder, "crops.png"), optimize=True
    )
    Image.fromarray(before_and_after(load("leadenhall_market"))).save(Path(folder, "before-after.png"), optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
