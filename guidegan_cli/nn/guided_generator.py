"""The bFT authors' generator: a layout's layers, conditioned on a guide as published or as in any ablation."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.config.conditioning import CONCATENATIONS, ConditioningConfig
from guidegan_cli.nn.feature_transform import (
    BOTTLENECK_CHANNELS,
    AdaIN,
    BidirectionalTransform,
    ConditionalInstanceNorm,
    FeatureTransform,
)
from guidegan_cli.nn.guided_layouts import GeneratorLayout, initialize_weights
from guidegan_cli.nn.layers import scale_channels


class GuidedGenerator(nn.Module):
    """Maps an input and a guide, both (N, C, H, W), to (N, out_channels, H, W) in [-1, 1].

    The guide branch is built only as deep as something reads it.
    """

    def __init__(
        self,
        layout: GeneratorLayout,
        in_channels: int,
        guide_channels: int,
        out_channels: int,
        config: ConditioningConfig,
    ) -> None:
        super().__init__()
        self.layout, self.config, self.size_multiple = layout, config, layout.size_multiple
        self.conditioned_levels = _get_conditioned_levels(layout, config)
        levels, trunk_channels = range(len(layout.channels)), layout.channels[-1]
        has_merge, has_guide_decoder = config.conditioning == "feature-concat", config.location == "decoder-decoder"
        guide_depth = len(levels) if has_merge or has_guide_decoder else max(self.conditioned_levels, default=-1) + 1
        stem_channels = in_channels + (guide_channels if config.conditioning == "input-concat" else 0)

        self.input_layers = nn.ModuleList(layout.make_encoder(stem_channels))
        self.guide_layers = nn.ModuleList(layout.make_encoder(guide_channels)[:guide_depth])
        self.bft_layers = nn.ModuleList(
            self._make_bft("encoder", level, level >= layout.first_normalized_level) for level in levels
        )
        self.merge = nn.Conv2d(2 * trunk_channels, trunk_channels, 1) if has_merge else None
        self.trunk = layout.make_trunk()
        self.input_decoder = nn.ModuleList(layout.make_decoder(layout.has_skips))
        self.guide_decoder = nn.ModuleList(
            layout.make_decoder(has_skips=False)[: levels[-1] - min(self.conditioned_levels)]
            if has_guide_decoder
            else []
        )
        self.decoder_bft_layers = nn.ModuleList(
            self._make_bft("decoder", level, level < levels[-1]) for level in reversed(levels)
        )
        self.head = layout.make_head(out_channels)
        initialize_weights(self)

    def forward(self, features: Tensor, guide: Tensor | None) -> Tensor:
        """`guide` becomes None where its branch ends."""
        if self.config.conditioning == "input-concat" and guide is not None:
            features = torch.cat([features, guide], 1)
        input_skips, guide_skips = [], []
        for level, (layer, bft) in enumerate(zip(self.input_layers, self.bft_layers, strict=True)):
            encoded_guide = self.guide_layers[level](guide) if level < len(self.guide_layers) else None
            features, guide = bft(layer(features), encoded_guide)
            input_skips.append(features if self.layout.has_skips else None)
            guide_skips.append(encoded_guide if self.config.location == "encoder-decoder" else None)
        if self.merge and guide is not None:
            features = self.merge(torch.cat([features, guide], 1))
        features = self.trunk(features)
        decoder = zip([*self.input_decoder, self.head], self.decoder_bft_layers, strict=True)
        for index, (layer, bft) in enumerate(decoder):
            input_skip, guide_skip = input_skips.pop(), guide_skips.pop()
            features, guide = bft(features, guide if guide_skip is None else guide_skip)
            features = layer(features if input_skip is None else torch.cat([input_skip, features], 1))
            guide = self.guide_decoder[index](guide) if index < len(self.guide_decoder) else None
        return features

    def _make_bft(self, half: str, level: int, normalize: bool) -> BidirectionalTransform:
        guide_half, input_half = self.config.location.split("-")
        if half != input_half or level not in self.conditioned_levels:
            return BidirectionalTransform(_UnconditionedNorm(normalize), _UnconditionedNorm(normalize))
        # An encoder has finished before a decoder could transform it, and nothing reads the guide after the last level.
        is_bidirectional = (
            self.config.conditioning == "bft" and guide_half == input_half and level != self.conditioned_levels[-1]
        )
        input_transform = self._make_transform(level)
        guide_transform = self._make_transform(level) if is_bidirectional else _UnconditionedNorm(normalize)
        return BidirectionalTransform(input_transform, guide_transform)

    def _make_transform(self, level: int) -> nn.Module:
        if self.config.transformation == "adain":
            return AdaIN()
        transform_class = FeatureTransform if self.config.transformation == "ft" else ConditionalInstanceNorm
        channels = self.layout.channels[level]
        return transform_class(channels, channels, *scale_channels([BOTTLENECK_CHANNELS], self.layout.width))


class _UnconditionedNorm(nn.Module):
    """Takes a transform's place: instance normalization, or the identity."""

    def __init__(self, normalize: bool) -> None:
        super().__init__()
        self.normalize = normalize

    def forward(self, features: Tensor | None, condition: Tensor | None) -> Tensor | None:
        return F.instance_norm(features) if self.normalize and features is not None else features


def _get_conditioned_levels(layout: GeneratorLayout, config: ConditioningConfig) -> list[int]:
    """Return the levels at which the guide transforms the input, in the order in which the input reaches them."""
    if config.conditioning in CONCATENATIONS:
        return []
    levels = list(range(layout.first_normalized_level, len(layout.channels)))
    if config.location != "encoder-encoder":
        levels.reverse()
    if config.layers == "all":
        return levels
    return levels[-1:] if config.layers == "last" else levels[: config.layers]
