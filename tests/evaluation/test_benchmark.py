import csv
import json
from html.parser import HTMLParser

import imagecodecs
import numpy as np
import pytest

from snaphdr import Sensor, simulate
from snaphdr.errors import InputError, OutputError
from snaphdr.evaluation import evaluate, write_report
from snaphdr.evaluation.pictures import CROP, busiest_window
from snaphdr.io import read_image, write_image


def grey(mosaic, sensor):
    return np.full((*mosaic.shape, 3), 0.25)


def save_results(folder, images):
    for name, image in images.items():
        write_image(folder / f"{name}.exr", image, half=False)
    return {"theirs": folder}


def test_both_images_are_clipped_the_border_is_cut_and_decibels_are_averaged():
    def method(mosaic, sensor):
        image = np.zeros((*mosaic.shape, 3))
        image[8:-8, 8:-8] = 7
        return image

    scenes = {name: np.full((20, 20, 3), level) for name, level in (("a", 0.9), ("b", 0.99), ("c", 5))}
    results = evaluate(scenes, "me-cfa", {"mine": method}, scaling="none")
    assert [row.scores["cpsnr"] for row in results.rows] == pytest.approx([20, 40, 200], abs=1e-3)
    assert results.mean("mine")["cpsnr"] == pytest.approx(260 / 3, abs=1e-3)
    assert "| me-cfa | mine   | 86.67 |" in str(results)
    assert scenes["c"].min() == 5


def test_every_method_gets_the_seeded_mosaic_even_after_one_that_spoils_it(scene):
    seen = []

    def spoiler(mosaic, sensor):
        seen.append(mosaic.copy())
        mosaic[:] = 0
        return grey(mosaic, sensor)

    results = evaluate({"a": scene()}, ["dual-iso", Sensor.load("bayer")], {"x": spoiler, "y": spoiler}, seed=3)
    np.testing.assert_array_equal(seen, [simulate(scene(), name, 3) for name in ["dual-iso"] * 2 + ["bayer"] * 2])
    assert list(results.groups()) == [("dual-iso", "x"), ("dual-iso", "y"), ("bayer", "x"), ("bayer", "y")]


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        (lambda m, s: grey(m, s)[1:], {}, r"mine's result for .*a\.npy: the image is 48 x 39"),
        (lambda m, s: grey(m, s) * np.nan, {}, r"mine's result for .*a\.npy: .*NaN"),
        (grey, {"border": 20}, r"a\.npy: .* nothing is left"),
        (grey, {"border": 12, "metrics": "all"}, r"a\.npy: .* HDR-VDP needs"),
    ],
)
def test_a_failure_names_the_scene(scenes, method, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(scenes, "me-cfa", {"mine": method}, **options)


def test_export_holds_the_truth_the_mosaic_and_three_exposures(scenes, scene, tmp_path):
    out = tmp_path / "out"
    evaluate(scenes, "dual-iso", {}, export=out)
    np.testing.assert_array_equal(read_image(out / "truth/b.v2.exr"), scene(1))
    mosaic = imagecodecs.imread(out / "mosaic/dual-iso/b.v2.png")
    np.testing.assert_array_equal(mosaic, simulate(scene(1), out / "sensor/dual-iso.toml"))
    for kind, gain in (("short", 1), ("medium", 4), ("long", 16)):
        linear = (imagecodecs.imread(out / kind / "b.v2.png") / 255) ** 2.2
        np.testing.assert_allclose(linear, np.minimum(gain * scene(1), 1), atol=0.005)
    assert list(np.loadtxt(out / "exposure/b.v2.txt")) == [-2, 0, 2]
    with pytest.raises(OutputError, match="exists"):
        evaluate(scenes, "dual-iso", {}, export=out)
    with pytest.raises(OutputError, match="also an input"):
        evaluate(out / "truth", "dual-iso", {}, export=out, overwrite=True)


def test_export_keeps_kalantaris_real_brackets(scene, tmp_path):
    folder = tmp_path / "Test/PAPER/Day"
    write_image(folder / "HDRImg.hdr", scene())
    for name in ("1.tif", "2.tif", "3.tif", "exposure.txt"):
        (folder / name).write_text(name)
    evaluate(tmp_path / "Test", "me-cfa", {}, export=tmp_path / "out")
    assert (tmp_path / "out/medium/Day.tif").read_text() == "2.tif"
    assert (tmp_path / "out/exposure/Day.txt").read_text() == "exposure.txt"


def test_outside_results_score_as_the_same_images_from_a_method_do(scenes, scene, tmp_path):
    folder = save_results(tmp_path / "theirs", dict.fromkeys(["a", "b.v2", "spare"], scene() * 0.9))
    results = evaluate(scenes / "a.npy", "me-cfa", {"ours": lambda *_: scene() * 0.9}, results=folder)
    assert results.mean("theirs") == results.mean("ours")
    assert "theirs were not scaled" in results.caption()


def test_results_on_another_scale_warn_unless_they_are_aligned(scenes, scene, tmp_path):
    ghost = scene() * 8
    ghost[:6] = 100
    folder = save_results(tmp_path / "theirs", {"a": ghost})
    with pytest.warns(UserWarning, match="about 8 times"):
        assert evaluate(scenes / "a.npy", "me-cfa", {}, results=folder).mean("theirs")["cpsnr"] < 15
    results = evaluate(scenes / "a.npy", "me-cfa", {}, results=folder, align="median")
    assert (results.rows[0].scale, results.rows[0].scores["cpsnr"]) == (0.125, 200)
    assert "median ratio" in results.caption()


def test_a_missing_or_doubled_result_is_refused(scenes, scene, tmp_path):
    folder = save_results(tmp_path / "theirs", {"a": scene()})
    with pytest.raises(InputError, match=r"no result for 1 of the 2 scenes \(b\.v2\)"):
        evaluate(scenes, "me-cfa", {}, results=folder)
    np.save(tmp_path / "theirs/a.npy", scene())
    with pytest.raises(InputError, match="both match"):
        evaluate(scenes / "a.npy", "me-cfa", {}, results=folder)


def test_names_stay_text_in_csv_json_and_the_page(scene, tmp_path):
    names = ["=1+1", '"><script>alert(1)</script>', "a,b\n|c", "caf\udce9 日本"]
    results = evaluate(dict.fromkeys(names, scene()), "me-cfa", {"@<img src=x>": grey}, pictures=True)
    for name in ("s.csv", "s.json", "s.md"):
        results.save(tmp_path / name)
    rows = list(csv.DictReader((tmp_path / "s.csv").read_text("utf-8").splitlines()))
    assert [row["scene"] for row in rows] == ["'=1+1", names[1], r"a,b\n|c", r"caf\udce9 日本", "(mean)"]
    assert (rows[0]["method"], float(rows[0]["cpsnr"])) == ("'@<img src=x>", results.rows[0].scores["cpsnr"])
    assert list(json.loads((tmp_path / "s.json").read_text())["results"][0]["scenes"]) == names
    assert r"a,b\n\|c" in (tmp_path / "s.md").read_text("utf-8")

    write_report(tmp_path / "page.html", results)
    tags, text, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, pairs: tags.append((tag, dict(pairs))), text.append
    parser.feed((tmp_path / "page.html").read_text("utf-8"))
    sources = [value for _, attributes in tags for key, value in attributes.items() if key in ("src", "href")]
    assert len(sources) == 4 * 4 and all(source.startswith("data:image/png") for source in sources)
    assert "script" not in dict(tags) and "polyline" in dict(tags) and names[1] in text


def test_the_crop_goes_to_the_detail():
    truth = np.full((300, 410, 3), 0.1, np.float32)
    truth[280::2, 390:] = 1
    assert busiest_window(truth) == (slice(300 - CROP, 300), slice(410 - CROP, 410))
