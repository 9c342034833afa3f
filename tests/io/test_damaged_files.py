import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from snaphdr import io
from snaphdr.color import ACES
from snaphdr.errors import InputError


@pytest.fixture
def samples(tmp_path, image, codes, make_dng, opcode_list):
    """A folder with a small file for every parser."""
    for suffix in (".exr", ".hdr", ".tif", ".pfm", ".npy"):
        io.write_image(tmp_path / f"scene{suffix}", image[:, :12], chromaticities=ACES, settings="a")
    for suffix in (".png", ".pgm", ".tif", ".npy", ".dng"):
        io.write_mosaic(tmp_path / f"mosaic{suffix}", codes[:20, :20], "bayer", settings="a")
    gain_map = 9, 0, "10I4dI4f", 0, 0, 44, 50, 0, 1, 2, 2, 2, 2, 1, 1, 0, 0, 1, 1, 2, 3, 4
    tags = {"ActiveArea": [2, 20, 46, 70], "MaskedAreas": [0, 0, 46, 16], "RowInterleaveFactor": 2}
    tags |= {"BlackLevelRepeatDim": [2, 2], "BlackLevel": [1, 2, 3, 4], "BlackLevelDeltaV": np.arange(44)}
    tags |= {"LinearizationTable": np.arange(20) * 200, "WhiteLevel": 4000, "DefaultScale": [1, 1], "ISO": 100}
    tags |= {"ColorMatrix1": np.eye(3), "AsShotNeutral": [0.5, 1, 0.5], "FrameRate": 25, "TimeCodes": bytes(8)}
    tags |= {"OpcodeList1": opcode_list((5, 1, "9I", 0, 1, 1, 5, 6, 20, 30, 21, 32)), "ExposureTime": 0.5}
    tags |= {"OpcodeList2": opcode_list(gain_map, (3, 0, "7d", 0.5, 0, 0, 0, 0, 0.5, 0.5))}
    source = make_dng(codes >> 8, name="tags.dng", compression="zlib", **tags)
    make_dng(codes, name="jxl.dng", thumbnail=True, compression=52546, compressionargs={"lossless": True, "effort": 1})
    io.write_dng(tmp_path / "jpeg.dng", image, io.read_capture(source).metadata, mosaic=True)
    return tmp_path


def test_a_cut_file_is_refused_quietly_or_has_lost_no_pixel(samples, capfd):
    for path in sorted(samples.iterdir()):
        read = io.read_image if path.stem == "scene" else lambda path: io.read_capture(path).mosaic
        data, whole = path.read_bytes(), read(path)
        for length in (*range(0, len(data), len(data) // 15), len(data) - 30, len(data) - 1):
            path.write_bytes(data[:length])
            try:
                assert_array_equal(read(path), whole)
            except InputError as error:
                assert path.name in str(error)
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
def test_fuzzed_files_give_no_traceback_hang_or_runaway_allocation(samples):
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), samples, "60"]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"OMP_NUM_THREADS": "1"}, timeout=600)
    assert b"FAILED" not in result.stdout and result.stdout.endswith(b"finished\n"), result.stderr[-2000:]
