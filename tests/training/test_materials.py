import pytest
import torch

from snaphdr.training.materials import bright, glossy, layered, painted, saturated
from snaphdr.training.patches import Patches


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


@pytest.mark.parametrize("material", [bright, glossy, layered, painted, saturated])
def test_black_and_extreme_patches_stay_light(material):
    torch.manual_seed(0)
    rgb = 1000 * (torch.rand(32, 3, 16, 16) < 0.05).float()
    rgb[::2] = 0
    result = material(rgb)
    assert (result.isfinite() & (result >= 0)).all()
    assert result[::2].max() < 1e-6


def test_layers_give_flat_patches_edges_at_every_angle():
    torch.manual_seed(0)
    down, across = torch.gradient(layered(torch.full((200, 3, 48, 48), 0.1))[:, 1].log(), dim=(1, 2))
    steep = torch.hypot(down, across) > 0.1
    shares = torch.histc(torch.atan2(down, across)[steep] % torch.pi, 6, 0, torch.pi) / steep.sum()
    assert steep.float().mean() > 0.1
    assert shares.min() > 0.08


def test_bright_patches_fill_the_range_whatever_their_exposure():
    torch.manual_seed(0)
    means = bright(torch.rand(64, 3, 16, 16) * 2 ** (-10 * torch.rand(64, 1, 1, 1))).mean((1, 2, 3))
    assert 0.06 < means.min() < means.max() < 0.6


@pytest.mark.parametrize("count", [1, 3, 9])
def test_a_batch_of_any_size_is_whole(count):
    rgb, still = Patches([torch.rand(20, 30, 3).numpy()], "full", 0, "cpu")(count, 32)
    assert (rgb.shape, still.shape) == ((count, 3, 32, 32), (count, 1, 1, 1))
    assert (rgb.isfinite() & (rgb >= 0)).all()
