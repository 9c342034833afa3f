import pytest
import torch

from snaphdr.training.materials import glossy, painted, saturated


@pytest.mark.parametrize("material", [glossy, painted, saturated])
def test_a_material_strengthens_colours_and_follows_the_exposure(material):
    def made(rgb):
        torch.manual_seed(0)
        return material(rgb)

    def depth(rgb):
        return (rgb.amax(1) / rgb.amin(1)).log2().mean()

    torch.manual_seed(1)
    rgb = 0.1 + torch.rand(64, 1, 16, 16) + 0.1 * torch.rand(64, 3, 1, 1)
    assert depth(made(rgb)) > depth(rgb) + 0.5
    torch.testing.assert_close(made(8 * rgb), 8 * made(rgb), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("material", [glossy, painted, saturated])
def test_black_and_extreme_patches_stay_light(material):
    torch.manual_seed(0)
    rgb = 1000 * (torch.rand(32, 3, 16, 16) < 0.05).float()
    rgb[::2] = 0
    result = material(rgb)
    assert (result.isfinite() & (result >= 0)).all()
    assert result[::2].max() < 1e-6
