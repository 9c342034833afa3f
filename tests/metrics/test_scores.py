import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from snaphdr import metrics
from snaphdr.errors import InputError
from snaphdr.metrics.pixelwise import pu21_encode


def flat(value, shape=(20, 24)):
    return np.full((*shape, 3), value, np.float32)


def test_cpsnr_has_a_peak_of_one_and_clips_nothing():
    assert metrics.cpsnr(flat(0.51), flat(0.5)) == pytest.approx(40, abs=1e-4)
    assert metrics.cpsnr(flat(3), flat(2)) == pytest.approx(0)
    assert metrics.cpsnr(flat(-0.1), flat(0)) == pytest.approx(20)


def test_g_cpsnr_is_cpsnr_after_the_mu_law(pair):
    first, second = (np.log(1 + 5000 * np.float64(image)) / np.log(5001) for image in pair)
    assert metrics.g_cpsnr(*pair) == pytest.approx(-10 * np.log10(np.mean((first - second) ** 2)), abs=1e-4)
    assert metrics.g_cpsnr(flat(-0.1), flat(0)) == 200


def test_ln_mse_divides_by_the_truths_largest_channel_with_a_floor():
    truth = flat((0.1, 0.5, 0.2))
    assert metrics.ln_mse(truth + 0.05, truth) == pytest.approx(0.01)
    assert metrics.ln_mse(flat(2 / 4080), flat(0)) == pytest.approx(4)


def test_pu21_has_the_range_that_its_authors_state():
    black, white, top, past = pu21_encode(np.array([0.005, 100, 10000, 1e6]))
    assert black == pytest.approx(0, abs=1e-6)
    assert white == pytest.approx(256, abs=0.5)
    assert top == past == pytest.approx(600, abs=5)


def test_pu21_psnr_shows_one_at_the_peak():
    step = np.diff(pu21_encode(np.array([100.0, 110.0])))[0]
    assert metrics.pu21_psnr(flat(0.55), flat(0.5), peak=200) == pytest.approx(20 * np.log10(256 / step), abs=1e-3)


def test_identical_images_get_the_best_finite_scores(pair):
    assert metrics.compare(pair[1], pair[1]) == {
        "cpsnr": 200,
        "g_cpsnr": 200,
        "l_cpsnr": 200,
        "hdr_vdp": 100,
        "ln_mse": 0,
        "pu21_psnr": 200,
    }


def test_every_metric_prefers_the_smaller_error(pair):
    estimate, truth = pair
    reference = metrics.Reference(truth)
    near, far = reference.scores(estimate), reference.scores(truth + 3 * (estimate - truth))
    for key, metric in metrics.METRICS.items():
        assert (near[key] > far[key]) == metric.higher_is_better, key


def test_a_reference_gives_the_same_scores_each_time_and_changes_no_input(pair):
    before = np.copy(pair)
    reference = metrics.Reference(pair[1])
    reference.scores(pair[0] * 2)
    assert reference.scores(pair[0]) == metrics.compare(*pair)
    np.testing.assert_array_equal(pair, before)


def test_strips_leave_no_seams(pair, monkeypatch):
    tall = [np.tile(image, (5, 1, 1)) for image in pair]
    whole = metrics.compare(*tall)
    monkeypatch.setattr("snaphdr.parallel._BAND_PIXELS", 1)
    assert metrics.compare(*tall) == pytest.approx(whole, rel=1e-5)


@pytest.mark.filterwarnings("error")
@given(
    arrays(np.float32, (2, 17, 18, 3), elements=st.floats(width=32, allow_nan=False, allow_infinity=False)),
    st.sampled_from([(1e-6, 1000), (1000, 30), (1e9, 1)]),
)
def test_any_finite_images_get_finite_scores(images, viewing):
    scores = metrics.compare(*images, peak=viewing[0], ppd=viewing[1])
    assert all(type(score) is float and math.isfinite(score) for score in scores.values())


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (16, 40)])
def test_only_hdr_vdp_refuses_tiny_images(shape):
    others = [key for key in metrics.METRICS if key != "hdr_vdp"]
    assert 0 < metrics.compare(flat(0.4, shape), flat(0.5, shape), others)["l_cpsnr"] < 200
    with pytest.raises(InputError, match="17 pixels"):
        metrics.hdr_vdp(flat(0.4, shape), flat(0.5, shape))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"estimate": flat(0, (24, 20))}, "20 x 24 and the truth is 24 x 20"),
        ({"estimate": flat(np.nan)}, "NaN"),
        ({"peak": math.nan}, "peak is nan"),
        ({"ppd": 0}, "ppd is 0"),
        ({"metrics": "ssim"}, "'ssim' is not known"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        metrics.compare(**{"estimate": flat(0), "truth": flat(0), **arguments})


def test_metrics_can_be_named_as_they_are_printed():
    assert metrics.metric_keys(["HDR-VDP-2, G-CPSNR", "cpsnr"]) == ("cpsnr", "g_cpsnr", "hdr_vdp")


def test_the_error_curve_counts_pixels_above_each_threshold():
    estimate = flat(0, (10, 10))
    estimate[0], estimate[1:3, :, 0] = 0.5, 0.03
    errors = metrics.error_map(estimate, flat(0, (10, 10)))
    np.testing.assert_allclose(errors[:4, 0], [0.25, 3e-4, 3e-4, 0], rtol=1e-6)
    np.testing.assert_allclose(metrics.error_curve(errors, [0, 1e-4, 1e-3, 0.25]), [0.3, 0.3, 0.1, 0])


def test_error_pictures_run_from_black_to_white():
    picture = metrics.error_picture(np.float32([[0, 1e-8, 1e-6, 1e-4, 1e-2, 0.1, 9]]))[0].sum(1, dtype=int)
    assert list(picture[[0, 1, -2, -1]]) == [0, 0, 765, 765]
    assert (np.diff(picture[1:-1]) > 0).all()
