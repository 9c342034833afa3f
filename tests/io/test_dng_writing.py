import os
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest
import rawpy
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from snaphdr.capture import Metadata
from snaphdr.errors import InputError
from snaphdr.io import read_capture, read_settings, write_dng

XYZ_TO_CAMERA = np.array([[0.6461, -0.1164, -0.0857], [-0.3825, 1.1597, 0.2534], [-0.0416, 0.154, 0.6039]])
SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
PATCHES = np.array([[[0.2] * 3, [0.4, 0.08, 0.05], [0.06, 0.3, 0.08]], [[0.05, 0.08, 0.4], [0.02] * 3, [0.6] * 3]])
SIDE = 160
FORMS = {
    f"{samples}-{'mosaic' if mosaic else 'linear'}-{compress}": {
        "samples": samples,
        "mosaic": mosaic,
        "compress": compress,
    }
    for samples, compress in (("uint16", False), ("uint16", True), ("float16", True), ("float32", True))
    for mosaic in (False, True)
}


@pytest.fixture(scope="module")
def charts(tmp_path_factory):
    """A folder with a chart of known sRGB colours, as a camera sees it in daylight, in every form of DNG."""
    folder = tmp_path_factory.mktemp("charts")
    to_camera = XYZ_TO_CAMERA @ SRGB_TO_XYZ
    to_camera /= to_camera[1].sum()
    image = (PATCHES @ to_camera.T).repeat(SIDE, 0).repeat(SIDE, 1)
    # RawTherapee takes no file under 100 kB for raw, so the chart must not compress too well.
    image *= np.random.default_rng(0).normal(1, 0.03, image.shape)
    metadata = Metadata(xyz_to_camera=XYZ_TO_CAMERA, neutral=to_camera.sum(1), lens_shading=np.ones((3, 3, 3), "f4"))
    for name, form in FORMS.items():
        write_dng(folder / f"{name}.dng", image, metadata, keywords=["Dual-ISO"], settings="x", **form)
    return folder


def assert_right_colours(picture, *, encoded=True):
    values = picture / 65535
    if encoded:
        values = np.where(values < 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    means = [[values[y : y + 80, x : x + 80].mean((0, 1)) for x in range(40, 3 * SIDE, SIDE)] for y in (40, SIDE + 40)]
    assert_allclose(means, PATCHES, atol=0.002)


@pytest.mark.parametrize("form", FORMS)
def test_libraw_develops_the_right_colours(charts, form):
    with rawpy.imread(str(charts / f"{form}.dng")) as raw:
        options = {"no_auto_bright": True, "gamma": (1, 1), "output_bps": 16, "adjust_maximum_thr": 0}
        assert_right_colours(raw.postprocess(use_camera_wb=True, **options), encoded=False)


def run_editor(folder, *command):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    subprocess.run(command, env=environment | {"HOME": str(folder)}, check=True, capture_output=True, timeout=300)


@pytest.mark.skipif(not shutil.which("darktable-cli"), reason="darktable is not installed")
def test_darktable_develops_the_right_colours(charts, tmp_path):
    options = ["darkroom/workflow=none", "darkroom/chromatic-adaptation=legacy", "imageio/format/tiff/bpp=16"]
    core = ["--core", "--disable-opencl", *(word for option in options for word in ("--conf", f"plugins/{option}"))]
    run_editor(tmp_path, "darktable-cli", charts, tmp_path / "$(FILE_NAME).tif", "--icc-type", "SRGB", *core)
    for form in FORMS:
        assert_right_colours(tifffile.imread(tmp_path / f"{form}.tif"))


@pytest.mark.skipif(not shutil.which("rawtherapee-cli"), reason="RawTherapee is not installed")
def test_rawtherapee_develops_the_right_colours(charts, tmp_path):
    forms = [name for name, form in FORMS.items() if form["samples"] == "uint16" or form["mosaic"]]
    run_editor(
        tmp_path, "rawtherapee-cli", "-o", tmp_path, "-t", "-q", "-c", *(charts / f"{form}.dng" for form in forms)
    )
    for form in forms:
        assert_right_colours(tifffile.imread(tmp_path / f"{form}.tif"))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(33, 32), (32, 512), (301, 517)])
def test_two_readers_get_every_pixel_of_awkward_sizes(tmp_path, form, shape):
    image = np.random.default_rng(0).random((*shape, 3), np.float32)
    write_dng(tmp_path / "out.dng", image, **FORMS[form])
    if FORMS[form]["mosaic"]:
        image = np.take_along_axis(image, (np.indices(shape) % 2).sum(0)[..., None], 2)[..., 0]
    stored = tifffile.imread(tmp_path / "out.dng").astype(float)
    with rawpy.imread(str(tmp_path / "out.dng")) as raw:
        black, white = raw.black_level_per_channel[0], raw.white_level
        assert_array_equal(raw.raw_image[..., :3] if image.ndim == 3 else raw.raw_image, np.floor(stored))
    assert_allclose((stored - black) / (white - black), image, atol=2**-11 if "float16" in form else 2e-5)


@pytest.mark.parametrize("mosaic", [False, True])
def test_shadows_finer_than_a_code_survive_16_bits_as_averages(tmp_path, mosaic):
    levels = np.arange(32) / 2**20
    write_dng(tmp_path / "out.dng", np.broadcast_to(levels[:, None, None], (32, 4000, 3)), mosaic=mosaic)
    black = 512 * mosaic
    means = (tifffile.imread(tmp_path / "out.dng").reshape(32, -1).mean(1) - black) / (65535 - black)
    assert_allclose(means, levels, atol=2**-21)


def test_halves_keep_deep_shadows_and_highlights_past_white(tmp_path):
    image = np.broadcast_to(np.geomspace(2**-27, 3.9, 64)[:, None], (32, 64, 3))
    write_dng(tmp_path / "out.dng", image, samples="float16")
    assert_allclose(tifffile.imread(tmp_path / "out.dng").astype(float) / 16384, image, rtol=2**-10)


def test_a_linear_dng_is_not_merged_again(tmp_path, image):
    write_dng(tmp_path / "out.dng", image, settings="a b")
    assert read_settings(tmp_path / "out.dng") == "a b"
    with pytest.raises(InputError, match="already demosaicked"):
        read_capture(tmp_path / "out.dng")


@pytest.mark.parametrize("subject", ["", "<dc:subject> <rdf:Bag><rdf:li>cat</rdf:li></rdf:Bag></dc:subject>"])
def test_tags_are_carried_over_and_the_geometry_is_rewritten(make_dng, codes, opcode_list, tmp_path, subject):
    xmp = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/">{subject}</rdf:Description></rdf:RDF></x:xmpmeta>'
    )
    kept = {"Make": "Acme", "Model": "One", "ColorMatrix1": XYZ_TO_CAMERA, "ForwardMatrix1": SRGB_TO_XYZ}
    kept |= {"Orientation": 6, "BaselineExposure": -0.25, "FrameRate": 24000 / 1001, "TimeCodes": bytes(range(8))}
    kept |= {"DefaultScale": [1.5, 1], "DefaultCropOrigin": [4, 2], "DefaultCropSize": [50, 30]}
    kept |= {"OpcodeList3": opcode_list((1, 0, "I8d", 1, 1, 0.1, 0, 0, 0, 0, 0.5, 0.5))}
    others = {"ActiveArea": [2, 6, 46, 70], "BlackLevel": 99, "ISO": 400, "ExposureTime": 1 / 60, "XMP": xmp.encode()}
    source = make_dng(codes, byteorder=">", LinearizationTable=np.arange(4096), **kept, **others)
    metadata = replace(read_capture(source).metadata, neutral=np.array([0.5, 1, 0.25]))
    assert (metadata.camera, metadata.frame_rate, metadata.crop) == ("Acme One", Fraction(24000, 1001), (2, 4, 30, 50))
    write_dng(tmp_path / "out.dng", np.zeros((44, 64, 3)), metadata, keywords=["Dual-ISO", "a<b"])

    with tifffile.TiffFile(source) as before, tifffile.TiffFile(tmp_path / "out.dng") as after:
        old, new = ({tag.name: tag.value for tag in tiff.pages[0].tags} for tiff in (before, after))
    assert {name: new[name] for name in kept} == {name: old[name] for name in kept}
    assert (new["ActiveArea"], new["AsShotNeutral"]) == ((0, 0, 44, 64), (1, 2, 1, 1, 1, 4))
    assert new["ExifTag"] == {"ISOSpeedRatings": 400, "ExposureTime": (1, 60)} and "LinearizationTable" not in new
    keywords = {item.text for item in ElementTree.fromstring(new["XMP"]).findall(".//{*}subject/{*}Bag/{*}li")}
    assert keywords == {"Dual-ISO", "a<b"} | ({"cat"} if subject else set())


def test_a_real_files_exif_is_carried_over(shared, tmp_path):
    source = shared / "captures" / "canon550d.dng"
    write_dng(tmp_path / "out.dng", np.zeros((32, 32, 3)), read_capture(source).metadata)
    with tifffile.TiffFile(source) as before, tifffile.TiffFile(tmp_path / "out.dng") as after:
        assert after.pages[0].tags["ExifTag"].value == before.pages[0].tags["ExifTag"].value


def test_lens_shading_is_left_for_the_editor_to_apply(tmp_path, image):
    metadata = Metadata(lens_shading=np.random.default_rng(0).uniform(1, 3, (5, 7, 3)).astype(np.float32))
    write_dng(tmp_path / "out.dng", image, metadata, mosaic=True)
    gains = read_capture(tmp_path / "out.dng").metadata.shading_gains(image.shape)
    assert_allclose(gains, metadata.shading_gains(image.shape), rtol=1e-5)
