import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import guidegan_cli
from guidegan_cli import devices
from guidegan_cli.ops import tiling
from guidegan_cli.tasks.depth.layouts import get_sample_record
from tests.helpers.data import read_pixels


@pytest.fixture
def run_untiled_and_tiled(monkeypatch):
    def run_both(job):
        whole = job()
        monkeypatch.setattr(tiling, "TILE_SIZE", 448)
        return whole, job()

    return run_both


@given(st.integers(1, 400), st.integers(1, 400), st.sampled_from([0, 16, 32]))
def test_tiles_of_a_local_filter_are_the_whole(height, width, margin):
    maps, sides = torch.rand(1, 2, height, width), []

    def apply_max_filter(window):
        sides.extend(window.crop(maps).shape[2:])
        assert window.rows.start % 16 == window.columns.start % 16 == 0
        return F.max_pool2d(window.crop(maps), (1, 2 * margin + 1), 1, (0, margin))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiling, "TILE_SIZE", 96)
        result = tiling.apply_tiled(apply_max_filter, (height, width), margin)
    assert max(sides) <= 96 or height * width <= 96**2
    assert torch.equal(result, apply_max_filter(tiling.Window.from_size((height, width))))


@pytest.mark.parametrize("name", ["monet", "painting", "semantic_run"])
def test_styled_output_has_no_seams(request, run_untiled_and_tiled, name):
    model = guidegan_cli.load(request.getfixturevalue(name) if name.endswith("_run") else name, "cpu")
    photo = get_sample_record().read()[0]
    whole, tiled = run_untiled_and_tiled(lambda: read_pixels(model.translate(photo, detail=16)[0]))
    assert np.abs(whole - tiled).max() <= 1


@pytest.mark.parametrize(("ratio", "protocol"), [(1, None), (3.7, None), (8, "bicubic"), (16, "corner")])
def test_depth_has_no_seams(run_untiled_and_tiled, ratio, protocol):
    model, (photo, disparity, _) = guidegan_cli.load("depth", "cpu"), get_sample_record().read()
    levels = Image.fromarray(np.nan_to_num(disparity * 4, posinf=0))  # up to 240
    small = np.array(levels.resize(np.rint(np.divide(levels.size, ratio)).astype(int).tolist(), 0))
    small[: len(small) // 2, len(small) // 2 : len(small)] = 0
    whole, tiled = run_untiled_and_tiled(lambda: model.translate(small, guide=photo, protocol=protocol)[0])
    assert np.abs(whole - tiled).max() <= 1


def test_far_plane_does_not_reduce_near_precision():
    depth = np.full((12, 16), 1e38, np.float32)
    depth[9:] = 2.5
    (result,) = guidegan_cli.load("depth").translate(depth, guide=np.zeros((48, 64, 3), np.uint8))
    assert result[-1] == pytest.approx(2.5)


def test_paper_models_reject_what_will_not_fit(miso_runs, depth_runs, monkeypatch):
    image = Image.new("RGB", (2400, 1800))
    with pytest.raises(
        guidegan_cli.GuideganError, match=r"2400×1800 exceeds the limit of 4 megapixels\. Reduce the guide"
    ):
        guidegan_cli.load(depth_runs["paper"]).translate(np.ones((180, 240)), guide=image)
    monkeypatch.setattr(devices, "get_available_memory", lambda _: 2**27)
    with pytest.raises(guidegan_cli.GuideganError, match=r"GiB, with 0\.1 free\. Lower `detail`"):
        guidegan_cli.load(miso_runs["paper"]).translate(image, detail=32)
