"""The first blocks of a frozen Vision Transformer, whose features tell paint from photograph better than a ResNet's."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from guidegan_cli.hub import report_invalid_weights
from guidegan_cli.nn.backbone import normalize_for_imagenet

PATCH_SIZE, HEAD_DIM = 16, 64
OUTPUT_BLOCK_COUNTS = (3, 6, 9)


class VitBackbone(nn.Module):
    """Maps (N, 3, side, side) in [-1, 1] to three levels of standardized features, all at 1/16 resolution."""

    mean: Tensor
    scale: Tensor

    def __init__(self, weights_path: Path, side: int) -> None:
        super().__init__()
        from timm.models import vision_transformer  # Deferred: it takes seconds to import.

        with report_invalid_weights(weights_path, "ViT/16"):
            tensors = load_file(weights_path)
            width = tensors["cls_token"].shape[-1]
            self.network = vision_transformer.VisionTransformer(
                side,
                PATCH_SIZE,
                embed_dim=width,
                depth=OUTPUT_BLOCK_COUNTS[-1],
                num_heads=width // HEAD_DIM,
                num_classes=0,
            )
            # This also resamples the position embeddings to `side`.
            tensors = vision_transformer.checkpoint_filter_fn(tensors, self.network)
            self.network.load_state_dict({key: tensors[key] for key in self.network.state_dict()})
        self.channels = (width,) * len(OUTPUT_BLOCK_COUNTS)
        self.requires_grad_(False)
        self.register_buffer("mean", torch.zeros(sum(self.channels), 1, 1))
        self.register_buffer("scale", torch.ones_like(self.mean))

    @torch.no_grad()
    def initialize_from_data(self, images: Tensor) -> None:
        std, mean = torch.std_mean(self._run_blocks(images), (0, 2, 3))
        self.mean.copy_(mean[:, None, None])
        # Channels that these images barely activate must not be amplified into noise.
        self.scale.copy_(1 / (std + 0.25 * std.mean() + 1e-6)[:, None, None])

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(((self._run_blocks(images) - self.mean) * self.scale).split(self.channels, 1))

    def _run_blocks(self, images: Tensor) -> Tensor:
        indices = [count - 1 for count in OUTPUT_BLOCK_COUNTS]
        levels = self.network.forward_intermediates(normalize_for_imagenet(images), indices, intermediates_only=True)
        assert isinstance(levels, list)
        return torch.cat([F.layer_norm(x.movedim(1, 3), self.channels[:1]) for x in levels], 3).movedim(3, 1)
