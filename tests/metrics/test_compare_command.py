import json

import imagecodecs
import numpy as np
import pytest

from snaphdr import metrics


@pytest.fixture
def files(pair, tmp_path):
    paths = tmp_path / "estimate[1].npy", tmp_path / "truth.npy"
    for path, image in zip(paths, pair, strict=True):
        np.save(path, image)
    return paths


def test_json_holds_the_six_scores_and_the_conditions(cli, files, pair):
    printed = json.loads(cli("compare", *files, "--json", "--peak", 200, "--ppd", 45).out)
    conditions = printed.pop("conditions")
    assert list(printed) == ["cpsnr", "g_cpsnr", "l_cpsnr", "hdr_vdp", "ln_mse", "pu21_psnr"]
    assert printed == metrics.compare(*pair, peak=200, ppd=45)
    assert [conditions[key] for key in ("peak", "ppd", "width", "height")] == [200, 45, 67, 45]


def test_text_states_the_viewing_conditions(cli, files, tmp_path):
    run = cli("compare", files[1], files[1], "--error-map", tmp_path / "map.png")
    assert "200.00 dB" in run.out and "1000 cd/m2" in run.out and "30 pixels per degree" in run.out
    np.testing.assert_array_equal(imagecodecs.imread(tmp_path / "map.png"), np.zeros((45, 67, 3)))
    assert "exists" in cli("compare", *files, "--error-map", tmp_path / "map.png").err


def test_images_of_different_sizes_are_named(cli, files, pair):
    np.save(files[0], pair[0][1:])
    run = cli("compare", *files, "--metric", "quick")
    assert (run.code, run.out) == (1, "")
    assert "estimate[1].npy" in run.err and "67 x 44" in run.err
