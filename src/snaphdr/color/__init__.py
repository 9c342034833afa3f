"""Colour spaces and tone curves."""

from snaphdr.color.camera import black_body, camera_to_rgb, neutral_of_light
from snaphdr.color.spaces import (
    ACES,
    LUMINANCE,
    REC709,
    REC2020,
    Chromaticities,
    Matrix,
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
    "black_body",
    "camera_to_rgb",
    "conversion_matrix",
    "mu_law",
    "neutral_of_light",
    "rgb_to_xyz",
    "srgb_encode",
    "tone_map",
]
