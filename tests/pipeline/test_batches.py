import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from snaphdr import DumpFormat, Sensor, Settings, convert, convert_all, simulate
from snaphdr.errors import InputError, OutputError
from snaphdr.files import partial_prefix

QUICK = Settings(method="demosaic", format="npy")
STEMS = ["IMG_1", "img 2", "été[3]"]


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def counts(report):
    return report["written"], report["skipped"], report["failed"]


def test_a_mixed_card_gives_an_output_for_each_good_frame_and_names_the_bad(cli, card, camera, scene):
    camera.shoot(card / "plain.dng", scene, "bayer")
    for name in ("._IMG_1.DNG", ".DS_Store", "IMG_1.JPG", "IMG_1.DNG.xmp", "notes.txt"):
        (card / name).write_bytes(b"\0\5\x16\7")
    (card / "cut.dng").write_bytes((card / "IMG_1.DNG").read_bytes()[:9000])
    (card / "M01.MLV").write_bytes(b"MLVI" + bytes(60))
    (card / "MISC").mkdir()
    run = cli("reconstruct", card, "-o", "out", "--method", "demosaic", "--json")
    report = json.loads(run.out)
    assert run.code == 1 and counts(report) == (4, 0, 2) and len(report["left_out"]) == 4
    assert names("out") == sorted(f"{stem}.exr" for stem in [*STEMS, "plain"])
    assert all(text in run.err for text in ("cut.dng: ", "M01.MLV: ", "plain.dng: a single exposure", "été[3].Dng"))


def test_a_shells_list_of_files_loses_its_sidecars_and_repeats(card):
    for name in ("IMG_1.JPG", "IMG_1.DNG.xmp"):
        (card / name).write_text("x")
    assert counts(convert_all([*card.iterdir(), card / "IMG_1.DNG"], "out", QUICK)) == (3, 0, 0)


def test_a_batch_writes_what_a_single_conversion_writes(card):
    convert_all(card, "out", QUICK, clipping_masks="masks", defect_masks="masks")
    convert(card / "img 2.dng", "one.npy", QUICK)
    assert Path("one.npy").read_bytes() == Path("out/img 2.npy").read_bytes()
    Path("masks/IMG_1-clipping.png").unlink()
    assert counts(convert_all(card, "out", QUICK, clipping_masks="masks")) == (1, 2, 0)
    assert len(names("masks")) == 6


def test_clashes_are_refused_before_any_work(card):
    with pytest.raises(OutputError, match="also an input"):
        convert_all(card, card, replace(QUICK, format="dng"), overwrite=True)
    shutil.copy(card / "IMG_1.DNG", card / "img_1.cr2")
    with pytest.raises(OutputError, match="would both become"):
        convert_all(card, "out", QUICK)
    with pytest.raises(InputError, match=r"no raw frames.*name one, such as card"):
        convert_all(".", "out", QUICK)
    assert names(".") == ["card"]


def test_outputs_beside_their_inputs_are_not_taken_for_inputs(card):
    assert [counts(convert_all(card, card, QUICK)) for _ in range(2)] == [(3, 0, 0), (0, 3, 0)]


@pytest.mark.parametrize("format", ["exr", "dng", "hdr", "tiff", "pfm", "npy", "png", "jpg", "ultrahdr"])
def test_only_outputs_of_the_same_input_and_settings_count_as_finished(card, camera, scene, format):
    settings = replace(QUICK, format=format, sensor="dual-iso")
    convert_all(card, "out", settings)
    first, second, third = (Path("out", name) for name in names("out"))
    kept = first.read_bytes()
    second.unlink()
    camera.shoot(card / "IMG_1.DNG", scene, seed=9)  # The next card, with the same names.
    report = convert_all(card.rename("moved"), "out", settings)
    assert [frame["status"] for frame in report["frames"]] == ["failed", "written", "skipped"]
    assert first.read_bytes() == kept
    third.write_text("someone else's")
    assert counts(convert_all("moved", "out", settings)) == (0, 1, 2)
    assert counts(convert_all("moved", "out", settings, overwrite=True)) == (3, 0, 0)


def test_other_settings_are_an_error_that_names_them(cli, card):
    convert_all(card, "out", replace(QUICK, black=2048))
    Path("out/IMG_1.npy").unlink()
    command = "reconstruct", card, "-o", "out", "--format", "npy", "--method", "demosaic", "--black", 2048
    run = cli(*command, "--wb", "auto")
    assert run.code == 1 and "other settings (wb)" in run.err and len(names("out")) == 2
    assert "1 written to out, 2 skipped" in cli(*command, "--threads", 1).err


def test_a_run_that_dies_while_writing_is_finished_by_the_same_command(card):
    script = """if True:
        import os, sys, snaphdr
        sys.addaudithook(lambda event, args: event == "os.rename" and "img 2" in str(args[1]) and os._exit(9))
        snaphdr.convert_all("card", "out", snaphdr.Settings(method="demosaic", format="npy"), threads=1)
    """
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert len(names("out")) == 2 and not Path("out/img 2.npy").exists()
    (anothers := Path("out", f"{partial_prefix('other.npy')}1234.npy")).touch()
    assert counts(convert_all(card, "out", QUICK)) == (2, 1, 0)
    assert names("out") == sorted([anothers.name, *(f"{stem}.npy" for stem in STEMS)])


def shoot_clip(camera, scene, rows_a_frame):
    """Four frames of a still scene, whose exposures move down and whose stated white balance wanders."""
    Path("clip").mkdir()
    table = Sensor.load("dual-iso").to_dict()
    for n in range(4):
        moved = {key: np.roll(table[key], n * rows_a_frame, 0) for key in ("gains", "shot_variance", "read_variance")}
        neutral = camera.neutral * [1 + 0.02 * n, 1, 1]
        camera.shoot(f"clip/{n}.dng", scene, Sensor(**table | moved), seed=n, neutral=neutral)
    return Path("clip")


@pytest.fixture
def clip(camera, scene):
    return shoot_clip(camera, 0.8 * scene, 1)


def test_a_clip_holds_its_values_and_follows_the_phase(clip):
    frames = convert_all(clip, "out", QUICK, clip=True)["frames"]
    for n, frame in enumerate(frames):
        assert np.array_equal(np.resize(frame["gains"], 4), np.roll(np.resize(frames[0]["gains"], 4), n))
        assert frame["white_balance"] == frames[0]["white_balance"]


@pytest.mark.parametrize(("method", "rows_a_frame"), [("network", 0), ("network", 1), ("demosaic", 1)])
def test_a_still_noisy_scene_does_not_flicker(camera, method, rows_a_frame):
    y, x = np.mgrid[:256, :384]
    waves = np.exp(-3 + 2.5 * np.sin(x / 40) * np.cos(y / 55))[..., None].repeat(3, 2)
    convert_all(shoot_clip(camera, waves, rows_a_frame), "out", replace(QUICK, method=method), clip=True)
    brightness = [np.load(f"out/{n}.npy").mean(dtype=np.float64) for n in range(4)]
    assert np.ptp(brightness) / np.mean(brightness) < 0.001


def test_a_stray_frame_fails_alone_in_a_clip(clip, camera, scene):
    camera.shoot(clip / "0.dng", scene, Sensor("RGGB", 1, 2048, 18431, shot_variance=2e-5, read_variance=2e-7))
    report = convert_all(clip, "out", QUICK, clip=True)
    assert counts(report) == (3, 0, 1) and "does not fit the clip" in report["frames"][0]["error"]


def test_a_folders_dumps_are_known_by_their_length(scene):
    simulate(scene, "me-cfa").astype(np.uint8).tofile("frame.001")
    Path("notes.001").write_text("ISO 100")
    report = convert_all(".", "out", replace(QUICK, sensor="me-cfa", dump=DumpFormat(288, 192, 8)))
    assert counts(report) == (1, 0, 0) and report["left_out"] == ["notes.001"]


def test_a_saved_sensor_serves_a_clips_frame_at_any_phase(clip):
    assert convert(clip / "2.dng", "a.npy", replace(QUICK, sensor="dual-iso"), clip=True)["gains"][0] == [16]


def test_a_resumed_clip_keeps_the_values_that_it_began_with(clip, camera, scene):
    (clip / "0.dng").write_bytes(b"II*\0")
    settings = replace(QUICK, format="png", wb="auto")
    begun = convert_all(clip, "out", settings, clip=True)
    camera.shoot(clip / "0.dng", 0.1 * scene)
    camera.shoot(clip / "9.dng", scene, "bayer")
    resumed = convert_all(clip, "out", settings, clip=True)
    assert (counts(begun), counts(resumed)) == ((3, 0, 1), (1, 3, 1))
    assert all(resumed["frames"][0][key] == begun["frames"][1][key] for key in ("black", "white_balance", "tone_curve"))
    assert np.mean(Image.open("out/0.png")) < 0.6 * np.mean(Image.open("out/1.png"))
