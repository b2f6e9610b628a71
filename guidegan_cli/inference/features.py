"""The bFT supplement's Figure 1: some channels of both branches, before and after each transform."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor, nn

from guidegan_cli.inference.predictor import Predictor
from guidegan_cli.media.image_grid import GridCell, make_image_grid
from guidegan_cli.nn.feature_transform import BidirectionalTransform, Transform

CHANNEL_COUNT = 5
CELL_SIZE = 128

type GridRow = list[GridCell | None]


def iter_transforms(module: nn.Module) -> Iterator[nn.Module]:
    """Yield each `BidirectionalTransform` that conditions the input branch, and each `Transform` outside of one."""
    if isinstance(module.input_transform if isinstance(module, BidirectionalTransform) else module, Transform):
        yield module
    else:
        for child in module.children():
            yield from iter_transforms(child)


def render_features(predictor: Predictor[Any, Any, Any], source: Any, guides: Sequence[Any]) -> Image.Image:
    """Return the image grid for the first output. Transforms are numbered in the order in which they run."""
    recorder = _FeatureRecorder(predictor.options.seed)
    with ExitStack() as hooks:
        for transform in iter_transforms(predictor.model):
            hooks.enter_context(transform.register_forward_hook(recorder.record))
        next(predictor.predict(source, *guides))
    return make_image_grid([row for rows in recorder.rows.values() for row in rows])


class _FeatureRecorder:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        # A network may run more than once, as on depth with wide holes. The last pass replaces the earlier ones.
        self.rows: dict[nn.Module, list[GridRow]] = {}

    def record(self, transform: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> None:
        self.rows.setdefault(transform, [])
        position = list(self.rows).index(transform) + 1
        branches, outputs = ["input", "guide"], [output, None]
        if isinstance(transform, BidirectionalTransform):
            outputs = [output[0], output[1] if isinstance(transform.guide_transform, Transform) else None]
        elif transform.transforms_guide:
            branches.reverse()
        rng = np.random.default_rng([self.seed, position])
        before_row: GridRow = []
        after_row: GridRow = []
        for branch, before, after in zip(branches, inputs, outputs, strict=True):
            channels = sorted(rng.permutation(before.shape[1])[:CHANNEL_COUNT].tolist())
            before_row += _render_channels(
                before, channels, f"{position} {branch} {'read' if after is None else 'before'}"
            )
            after_row += [] if after is None else _render_channels(after, channels, f"{position} {branch} after")
        self.rows[transform] = [before_row, after_row]


def _render_channels(features: Tensor, channels: list[int], label: str) -> GridRow:
    cells = [GridCell(_render_channel(features[0, channel]), f"{label} #{channel}") for channel in channels]
    return [*cells, *[None] * (CHANNEL_COUNT - len(channels))]


def _render_channel(channel: Tensor) -> Image.Image:
    """Each channel is scaled to its own range, since normalization changes the range of all of them."""
    values = channel.float().cpu().numpy()
    minimum, maximum = np.percentile(values, [2, 98])
    gray = Image.fromarray((255 * (values - minimum) / (maximum - minimum or 1)).clip(0, 255).astype(np.uint8))
    scale = CELL_SIZE / max(gray.size)
    size = max(1, round(gray.width * scale)), max(1, round(gray.height * scale))
    return gray.resize(size, Image.Resampling.NEAREST if scale > 1 else Image.Resampling.BOX).convert("RGB")
