"""Scores of an estimate against the truth. Both are (H, W, 3) linear RGB in which 1.0 is white."""

from snaphdr.metrics.maps import ERROR_COLORS, THRESHOLDS, error_curve, error_map, error_picture
from snaphdr.metrics.pixelwise import DEFAULT_PEAK, cpsnr, g_cpsnr, ln_mse, pu21_psnr
from snaphdr.metrics.scoring import (
    DEFAULT_PPD,
    METRICS,
    Reference,
    check_viewing,
    compare,
    describe_viewing,
    hdr_vdp,
    l_cpsnr,
    metric_keys,
)

__all__ = [
    "DEFAULT_PEAK",
    "DEFAULT_PPD",
    "ERROR_COLORS",
    "METRICS",
    "THRESHOLDS",
    "Reference",
    "check_viewing",
    "compare",
    "cpsnr",
    "describe_viewing",
    "error_curve",
    "error_map",
    "error_picture",
    "g_cpsnr",
    "hdr_vdp",
    "l_cpsnr",
    "ln_mse",
    "metric_keys",
    "pu21_psnr",
]
