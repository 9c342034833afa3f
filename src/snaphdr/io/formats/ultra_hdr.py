"""Ultra HDR: a JPEG picture, and behind it a JPEG of the gains that lead from the picture to the HDR image.

The gains are described both in XMP (Ultra HDR 1.0) and as in ISO 21496-1. libultrahdr's encoder is not used, as
imagecodecs gives it no way to take our picture, and it stops at 8192 pixels a side.
"""

import math
import struct

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Image
from snaphdr.color import srgb_encode
from snaphdr.io.formats import icc, jpeg
from snaphdr.parallel import bands, thread_map

_OFFSET = 1 / 64  # Added to both sides of each ratio, so that black has one.
_DISPLAY_STOPS = math.log2(10000 / 203)  # The most that any display has above white.
_APP1, _APP2 = 0xE1, 0xE2
_ISO = b"urn:iso:std:iso:ts:21496:-1\0" + bytes(4)
_XMP = (
    'http://ns.adobe.com/xap/1.0/\0<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0" {}>{}'
    "</rdf:Description></rdf:RDF></x:xmpmeta>"
)
_CONTAINER = (
    'xmlns:Container="http://ns.google.com/photos/1.0/container/" '
    'xmlns:Item="http://ns.google.com/photos/1.0/container/item/"'
)
_ITEM = '<rdf:li rdf:parseType="Resource"><Container:Item Item:Mime="image/jpeg" Item:Semantic={}/></rdf:li>'


def encode(image: Image, exposure: float, picture: NDArray[np.uint8], settings: str | None) -> list[bytes | memoryview]:
    """`picture` is the sRGB rendition of `image` x `exposure`, in which 1.0 is the picture's white. It is used up."""
    base = jpeg.encode(picture)
    low, high = _replace_by_gains(picture, image, exposure)
    gain_map = jpeg.insert(jpeg.encode(picture), _describe_gains(low, high))
    gain_length = sum(map(len, gain_map))

    items = _ITEM.format('"Primary"') + _ITEM.format(f'"GainMap" Item:Length="{gain_length}"')
    xmp = _XMP.format(_CONTAINER, f"<Container:Directory><rdf:Seq>{items}</rdf:Seq></Container:Directory>")
    segments = jpeg.segment(_APP1, xmp.encode()) + jpeg.segment(_APP2, b"ICC_PROFILE\0\1\1" + icc.profile())
    segments += jpeg.segment(_APP2, _ISO)
    comments = jpeg.comments(settings)
    length = len(base) + len(segments) + len(_index(0, 0, 0)) + len(comments)
    origin = jpeg.insertion_point(base) + len(segments) + 8
    return jpeg.insert(base, segments + _index(length, length - origin, gain_length) + comments) + gain_map


def _replace_by_gains(picture: NDArray[np.uint8], image: Image, exposure: float) -> tuple[float, float]:
    """Write each channel's gain over the picture as a code, and return the stops that 0 and 255 stand for."""
    light = np.linspace(0, 1, 1 << 16)
    divisors = (np.interp(np.arange(256) / 255, srgb_encode(light), light) + _OFFSET).astype(np.float32)

    def ratios(rows: slice) -> NDArray[np.float32]:
        values = np.clip(image[rows], 0, 2**16 / exposure)
        values *= exposure
        values += _OFFSET
        return np.divide(values, divisors.take(picture[rows]), out=values)

    ranges = np.log2(thread_map(lambda rows: ((band := ratios(rows)).min(), band.max()), bands(image.shape)))
    low, high = round(min(float(ranges.min()), 0), 4), round(max(float(ranges.max()), 0.1), 4)

    def quantise(rows: slice) -> None:
        picture[rows] = (np.log2(ratios(rows)) - low) * (255 / (high - low)) + 0.5

    thread_map(quantise, bands(image.shape))
    return low, high


def _describe_gains(low: float, high: float) -> bytes:
    fields = {  # In ISO 21496-1's order.
        "HDRCapacityMin": 0,
        "HDRCapacityMax": min(high, _DISPLAY_STOPS),
        "GainMapMin": low,
        "GainMapMax": high,
        "Gamma": 1,
        "OffsetSDR": _OFFSET,
        "OffsetHDR": _OFFSET,
    }
    attributes = " ".join(f'hdrgm:{name}="{value:.6f}"' for name, value in fields.items())
    xmp = _XMP.format(f'{attributes} hdrgm:BaseRenditionIsHDR="False"', "")
    fractions = b"".join(struct.pack(">iI", round(value * 10**6), 10**6) for value in fields.values())
    # The flag says that the gains apply in the picture's colour space.
    return jpeg.segment(_APP1, xmp.encode()) + jpeg.segment(_APP2, _ISO + b"\x40" + fractions)


def _index(first_length: int, second_offset: int, second_length: int) -> bytes:
    """The Multi-Picture Format's list of the two JPEGs: a TIFF directory of its version, their count and places."""
    directory = struct.pack(">H HHI4s HHII HHII I", 3, 0xB000, 7, 4, b"0100", 0xB001, 4, 1, 2, 0xB002, 7, 32, 50, 0)
    places = struct.pack(">4I4I", 0x030000, first_length, 0, 0, 0, second_length, second_offset, 0)
    return jpeg.segment(_APP2, b"MPF\0MM\0*\0\0\0\x08" + directory + places)
