"""pix2pix's configuration, and the defaults of its two architectures."""

from typing import ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from guidegan_cli.config.base import Arch, BaseConfig, DataConfig, ImageSize, NetworkWidth, RawConfig, TrainConfig
from guidegan_cli.config.domains import DomainNames

UNET_SIZE_MULTIPLE = 256


class Pix2PixDataConfig(DataConfig):
    domains: DomainNames = ("a", "b")
    """The names of sides A and B. Directories with these names take these roles."""
    horizontal_flip: bool = Field(default=True, alias="mirror")
    """Whether adversarial training flips pairs horizontally at random. Regression never does."""


class Pix2PixNetworkConfig(BaseConfig):
    size: ImageSize
    """The side of a training crop, in pixels. `paper` also resizes every image to it."""
    width: NetworkWidth = 1
    """The factor by which every layer's channel count is scaled."""


class Pix2PixLossWeights(BaseConfig):
    l1: NonNegativeFloat
    """The weight of the L1 loss on pixels."""
    adv: NonNegativeFloat = 1
    """The weight of the adversarial loss, under the adversarial objective."""
    features: NonNegativeFloat = 0
    """The weight of the L1 loss on the backbone's features, under the adversarial objective."""


class PixelFormat(BaseConfig):
    """How one side's images are stored. The networks see `value_range` as [-1, 1]."""

    channels: Literal[1, 3] = 3
    dtype: Literal["uint8", "uint16", "float32"] = "uint8"
    value_range: tuple[float, float] = (0, 255)

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.value_range[0] >= self.value_range[1]:
            raise ValueError("value_range must be increasing")
        return self


class Pix2PixModelSpec(BaseConfig):
    """Everything needed to rebuild a trained model. `to` is the index of the target side."""

    arch: Arch
    network: Pix2PixNetworkConfig
    domains: DomainNames = ("a", "b")
    to: Literal[0, 1] = 1
    objective: Literal["regression", "adversarial"] = "adversarial"
    input_format: PixelFormat = PixelFormat()
    output_format: PixelFormat = PixelFormat()


class Pix2PixConfig(TrainConfig):
    arch_defaults: ClassVar[dict[str, RawConfig]] = {
        "paper": {
            "epochs": 200,
            "batch_size": 1,
            "objective": "adversarial",
            "optimiser": {"lr": 0.0002, "betas": (0.5, 0.999), "average_share": 0},
            "network": {"size": 256},
            "lambdas": {"l1": 100},
        },
        "fast": {
            "minutes": 10,
            "batch_size": 6,
            "backbone": "timm/resnet18.a1_in1k",
            "optimiser": {
                "lr": 0.001,
                "betas": (0.5, 0.99),
                "muon_lr": 0.005,
                "warmup_steps": 10,
                "decay_share": 0.6,
            },
            "data": {"holdout": 0.03},
            "network": {"size": 128},
            "lambdas": {"l1": 2, "features": 3},
        },
    }

    to: str = "b"
    """The side to translate to: its name, `a` or `b`."""
    objective: Literal["auto", "regression", "adversarial"] = "auto"
    """`regression` minimizes the error, and `adversarial` also invents detail. `auto` chooses from the pairs."""
    backbone: str = "none"
    """The discriminator's frozen ResNet-18: a Hugging Face repository, a `.safetensors` file, or `none`."""
    data: Pix2PixDataConfig = Pix2PixDataConfig()
    network: Pix2PixNetworkConfig
    lambdas: Pix2PixLossWeights

    def get_fixed_values(self) -> RawConfig:
        return {"backbone": "none" if self.backbone == "none" else "a ResNet-18"}

    @model_validator(mode="after")
    def _check_unet_size(self) -> Self:
        if self.arch == "paper" and self.network.size % UNET_SIZE_MULTIPLE:
            raise ValueError(f"The paper's U-Net needs a network.size that is a multiple of {UNET_SIZE_MULTIPLE}")
        return self
