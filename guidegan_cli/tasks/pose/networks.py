"""The fast pose network: bFT between branches that are not aligned, and a head that mixes the input's colors."""

import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.feature_transform import BidirectionalTransform, SpatialFiLM
from guidegan_cli.nn.guided_unet import make_downsample, make_gated_blocks, make_upsample
from guidegan_cli.nn.layers import make_conv2d, scale_channels
from guidegan_cli.tasks.pose.palette import COLOR_COUNT, PaletteExtractor, mix_palette
from guidegan_cli.tasks.pose.warping import InputWarp

HEAD_CHANNELS = 24
PERSON_CHANNELS, POSE_CHANNELS = (24, 48, 64), (32, 64, 96)
PERSON_BLOCKS, POSE_BLOCKS, DECODER_BLOCKS = (0, 1, 1), (0, 1, 1), (2, 2)
BFT_LAYER_COUNT = 2
ATTENTION_HEAD_COUNT, ATTENTION_HEAD_DIM, ATTENTION_SCALE = 2, 24, 0.4


def _normalize_pixels(tensor: Tensor) -> Tensor:
    """Scale each pixel's features to unit RMS. Otherwise they outgrow β, and the other branch has no effect."""
    return tensor * (tensor.square().mean(1, keepdim=True) + 1e-4).rsqrt()


class CrossAttentionFiLM(SpatialFiLM):
    """A pixel's γ and β come from the positions in the other branch that it attends to, instead of from its own."""

    def __init__(self, channels: int, condition_channels: int) -> None:
        super().__init__(channels, ATTENTION_HEAD_COUNT * ATTENTION_HEAD_DIM)
        self.queries = make_conv2d(channels, ATTENTION_HEAD_COUNT * ATTENTION_HEAD_DIM, 1, gain=0.7)
        self.keys_and_values = make_conv2d(
            condition_channels, 2 * ATTENTION_HEAD_COUNT * ATTENTION_HEAD_DIM, 1, gain=0.7
        )

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        def to_tokens(tensor: Tensor) -> Tensor:
            return tensor.flatten(2).mT.unflatten(2, (-1, ATTENTION_HEAD_DIM)).transpose(1, 2)

        features, condition = _normalize_pixels(features), _normalize_pixels(condition)
        queries, (keys, values) = (
            to_tokens(self.queries(features)),
            to_tokens(self.keys_and_values(condition)).chunk(2, 1),
        )
        # Without normalization, the logits grow until the softmax saturates.
        queries, keys = (F.rms_norm(each, [ATTENTION_HEAD_DIM]) for each in (queries, keys))
        attended = F.scaled_dot_product_attention(queries, keys, values, scale=ATTENTION_SCALE)
        return super().forward(features, attended.transpose(1, 2).flatten(2).mT.unflatten(2, features.shape[2:]))


def _make_encoder(stem: nn.Module, channels: list[int], blocks: tuple[int, ...]) -> nn.ModuleList:
    downsamples = [stem, *map(make_downsample, channels, channels[1:])]
    return nn.ModuleList(map(nn.Sequential, downsamples, map(make_gated_blocks, channels, blocks)))


def _run_encoder(encoder: nn.ModuleList, tensor: Tensor) -> list[Tensor]:
    return [tensor := level(tensor) for level in encoder]


class FastPoseNetwork(nn.Module):
    def __init__(self, heatmap_channels: int, width: float = 1, has_flow: bool = False) -> None:
        super().__init__()
        (head,), persons, poses = (
            scale_channels(each, width) for each in ([HEAD_CHANNELS], PERSON_CHANNELS, POSE_CHANNELS)
        )
        person_in = nn.Sequential(make_conv2d(3, persons[0], 4, 4), nn.ReLU(), make_conv2d(persons[0], persons[0]))
        pose_in = nn.Sequential(
            make_conv2d(heatmap_channels, poses[0], 1, gain=4), nn.ReLU(), make_conv2d(poses[0], poses[0], 1)
        )
        self.person_levels = _make_encoder(person_in, persons, PERSON_BLOCKS)
        self.pose_levels = _make_encoder(pose_in, poses, POSE_BLOCKS)
        self.bft_layers = nn.ModuleList(
            BidirectionalTransform(
                CrossAttentionFiLM(persons[-1], poses[-1]), CrossAttentionFiLM(poses[-1], persons[-1])
            )
            for _ in range(BFT_LAYER_COUNT)
        )
        self.person_blocks, self.pose_blocks = (
            make_gated_blocks(each[-1], BFT_LAYER_COUNT) for each in (persons, poses)
        )
        self.upsamples = nn.ModuleList(map(make_upsample, poses[1:], poses))
        self.decoder_transform = CrossAttentionFiLM(poses[1], persons[-1])
        self.decoder_transform.transforms_guide = True
        self.decoder = nn.ModuleList(map(make_gated_blocks, poses, DECODER_BLOCKS))
        self.palette = PaletteExtractor(persons)
        self.head = nn.Sequential(make_upsample(poses[0], head), nn.ReLU(), make_conv2d(head, head), nn.ReLU())
        self.palette_weights, self.residual = (
            make_conv2d(head, 4 * COLOR_COUNT, 1),
            make_conv2d(head, 4 * 3, 1, gain=0.05),
        )
        self.warp = InputWarp(persons, poses, head) if has_flow else None

    def forward(self, image: Tensor, pose: Tensor) -> Tensor:
        """Return (N, 3, H, W), nominally in [-1, 1], from a person and a pose's heatmaps at a quarter of that size."""
        return self.generate_with_flow(image, pose)[0]

    def generate_with_flow(self, image: Tensor, pose: Tensor) -> tuple[Tensor, Tensor | None]:
        persons, poses = _run_encoder(self.person_levels, image), _run_encoder(self.pose_levels, pose)
        for bft, person_block, pose_block in zip(self.bft_layers, self.person_blocks, self.pose_blocks, strict=True):
            person, pose = bft(persons[-1], poses[-1])
            persons[-1], poses[-1] = person_block(person), pose_block(pose)
        features = self.decoder[1](self.decoder_transform(self.upsamples[1](poses[2]).add_(poses[1]), persons[-1]))
        coarse, features = features, self.upsamples[0](features).add_(poses[0])
        if self.warp:
            features, flow = self.warp.transfer_features(coarse, features, image, persons)
        features = self.decoder[0](features)
        hidden = self.head(features)
        colors = mix_palette(self.palette_weights(hidden), self.palette(image, persons))
        output = F.pixel_shuffle(colors + self.residual(hidden), 2).float()
        return self.warp.blend_pixels(output, image, flow, features, hidden) if self.warp else (output, None)
