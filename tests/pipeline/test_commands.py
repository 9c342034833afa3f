import json
from pathlib import Path

import imagecodecs
import numpy as np
import OpenEXR
import pytest
import rawpy
import tifffile
from PIL import Image

import snaphdr
from snaphdr import io
from snaphdr.capture import Metadata

QUICK = "--method", "demosaic"


def files(folder="."):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def test_simulate_then_reconstruct_equals_the_api(cli, scene):
    np.save("scene.npy", 0.9 * scene)
    assert cli("simulate", "scene.npy", "-o", "m.png", "--sensor", "me-cfa", "--seed", 3, "--scale", "none").code == 0
    mosaic = snaphdr.simulate(0.9 * scene, "me-cfa", seed=3)
    np.testing.assert_array_equal(Image.open("m.png"), mosaic)
    run = cli("reconstruct", "m.png", "-o", "out.EXR", "--sensor", "me-cfa", "--float", "--no-fix-defects")
    assert (run.code, run.out) == (0, "")
    with OpenEXR.File("out.EXR") as file:
        np.testing.assert_array_equal(file.channels()["RGB"].pixels, snaphdr.reconstruct(mosaic, "me-cfa"))
        assert "chromaticities" not in file.header()


@pytest.mark.parametrize("suffix", ["exr", "hdr", "tif", "pfm", "npy"])
def test_each_linear_format_holds_the_upright_image(cli, camera, scene, suffix):
    camera.shoot("a.dng", scene, orientation=6)
    assert cli("reconstruct", "a.dng", "-o", f"a.{suffix}", *QUICK).code == 0
    expected = np.rot90(snaphdr.develop("a.dng", snaphdr.Settings(method="demosaic")).stored, -1).clip(0)
    assert (abs(io.read_image(f"a.{suffix}").clip(0) - expected) <= 0.01 * expected.max(2, keepdims=True) + 1e-6).all()


def test_primaries_are_tagged_and_the_report_is_one_json_object(cli, camera, scene):
    camera.shoot("a.dng", scene)
    report = json.loads(cli("reconstruct", "a.dng", "-o", "a.exr", "--color-space", "ACES", "--json", *QUICK).out)
    assert (report["color_space"], report["white_balance"]["source"]) == ("aces", "file")
    np.testing.assert_allclose(np.ravel(report["gains"]), [1, 1, 16, 16], rtol=0.02)
    with OpenEXR.File("a.exr") as file:
        assert file.header()["chromaticities"][:2] == pytest.approx((0.7347, 0.2653))


@pytest.mark.parametrize("flags", [(), ("--float",), ("--remosaic",), ("--compress",)])
def test_libraw_shows_our_dng_upright_in_the_scenes_colours(cli, camera, flags):
    image = np.full((64, 96, 3), [0.4, 0.1, 0.05], np.float32)
    image[:, 48:] = 9
    sensor = snaphdr.Sensor(**snaphdr.Sensor.load("dual-iso").to_dict() | {"clip": 16000})
    sensor.save("s.toml")
    camera.shoot("a.dng", image, sensor, orientation=6)
    assert cli("reconstruct", "a.dng", "-o", "b.dng", "--sensor", "s.toml", *QUICK, *flags).code == 0
    with rawpy.imread("b.dng") as raw:
        options = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "adjust_maximum_thr": 0}
        shown = raw.postprocess(use_camera_wb=True, **options) / 65535
    np.testing.assert_allclose(shown[8:40, 8:56].mean((0, 1)), [0.4, 0.1, 0.05], atol=0.01)
    assert np.ptp(shown[56:88, 8:56].mean((0, 1))) < 0.01
    assert b"Dual-ISO" in Path("b.dng").read_bytes()


def test_pictures_have_square_pixels_and_linear_files_keep_their_grid(cli, scene):
    io.write_dng("a.dng", scene, Metadata(pixel_aspect=1.5, orientation=8), mosaic=True)
    for name in ("a.png", "a.exr"):
        assert cli("reconstruct", "a.dng", "-o", name, *QUICK).code == 0
    assert Image.open("a.png").size == (192, 432)
    with OpenEXR.File("a.exr") as file:
        assert file.channels()["RGB"].pixels.shape == (288, 192, 3)
        assert file.header()["pixelAspectRatio"] == pytest.approx(1 / 1.5)


def test_masks_are_written_on_request_and_defects_can_be_given_back(cli, camera, scene):
    camera.shoot("a.dng", 3 * scene, edit=lambda mosaic: mosaic.put(288 * 4 + 9, 18000), orientation=3)
    cli("reconstruct", "a.dng", "-o", "a.npy", "--clipping-mask", "c.png", "--save-defects", "d.png", *QUICK)
    clipped, image = np.array(Image.open("c.png")) > 0, np.load("a.npy")
    assert clipped.any() and image[clipped].max(1).min() > 0.9 and np.array(Image.open("d.png"))[4, 9]
    cli("reconstruct", "a.dng", "-o", "b.npy", "--no-fix-defects", "--defects", "d.png", *QUICK)
    np.testing.assert_array_equal(np.load("b.npy"), image)


def test_a_dump_needs_only_its_geometry_and_its_calibration_can_be_saved(cli, scene):
    sensor = snaphdr.Sensor("GRBG", [[1], [1], [8], [8]], 64, 1023, shot_variance=1e-4, read_variance=1e-6)
    for seed in range(2):
        Path(f"{seed}.raw").write_bytes(
            bytes(16) + (snaphdr.simulate(scene, sensor, seed) << 6).astype(">u2").tobytes()
        )
    dump = "--size", "288x192", "--bits", 10, "--shift", 6, "--byte-order", "big", "--offset", 16
    found = json.loads(cli("inspect", "0.raw", "1.raw", *dump, "--colors", "grbg", "--json", "--save", "s.toml").out)
    assert found["files"] == ["0.raw", "1.raw"] and found["sources"]["gains"] == "measured"
    assert snaphdr.Sensor.load("s.toml").to_dict().items() <= found.items()
    assert "dynamic range" in cli("inspect", "0.raw", *dump, "--sensor", "s.toml").out
    assert cli("reconstruct", "1.raw", *dump, "--sensor", "s.toml", "-o", "a.npy", *QUICK).code == 0
    assert np.load("a.npy").mean() == pytest.approx(scene.mean(), rel=0.03)


def test_tonemap_writes_pictures_and_ultra_hdr(cli, scene):
    tifffile.imwrite("s.tif", scene, photometric="rgb")
    for name, flags in ("a.png", ()), ("b.jpeg", ("--exposure", 1)), ("c.jpg", ("--format", "ultrahdr")):
        assert cli("tonemap", "s.tif", "-o", name, *flags).code == 0
    plain, brighter, base = (np.mean(Image.open(name)) for name in ("a.png", "b.jpeg", "c.jpg"))
    assert brighter > plain + 15 and base == pytest.approx(plain, abs=1)
    assert imagecodecs.ultrahdr_decode(Path("c.jpg").read_bytes())[..., :3].max() > 4


def test_the_demo_replaces_its_own_files_and_no_others(cli):
    assert cli("demo").code == cli("demo", "--sensor", "quad-bayer").code == 0
    assert set(files("snaphdr-demo")) == {"mosaic.png", "scene.exr", "result.exr", "comparison.png"}
    scene, result = (io.read_image(f"snaphdr-demo/{name}.exr") for name in ("scene", "result"))
    assert np.abs(result - scene).mean() < 0.1 * scene.mean()
    Image.new("L", (2, 2)).save("snaphdr-demo/mosaic.png")
    before, run = files("snaphdr-demo"), cli("demo")
    assert run.code == 1 and "mosaic.png" in run.err and files("snaphdr-demo") == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reconstruct none.dng -o x.exr", "none.dng: no such file"),
        ("reconstruct crad -o merged", "crad: no such file"),
        ("reconstruct cut.dng -o x.exr", "cut.dng: "),
        ("reconstruct nan.npy -o x.exr --sensor bayer", "nan.npy: the mosaic holds NaN"),
        ("reconstruct rgb.npy -o x.exr --sensor bayer", "rgb.npy: this is a colour image"),
        ("reconstruct a.dng -o x.exr --sensor odd.toml", "odd.toml: unknown key 'gian'"),
        ("reconstruct a.dng -o x.exr --sensor bayer", "a.dng: the frame contradicts"),
        ("reconstruct a.dng -o a.dng --overwrite", "a.dng: this is also an input"),
        ("reconstruct a.dng -o rgb.npy", "rgb.npy: the file exists"),
        ("reconstruct a.dng -o x.exr --defects nan.npy --save-defects nan.npy --overwrite", "also an input"),
        ("reconstruct a.dng -o x.png --clipping-mask x.png", "same name"),
        ("reconstruct a.dng -o x.exr --clipping-mask m.exr", "m.exr: this cannot be written as .exr"),
        ("reconstruct a.dng -o x.gif", "x.gif: this cannot be written as .gif"),
        ("reconstruct a.dng -o x.exr --format dng", "End it in .dng"),
        ("reconstruct a.dng -o rgb.npy/x.exr", "cannot be written"),
        ("reconstruct a.dng cut.dng -o x.exr", "a batch needs a folder"),
        ("reconstruct a.dng -o x.exr --wb 1,nan,1", "not a white balance"),
        ("reconstruct a.dng -o x.exr --black nan", "black is nan"),
        ("reconstruct a.dng -o x.exr --denoise nan", "denoise is nan"),
        ("reconstruct a.dng -o x.exr --exposure 1", "keeps its scale"),
        ("reconstruct a.dng -o x.dng --color-space aces", "dng cannot hold aces"),
        ("reconstruct a.dng -o x.exr --model none", "none: "),
        ("reconstruct a.dng -o x.exr --bits 10", "Give its size too"),
        ("inspect a.dng --size 1920", "not a size"),
        ("inspect a.dng --save odd.toml", "odd.toml: the file exists"),
        ("inspect a.dng --save a.dng --overwrite", "also an input"),
        ("simulate rgb.npy -o rgb.npy --sensor bayer --overwrite", "also an input"),
        ("simulate a.dng -o x.npy --sensor bayer", "a.dng: "),
        ("tonemap rgb.npy -o x.png --format ultrahdr", "End it in .jpeg, .jpg"),
        ("tonemap rgb.npy -o x.png --exposure inf", "exposure is inf"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(cli, camera, scene, command, message):
    Path("cut.dng").write_bytes(Path(camera.shoot("a.dng", scene)).read_bytes()[:5000])
    np.save("nan.npy", np.full((8, 8), np.nan))
    np.save("rgb.npy", scene[:8, :8])
    Path("odd.toml").write_text('colors = ["RG", "GB"]\ngian = 2\n')
    before, run = files(), cli(*command.split())
    assert (run.code, run.out, run.err.count("\n")) == (1, "", 1) and message in run.err
    assert files() == before
