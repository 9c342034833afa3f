"""The four sensors of the benchmark, as a sensor file would state them, and patterns that other sensors have."""

from typing import Any

import numpy as np

X_TRANS = ("GGRGGB", "GGBGGR", "BRGRBG", "GGBGGR", "GGRGGB", "RBGBRG")
NONA_BAYER = ("RRRGGG",) * 3 + ("GGGBBB",) * 3
ZIGZAG = np.array([[1, 0, 0, 0], [1, 1, 1, 0], [0, 0, 1, 0], [1, 0, 1, 1]])
"""Long (1) and short pixels in zigzag bands on RGGB: the two greens of each cell differ, and red and blue alternate."""

PRESETS: dict[str, dict[str, Any]] = {
    # Suda et al. (2020) show this layout only in a figure; the order of the blocks is our reading of their text.
    "me-cfa": {
        "colors": ["RG", "GB"],
        "gains": [[1, 1, 4, 4], [1, 1, 4, 4], [4, 4, 16, 16], [4, 4, 16, 16]],
        "white": 255,
    },
    "dual-iso": {
        "colors": ["RG", "GB"],
        "gains": [[1], [1], [16], [16]],
        "black": 2048,
        "white": 18431,
        "shot_variance": [[2e-5], [2e-5], [3.2e-4], [3.2e-4]],  # 2e-5 gain
        "read_variance": [[1.625e-7], [1.625e-7], [8e-7], [8e-7]],  # 1.6e-7 (1 + (gain / 8)^2)
    },
    "quad-bayer": {
        "colors": ["RRGG", "RRGG", "GGBB", "GGBB"],
        "gains": [[16, 4], [4, 1]],
        "black": 64,
        "white": 1087,
        "shot_variance": 2e-4,
        "read_variance": 3.6e-7,
    },
    "bayer": {"colors": ["RG", "GB"], "black": 256, "white": 4351, "shot_variance": 5e-5, "read_variance": 4e-8},
}
