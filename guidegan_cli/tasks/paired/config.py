"""The configuration that pose and texture transfer share."""

from typing import ClassVar

from pydantic import Field, NonNegativeFloat

from guidegan_cli.config.base import Arch, BaseConfig, DataConfig, Fraction, ImageSize, RawConfig
from guidegan_cli.config.conditioning import GuidedConfig, GuidedNetworkConfig

PAPER_DEFAULTS: RawConfig = {
    "epochs": 100,
    "optimiser": {"lr": 0.0002, "betas": (0.9, 0.999)},
    "lambdas": {"adv": 1, "l1": 100},
}
FAST_DEFAULTS: RawConfig = {
    "minutes": 20,
    "batch_size": 6,
    "backbone": "timm/resnet18.a1_in1k",
    "optimiser": {
        "lr": 0.003,
        "betas": (0.9, 0.99),
        "muon_lr": 0.01,
        "muon_momentum": 0.9,
        "warmup_steps": 20,
        "decay_share": 0.9,
        "average_share": 0.02,
    },
}


class PairedNetworkConfig(GuidedNetworkConfig):
    size: ImageSize = 128
    """The side of the square into which images are letterboxed, in pixels."""


class PairedLossWeights(BaseConfig):
    adv: NonNegativeFloat
    """The weight of the adversarial loss. With 0 and no `backbone`, there is no discriminator."""
    l1: NonNegativeFloat
    """The weight of the L1 loss on pixels."""
    edges: NonNegativeFloat = 0
    """The weight of the L1 loss on image gradients."""
    features: NonNegativeFloat = 0
    """The weight of the L1 loss on the backbone's features."""
    frechet: NonNegativeFloat = 0
    """The weight of the Fréchet loss between the distributions of generated and of real backbone features."""


class PairedDataConfig(DataConfig):
    horizontal_flip: bool = Field(default=True, alias="mirror")
    """Whether to flip examples horizontally at random."""


class PairedModelSpec(BaseConfig):
    """Everything needed to rebuild a trained model."""

    arch: Arch
    network: PairedNetworkConfig


class PairedConfig(GuidedConfig):
    backbone_defaults: ClassVar[RawConfig]  # of `fast`, unless `backbone` is `none`

    data: PairedDataConfig
    network: PairedNetworkConfig = PairedNetworkConfig()
    lambdas: PairedLossWeights
    backbone: str = "none"
    """The discriminator's frozen ResNet-18: a Hugging Face repository, a `.safetensors` file, or `none`."""
    regression_fraction: Fraction = Field(default=0, alias="regression_share")
    """The first fraction of the run, which has the L1 losses alone and so takes faster steps."""
    smoothing: NonNegativeFloat = 0
    """The error below which both L1 losses are quadratic, so that a plain background does not dominate the gradient."""

    @classmethod
    def get_implied_defaults(cls, raw_config: RawConfig) -> RawConfig:
        has_backbone = raw_config.get("arch", "fast") == "fast" and raw_config.get("backbone") != "none"
        return cls.backbone_defaults if has_backbone else {}

    def get_fixed_values(self) -> RawConfig:
        return {"backbone": "none" if self.backbone == "none" else "a ResNet-18"}
