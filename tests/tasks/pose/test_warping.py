"""Warping along a flow, against whole-pixel shifts."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from guidegan_cli.tasks.pose.warping import warp_images


@given(st.integers(-5, 5), st.integers(-5, 5))
def test_uniform_flow_shifts_the_image_and_replicates_its_border(x, y):
    images, flow = torch.rand(1, 3, 16, 8), torch.tensor([2 * x / 8, 2 * y / 16]).view(1, 2, 1, 1).expand(1, 2, 4, 2)
    rows, columns = (torch.arange(16) + y).clamp(0, 15), (torch.arange(8) + x).clamp(0, 7)
    assert_close(warp_images(images, flow), images[:, :, rows[:, None], columns])
