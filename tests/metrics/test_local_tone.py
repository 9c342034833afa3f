import numpy as np
from scipy import ndimage

from snaphdr import metrics
from snaphdr.metrics.local_tone import EDGE, flatten_edges, local_tone_map

KERNEL = np.array([1, 4, 6, 4, 1]) / 16


def blur(plane):
    return ndimage.correlate(plane, np.outer(KERNEL, KERNEL), mode="nearest")


def expand(coarse, shape):
    sparse = np.kron(np.pad(coarse, 1, "edge"), [[4, 0], [0, 0]])
    return blur(sparse)[2 : 2 + shape[0], 2 : 2 + shape[1]]


def gaussian_pyramid(plane):
    return [plane, *(gaussian_pyramid(blur(plane)[::2, ::2]) if plane.size > 1 else [])]


def paris_filter(plane):
    """The definition: a whole pyramid for every coefficient."""
    *guides, result = gaussian_pyramid(plane)
    for level, guide in reversed(list(enumerate(guides))):
        result = expand(result, guide.shape)
        for place, centre in np.ndenumerate(guide):
            fine, coarse = gaussian_pyramid(plane.clip(centre - EDGE, centre + EDGE))[level : level + 2]
            result[place] += (fine - expand(coarse, fine.shape))[place]
    return result


def test_the_sampled_filter_stays_close_to_the_definition(pair):
    plane = np.log(pair[0][:26:2, :38:2, 1])
    exact = paris_filter(np.float64(plane))
    assert (flatten_edges(plane) - exact).std() < 0.1 * (plane - exact).std()


def test_detail_passes_unchanged():
    plane = np.float32(np.random.default_rng(0).uniform(-0.02, 0.02, (31, 40)) - 2.5 * EDGE)
    np.testing.assert_allclose(flatten_edges(plane), plane, atol=1e-5)


def test_a_large_step_shrinks_without_a_halo():
    row = flatten_edges(np.float32(np.tile(np.repeat([-8, 0], 32), (64, 1))))[32]
    assert 0.5 < row[-1] - row[0] < 4
    assert row[0] - 0.02 < row.min() and row.max() < row[-1] + 0.02


def test_the_display_is_fitted_to_the_truth_so_a_wrong_exposure_counts(pair):
    picture, _ = local_tone_map(pair[1])
    assert picture.min() > 0 and picture.max() == 1
    assert metrics.l_cpsnr(pair[1] / 2, pair[1]) < 20
