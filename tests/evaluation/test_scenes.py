import numpy as np
import pytest

from snaphdr.errors import InputError
from snaphdr.evaluation import load_scene, scene_paths
from snaphdr.evaluation.scenes import name_scenes
from snaphdr.io import read_image, write_image

FUNT = "cs/chroma/data/Nikon_D700/HDR_MATLAB_3x3"


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def names(root, split="test"):
    return list(name_scenes(scene_paths(root, split)))


def test_a_plain_folder_gives_its_images_but_not_litter_or_results(tmp_path):
    touch(tmp_path, "b.EXR", "a.hdr", "._a.hdr", "notes.txt", "export/truth/a.exr")
    assert names(tmp_path) == names(tmp_path, "train") == ["a", "b"]


def test_train_and_test_folders_are_splits(tmp_path):
    touch(tmp_path, "train/a.exr", "test/b.exr", "preview.exr")
    assert [names(tmp_path, split) for split in ("train", "test", "all")] == [["a"], ["b"], ["b", "a"]]
    assert names(tmp_path / "train") == ["a"]


def test_test_scenes_never_stand_in_for_a_missing_training_split(tmp_path):
    touch(tmp_path, "Test/PAPER/a/HDRImg.hdr")
    with pytest.raises(InputError, match="none in the train split"):
        scene_paths(tmp_path, "train")


def test_kalantaris_scenes_are_named_by_folder_and_their_brackets_are_not_scenes(tmp_path):
    for folder in ("Training/001", "Training/002", "Test/EXTRA/001", "Test/PAPER/BarbequeDay"):
        touch(tmp_path / folder, "HDRImg.hdr", "262A0898.tif", "262A0899.tif", "262A0900.tif", "exposure.txt")
    assert names(tmp_path, "train") == ["001", "002"]
    assert names(tmp_path, "test") == ["001", "BarbequeDay"]
    assert len(names(tmp_path, "all")) == 4


def test_funts_224_images_split_into_13_and_211_wherever_they_are(tmp_path):
    touch(tmp_path / FUNT, *(f"S{10 * n:04}{twin}.hdr" for n in range(112) for twin in ("", "_CC")))
    test, train = names(tmp_path), names(tmp_path, "train")
    assert (len(test), len(train), len({*test, *train})) == (13, 211, 224)
    assert names((tmp_path / FUNT).rename(tmp_path / "funt")) == test


def test_the_papers_data_sets_are_scaled_by_their_maximum_and_others_by_a_percentile(tmp_path):
    image = np.full((50, 50, 3), 4, np.float32)
    image[0, 0] = 64
    for name, level in ((f"{FUNT}/S0010.hdr", 1 / 16), ("001/HDRImg.hdr", 1 / 16), ("mine.hdr", 1)):
        write_image(tmp_path / name, image)
        assert load_scene(tmp_path / name)[9, 9, 0] == pytest.approx(level)


def test_the_default_scaling_leaves_the_benchmarks_scenes_as_they_are(shared):
    paths = scene_paths(shared / "scenes")
    assert len(paths) == 14
    for path in paths:
        assert np.array_equal(load_scene(path), read_image(path)), path.name


def test_scenes_with_one_stem_keep_apart(tmp_path):
    touch(tmp_path, "day/a.exr", "day/a.hdr", "night/A.exr", "night/b.exr")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["day-a-exr", "day-a-hdr", "night-A-exr", "b"]


def test_a_missing_or_empty_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="gone: no such folder"):
        scene_paths(tmp_path / "gone")
    with pytest.raises(InputError, match="no scenes here"):
        scene_paths(tmp_path)
