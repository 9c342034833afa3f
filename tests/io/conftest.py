import struct
from fractions import Fraction

import numpy as np
import pytest
import tifffile

TYPES = {
    "ActiveArea": "I",
    "AnalogBalance": "2I",
    "AsShotNeutral": "2I",
    "AsShotWhiteXY": "2I",
    "BaselineExposure": "2i",
    "BlackLevel": "2I",
    "BlackLevelDeltaH": "2i",
    "BlackLevelDeltaV": "2i",
    "CFAPattern": "B",
    "CFAPlaneColor": "B",
    "CameraCalibration1": "2i",
    "ColorMatrix1": "2i",
    "ColorMatrix2": "2i",
    "DNGVersion": "B",
    "DefaultScale": "2I",
    "ExposureTime": "2I",
    "ForwardMatrix1": "2i",
    "FrameRate": "2i",
}
CODES = {"ColumnInterleaveFactor": 52547, "ISO": 34855}


def tiff_tag(name, value):
    code = CODES.get(name) or tifffile.TIFF.TAGS[name]
    if isinstance(value, str):
        return code, "s", 0, value, False
    if isinstance(value, bytes):
        return code, "B", len(value), value, False
    kind, values = TYPES.get(name, "H"), np.ravel(value).tolist()
    if kind.startswith("2"):
        fractions = [Fraction(v).limit_denominator(10000) for v in values]
        return code, kind, len(values), [part for f in fractions for part in f.as_integer_ratio()], False
    return code, kind, len(values), values, False


@pytest.fixture
def make_dng(tmp_path):
    """Write a DNG with tifffile, which shares no code with our tag reader. Capitalised keywords are tags."""

    def make(stored, *, name="in.dng", photometric=32803, thumbnail=False, byteorder="<", bigtiff=False, **keywords):
        options = {key: value for key, value in keywords.items() if key[0].islower()}
        tags = {"DNGVersion": [1, 4, 0, 0], "CFARepeatPatternDim": [2, 2], "CFAPattern": [0, 1, 1, 2]} | keywords
        tags = {key: tiff_tag(key, value) for key, value in tags.items() if key not in options}
        with tifffile.TiffWriter(tmp_path / name, byteorder=byteorder, bigtiff=bigtiff) as tiff:
            if thumbnail:
                first = [tags.pop(key) for key in ("DNGVersion", "ColorMatrix1", "AsShotNeutral") if key in tags]
                tiff.write(np.zeros((8, 8, 3), np.uint8), subfiletype=1, subifds=1, extratags=first, metadata=None)
            tiff.write(stored, photometric=photometric, extratags=list(tags.values()), metadata=None, **options)
        return tmp_path / name

    return make


@pytest.fixture
def opcode_list():
    """An opcode list from (number, flags, struct format, values...) tuples."""

    def encode(*opcodes):
        data = struct.pack(">I", len(opcodes))
        for number, flags, layout, *values in opcodes:
            parameters = struct.pack(f">{layout}", *values)
            data += struct.pack(">4I", number, 0x01030000, flags, len(parameters)) + parameters
        return data

    return encode


@pytest.fixture
def codes():
    return np.random.default_rng(0).integers(0, 4096, (46, 70), dtype=np.uint16)


@pytest.fixture
def image():
    """Twelve stops of random colours."""
    return np.exp2(np.random.default_rng(0).uniform(-10, 2, (37, 53, 3))).astype(np.float32)
