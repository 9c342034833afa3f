import numpy as np
import pytest

from snaphdr.calibration import calibrate, find_defects
from snaphdr.errors import CalibrationError
from snaphdr.io import DumpFormat, read_capture
from snaphdr.sensor import PRESETS


def test_the_dual_iso_file_gives_its_known_parameters(shared):
    capture = read_capture(shared / "captures" / "canon550d_dual_iso.dng")
    sensor = calibrate(capture).sensor
    np.testing.assert_allclose(sensor.gains, [[1], [7.6], [7.6], [1]], rtol=0.002)
    np.testing.assert_allclose(sensor.black, 2048.8, atol=0.5)
    assert (sensor.clip, sensor.white) == (14200, 15000)
    assert calibrate(capture, sensor=sensor).sensor == sensor


@pytest.mark.parametrize("name", ["canon550d.dng", "canon_s40.crw", "kodak_dc120.kdc"])
def test_ordinary_files_are_ordinary_and_refuse_the_presets(shared, name):
    capture = read_capture(shared / "captures" / name)
    sensor = calibrate(capture).sensor
    assert (sensor.gains.tolist(), sensor.clip) == ([[1]], capture.white)
    assert find_defects(capture.mosaic, sensor).mean() < 3e-5
    for preset in PRESETS:
        with pytest.raises(CalibrationError, match="contradicts"):
            calibrate(capture, sensor=preset)


def test_the_chart_dump_clips_under_its_white(shared):
    capture = read_capture(shared / "captures" / "chart_1920x1080_rggb10.raw", DumpFormat(1920, 1080, 10))
    sensor = calibrate(capture, colors="RGGB").sensor
    assert (sensor.gains.tolist(), sensor.clip, sensor.white) == ([[1]], 1020, 1023)
