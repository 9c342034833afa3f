import csv

import numpy as np
import pytest
from scipy import ndimage

from snaphdr import metrics
from snaphdr.metrics.vdp.filters import RadialFilter, correlate


def test_q_matches_the_authors_code_on_every_case(shared):
    images = np.load(shared / "hdr-vdp" / "cases.npz")
    cases = list(csv.DictReader((shared / "hdr-vdp" / "cases.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(cases) == 9
    for case in cases:
        test, reference = (images[f"{case['name']}_{role}"] for role in ("test", "reference"))
        q = metrics.hdr_vdp(test, reference, peak=1, ppd=float(case["ppd"]))
        assert q == pytest.approx(float(case["Q"]), abs=2e-4), case["name"]


def test_peak_only_multiplies_the_values(pair):
    assert metrics.hdr_vdp(*pair, peak=512) == metrics.hdr_vdp(pair[0] * 512, pair[1] * 512, peak=1)


def test_the_radial_filter_at_a_fast_size_equals_the_one_at_twice_the_size():
    plane, response = np.random.default_rng(0).random((23, 37)), lambda rho: np.exp(-0.3 * rho)
    padded = np.pad(plane, ((0, 23), (0, 37)), constant_values=0.7)
    rho = 30 * np.hypot(np.fft.fftfreq(46)[:, None], np.fft.fftfreq(74))
    expected = np.fft.ifft2(np.fft.fft2(padded) * response(rho)).real[:23, :37]
    filtered = RadialFilter(plane.shape, response, 30)(plane.__getitem__, 0.7)(slice(None))
    np.testing.assert_allclose(filtered, expected, atol=1e-12)


def test_correlation_matches_scipy():
    rng = np.random.default_rng(0)
    plane, small, large = (rng.random(shape, np.float32) for shape in ((19, 30), (9, 9), (17, 17)))
    full, half = correlate(plane, [small, large], [1, 2])
    np.testing.assert_allclose(full, ndimage.correlate(plane, small, mode="mirror"), rtol=1e-5)
    np.testing.assert_allclose(half, ndimage.correlate(plane, large, mode="mirror")[::2, ::2], rtol=1e-5)
