"""ICC profiles."""

import struct

import imagecodecs

from snaphdr.color import Chromaticities


def profile(linear: Chromaticities | None = None) -> bytes:
    """The profile of sRGB, or of linear values with the given primaries and white."""
    if linear is None:
        data = imagecodecs.cms_profile("srgb")
    else:
        data = imagecodecs.cms_profile("rgb", whitepoint=linear[6:], primaries=linear[:6], gamma=1.0)
    # A fixed date of creation lets the same image give the same file.
    return bytes(data[:24]) + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + data[36:]
