"""Texture transfer's configuration, and the defaults of its two architectures."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from guidegan_cli.config.base import Fraction, RawConfig
from guidegan_cli.tasks.paired.config import (
    FAST_DEFAULTS,
    PAPER_DEFAULTS,
    PairedConfig,
    PairedDataConfig,
    PairedModelSpec,
    PairedNetworkConfig,
)

UNET_SIZE_MULTIPLE = 128

Tiling = Literal["mirror", "periodic"]
RelativeArea = Annotated[float, Field(ge=0.1, le=4)]


class TextureDataConfig(PairedDataConfig):
    crop_area: tuple[RelativeArea, RelativeArea]
    """The smallest and the largest area of a random crop, relative to the image's."""
    max_patches: Annotated[int, Field(ge=1, le=16)] = 1
    """The largest number of patches in one example."""
    recolor_probability: Fraction = Field(default=0, alias="recoloured_share")
    """The probability that an example's color channels are permuted."""
    seam_strength: Fraction = Field(default=0, alias="seams")
    """How strongly the sketch's inner lines are shaded into the target photo."""
    synthetic_probability: Fraction = Field(default=0, alias="woven_share")
    """The probability that an example's object is covered in a synthetic fabric."""


class TextureNetworkConfig(PairedNetworkConfig):
    tiling: Tiling = "mirror"
    """How a patch fills its region: `periodic`, at the period of its pattern, or `mirror`, reflected at its edges."""


class TextureModelSpec(PairedModelSpec):
    network: TextureNetworkConfig


class TextureConfig(PairedConfig):
    arch_defaults: ClassVar[dict[str, RawConfig]] = {
        "paper": {**PAPER_DEFAULTS, "batch_size": 256, "data": {"crop_area": (0.6, 1)}},
        "fast": {
            **FAST_DEFAULTS,
            "data": {
                "holdout": 0.02,
                "crop_area": (0.8, 1.3),
                "max_patches": 3,
                "recoloured_share": 0.3,
                "seams": 0.35,
                "woven_share": 0.45,
            },
            "lambdas": {"adv": 0, "l1": 100, "edges": 40},
            "network": {"tiling": "periodic"},
        },
    }
    backbone_defaults: ClassVar[RawConfig] = {
        "regression_share": 0.15,
        "optimiser": {"lr": 0.002, "betas": (0.5, 0.99), "muon_lr": 0.005},
        "data": {"seams": 0.1, "woven_share": 0.3},
        "lambdas": {"adv": 1, "l1": 10, "edges": 4, "features": 4, "frechet": 2},
    }

    data: TextureDataConfig
    network: TextureNetworkConfig = TextureNetworkConfig()

    @model_validator(mode="after")
    def _check_paper_network(self) -> Self:
        if self.arch == "paper" and self.network.size % UNET_SIZE_MULTIPLE:
            raise ValueError(f"The paper's U-Net needs a network.size that is a multiple of {UNET_SIZE_MULTIPLE}")
        if self.arch == "paper" and self.network.tiling != "mirror":
            raise ValueError('network.tiling needs `arch="fast"`')
        return self
