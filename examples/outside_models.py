"""Other people's models in the paper's two comparison frameworks. From the top of the repository:

pip install demosaicnet "setuptools<81"
snaphdr evaluate SCENES --sensor me-cfa \
    --method demosaic:examples.outside_models:demosaicnet --method interpolate:examples.outside_models:bicubic
"""

from functools import cache

import numpy as np
from scipy.ndimage import zoom


@cache
def _demosaicnet():
    from demosaicnet import BayerDemosaick

    return BayerDemosaick().eval()


def demosaicnet(mosaic):
    """Gharbi et al. (2016). It takes GRBG as three sparse planes, and cuts 31 pixels from each side."""
    import torch
    from demosaicnet import bayer

    padded = np.pad(mosaic, [(32, 32), (31, 31)], "reflect")  # An odd number of columns turns RGGB into GRBG.
    with torch.no_grad():
        rgb = _demosaicnet()(torch.from_numpy(bayer(np.stack([padded] * 3)))[None])
    return rgb[0, :, 1:-1].permute(1, 2, 0).numpy()


def bicubic(image, factor):
    """Stands where a super-resolution network such as EDSR would: (h, w, 3) in, `factor` times larger out."""
    planes = [zoom(plane, factor, order=3, mode="nearest", grid_mode=True) for plane in image.transpose(2, 0, 1)]
    return np.stack(planes, -1)
