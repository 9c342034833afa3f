"""Between tags and `Metadata`, in both directions."""

import re
from collections.abc import Sequence
from fractions import Fraction
from html import escape

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Metadata
from snaphdr.color import REC709, rgb_to_xyz
from snaphdr.io.dng.tags import ASCII, BYTE, LONG, RATIONAL, SHORT, SRATIONAL, Directory, code_of

# Tags that stay true of a merged image. The numbers are CinemaDNG's T-stop, reel name and camera label.
_DESCRIPTION = """Make Model UniqueCameraModel LocalizedCameraModel CameraSerialNumber LensInfo ImageDescription
    DateTime Artist Copyright XMP GPSIFD OriginalRawFileName 51058 51081 51105"""
# The numbers are the rest of a third illuminant's profile.
_PROFILE = """ColorMatrix1 ColorMatrix2 ColorMatrix3 CameraCalibration1 CameraCalibration2 CameraCalibration3
    ForwardMatrix1 ForwardMatrix2 ForwardMatrix3 CalibrationIlluminant1 CalibrationIlluminant2 CalibrationIlluminant3
    AnalogBalance CameraCalibrationSignature ProfileCalibrationSignature ProfileName ProfileCopyright
    ProfileEmbedPolicy ProfileHueSatMapDims ProfileHueSatMapData1 ProfileHueSatMapData2 ProfileHueSatMapEncoding
    ProfileLookTableDims ProfileLookTableData ProfileLookTableEncoding ProfileToneCurve BaselineExposureOffset
    DefaultBlackRender 52533 52534 52535 52537"""
# TIFF/EP keeps these in the first directory, and editors look for them in EXIF's.
_EXPOSURE = "ExposureTime FNumber ExposureProgram ISO DateTimeOriginal ExposureBiasValue MeteringMode Flash FocalLength"
# EXIF's pixel dimensions, interoperability pointer and colour pattern describe the old file.
_STALE_EXIF = (40962, 40963, 40965, 41730)

_D65 = 21
# Kelvin for each of EXIF's light sources; the fluorescent ones at the middle of their ranges.
_TEMPERATURES = {1: 5500, 2: 4150, 3: 2850, 4: 5500, 9: 5500, 10: 6500, 11: 7500, 12: 6400, 13: 5050, 14: 4150}
_TEMPERATURES |= {15: 3525, 16: 2925, 17: 2850, 18: 4874, 19: 6774, 20: 5500, _D65: 6500, 22: 7500, 23: 5000, 24: 3200}


def describe(first: Directory) -> Metadata:
    """What the first directory of any TIFF-based raw file says of the camera and the shot."""
    exif = Directory(first.only(_EXPOSURE) | first.child("ExifIFD"))
    carried = first.only(_DESCRIPTION)
    carried[code_of("ExifIFD")] = Directory({code: tag for code, tag in exif.items() if code not in _STALE_EXIF})
    make, model = first.text("Make"), first.text("Model")
    camera = model if make and model.lower().startswith(make.split()[0].lower()) else f"{make} {model}".strip()
    orientation, rate = first.number("Orientation"), first.number("FrameRate")
    return Metadata(
        camera=camera or first.text("UniqueCameraModel") or None,
        orientation=int(orientation) if 1 <= orientation <= 8 else 1,
        iso=positive(exif.number("ISO")),
        exposure_time=positive(exif.number("ExposureTime")),
        frame_rate=Fraction(rate).limit_denominator(10**4) if 1e-3 < rate < 1e5 else None,
        timecode=first.data("TimeCodes")[:8] if len(first.data("TimeCodes")) >= 8 else None,
        tags=carried,
    )


def has_auto_balance(metadata: Metadata) -> bool:
    """Whether EXIF says that the camera chose the white balance itself."""
    return Directory(metadata.tags).child("ExifIFD").number("WhiteBalance", 1) == 0


def positive(value: float) -> float | None:
    """Cameras write 0 for a setting that they do not know."""
    return float(value) if 0 < value < 1e9 else None


def usable_matrix(matrix: NDArray[np.float64]) -> bool:
    return bool(np.abs(matrix).max() < 1000 and np.linalg.cond(matrix) < 1000)


def usable_crop(crop: tuple[int, int, int, int], shape: tuple[int, ...]) -> tuple[int, int, int, int] | None:
    """Top, left, height and width, if they describe a part of the frame."""
    top, left, height, width = crop
    fits = 0 <= top < top + height <= shape[0] and 0 <= left < left + width <= shape[1]
    return crop if fits and (height, width) != shape[:2] else None


def color_matrices(first: Directory) -> list[tuple[float, NDArray[np.float64]]]:
    """For each light, warmest first: its temperature and AnalogBalance x CameraCalibration x ColorMatrix."""
    balance = first.usable("AnalogBalance", 3)
    balance = balance if balance is not None and balance.min() > 0 else np.ones(3)
    calibrated = first.text("CameraCalibrationSignature") == first.text("ProfileCalibrationSignature")
    matrices: dict[float, NDArray[np.float64]] = {}
    for light in "123":
        if (matrix := first.usable(f"ColorMatrix{light}", 9)) is None:
            continue
        matrix = matrix.reshape(3, 3)
        if calibrated and (unit := first.usable(f"CameraCalibration{light}", 9)) is not None and unit.any():
            matrix = unit.reshape(3, 3) @ matrix
        source = int(first.number(f"CalibrationIlluminant{light}"))
        # From 32768 on, the value is that plus the temperature.
        kelvin = source - 32768 if source > 33768 else _TEMPERATURES.get(source, _TEMPERATURES[_D65])
        if usable_matrix(matrix := balance[:, None] * matrix):
            matrices.setdefault(float(kelvin), matrix)
    return sorted(matrices.items())


def as_shot_neutral(first: Directory) -> NDArray[np.float64] | None:
    """Writers scale the neutral so that green, or the largest value, is 1. Any other scale betrays a made-up tag."""
    neutral = first.usable("AsShotNeutral", 3)
    if neutral is None or neutral.min() < 1e-3 or (neutral.max() > 1.1 and abs(neutral[1] - 1) > 0.1):
        return None
    return neutral / neutral[1]


def profile(first: Directory) -> Directory:
    return first.only(_PROFILE)


def to_tags(metadata: Metadata, shape: tuple[int, ...], keywords: Sequence[str]) -> Directory:
    """The tags of a DNG of `shape` that holds this metadata, apart from its opcodes."""
    tags = Directory(metadata.tags)
    exif = tags[code_of("ExifIFD")] = Directory(tags.child("ExifIFD"))
    if metadata.iso and not exif.has("ISO"):
        exif.put("ISO", SHORT, min(round(metadata.iso), 65535))
    if metadata.exposure_time and not exif.has("ExposureTime"):
        exif.put("ExposureTime", RATIONAL, metadata.exposure_time)
    if not exif:
        del tags[code_of("ExifIFD")]
    # Some editors take a file for raw only if it names a camera.
    camera = metadata.camera or "Unknown camera"
    for name, text in (("Make", camera.partition(" ")[0]), ("Model", camera), ("UniqueCameraModel", camera)):
        if not tags.text(name):
            tags.put(name, ASCII, text)

    _put_color(tags, metadata)
    tags.put("Orientation", SHORT, metadata.orientation)
    tags.put("BaselineExposure", SRATIONAL, metadata.baseline_exposure)
    tags.put("DefaultScale", RATIONAL, [max(metadata.pixel_aspect, 1), max(1 / metadata.pixel_aspect, 1)])
    top, left, height, width = (metadata.crop and usable_crop(metadata.crop, shape)) or (0, 0, *shape[:2])
    tags.put("ActiveArea", LONG, [0, 0, *shape[:2]])
    tags.put("DefaultCropOrigin", LONG, [left, top])
    tags.put("DefaultCropSize", LONG, [width, height])
    if metadata.frame_rate:
        tags.put("FrameRate", SRATIONAL, float(metadata.frame_rate))
    if metadata.timecode:
        tags.put("TimeCodes", BYTE, metadata.timecode)
    if keywords:
        tags.put("XMP", BYTE, _with_keywords(tags.data("XMP"), keywords))
    return tags


def _put_color(tags: Directory, metadata: Metadata) -> None:
    """A carried profile stays whole. A DNG needs a matrix, so without any the image is declared linear sRGB."""
    if not tags.has("ColorMatrix1"):
        matrix = np.linalg.inv(rgb_to_xyz(REC709)) if metadata.xyz_to_camera is None else metadata.xyz_to_camera
        tags.put("ColorMatrix1", SRATIONAL, matrix)
    if not tags.has("CalibrationIlluminant1"):
        tags.put("CalibrationIlluminant1", SHORT, _D65)
    if metadata.neutral is not None:
        tags.put("AsShotNeutral", RATIONAL, metadata.neutral)
    elif metadata.white_xy is not None:
        tags.put("AsShotWhiteXY", RATIONAL, metadata.white_xy)
    elif metadata.xyz_to_camera is None:
        tags.put("AsShotNeutral", RATIONAL, [1, 1, 1])


def _with_keywords(packet: bytes, keywords: Sequence[str]) -> bytes:
    """An XMP packet whose dc:subject holds the keywords, and everything that it held before."""
    items = (f"<rdf:li>{escape(keyword, quote=False)}</rdf:li>".encode() for keyword in keywords)
    added = b"".join(item for item in items if item not in packet)
    if bag := re.search(rb"<dc:subject>\s*<rdf:(Bag|Seq)>", packet):
        return packet[: bag.end()] + added + packet[bag.end() :]
    if b"</rdf:RDF>" not in packet:
        packet = (
            b'<?xpacket begin="\xef\xbb\xbf" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
            b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"></rdf:RDF></x:xmpmeta>'
            b'<?xpacket end="w"?>'
        )
    packet = re.sub(rb"<dc:subject>\s*<rdf:Bag\s*/>\s*</dc:subject>", b"", packet)
    subject = (
        b'<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/">'
        b"<dc:subject><rdf:Bag>%b</rdf:Bag></dc:subject></rdf:Description></rdf:RDF>" % added
    )
    return packet.replace(b"</rdf:RDF>", subject, 1)
