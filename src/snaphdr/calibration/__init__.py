"""From a frame to its sensor, and repairs that need nothing but the two."""

from snaphdr.calibration.report import Calibration, Exposure, Source

__all__ = ["Calibration", "Exposure", "Source"]
