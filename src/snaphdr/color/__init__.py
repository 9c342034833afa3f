"""Colour spaces and tone curves."""

from snaphdr.color.spaces import (
    ACES,
    LUMINANCE,
    REC709,
    REC2020,
    Chromaticities,
    Matrix,
    camera_to_rgb,
    conversion_matrix,
    rgb_to_xyz,
)
from snaphdr.color.tone import ToneCurve, mu_law, srgb_encode, tone_map

__all__ = [
    "ACES",
    "LUMINANCE",
    "REC709",
    "REC2020",
    "Chromaticities",
    "Matrix",
    "ToneCurve",
    "camera_to_rgb",
    "conversion_matrix",
    "mu_law",
    "rgb_to_xyz",
    "srgb_encode",
    "tone_map",
]
