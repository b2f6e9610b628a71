"""Pose transfer's configuration, and the defaults of its two architectures."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, NonNegativeFloat, model_validator

from guidegan_cli.config.base import Fraction, RawConfig
from guidegan_cli.tasks.paired.config import (
    FAST_DEFAULTS,
    PAPER_DEFAULTS,
    PairedConfig,
    PairedDataConfig,
    PairedLossWeights,
    PairedModelSpec,
    PairedNetworkConfig,
)

SIZE_MULTIPLE = 16


class PoseDataConfig(PairedDataConfig):
    shift: Annotated[float, Field(ge=0, le=0.25)] = 0
    """The largest random translation of each image, as a fraction of its side."""
    joint_dropout: Fraction = 0
    """The probability that each target joint is marked as missing."""


class PoseNetworkConfig(PairedNetworkConfig):
    has_flow: bool = Field(default=False, alias="flow")
    """Whether the network can also move the input's own pixels to the new pose. Only for `fast`."""
    is_square: bool = Field(default=True, alias="square")
    """Whether the canvas is a square. Otherwise it has the training images' shape, and `size` is its longer side."""


class PoseLossWeights(PairedLossWeights):
    flow: NonNegativeFloat = 0
    """The weight of the loss that makes the flow follow the joints from the target back to the input."""


class PoseModelSpec(PairedModelSpec):
    network: PoseNetworkConfig
    aspect_ratio: Annotated[float, Field(gt=0)] = 1  # the training images' width over their height

    @property
    def canvas_size(self) -> tuple[int, int]:
        """The width and height of the network's images."""
        ratio, side = self.aspect_ratio, self.network.size
        width, height = (max(2, round(side * min(1, x) / SIZE_MULTIPLE)) * SIZE_MULTIPLE for x in (ratio, 1 / ratio))
        return width, height


class PoseConfig(PairedConfig):
    arch_defaults: ClassVar[dict[str, RawConfig]] = {
        "paper": {**PAPER_DEFAULTS, "batch_size": 8, "data": {}},
        "fast": {
            **FAST_DEFAULTS,
            "data": {"holdout": 0.02, "shift": 0.02, "joint_dropout": 0.01},
            "lambdas": {"adv": 0, "l1": 100, "edges": 100, "flow": 10},
            "smoothing": 0.1,
            "network": {"flow": True, "square": False},
        },
    }
    backbone_defaults: ClassVar[RawConfig] = {
        "regression_share": 0.4,
        "lambdas": {"adv": 1.2, "features": 12, "frechet": 6},
    }

    data: PoseDataConfig
    network: PoseNetworkConfig = PoseNetworkConfig()
    lambdas: PoseLossWeights

    @model_validator(mode="after")
    def _check_flow_arch(self) -> Self:
        if self.arch == "paper" and self.network.has_flow:
            raise ValueError('network.flow needs `arch="fast"`')
        return self
