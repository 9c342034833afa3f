"""From a frame to its sensor, and repairs that need nothing but the two."""

from snaphdr.calibration.defects import find_defects
from snaphdr.calibration.frames import align, calibrate
from snaphdr.calibration.report import Calibration, Exposure, Source
from snaphdr.calibration.stripes import correct_stripes

__all__ = ["Calibration", "Exposure", "Source", "align", "calibrate", "correct_stripes", "find_defects"]
