"""Depth upsampling's configuration, and the defaults of its two architectures."""

from bisect import bisect
from itertools import accumulate
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from guidegan_cli.config.base import Arch, BaseConfig, DataConfig, Fraction, RawConfig
from guidegan_cli.config.conditioning import CONCATENATIONS, GuidedConfig, GuidedNetworkConfig

MAX_SCALE = 32  # of a guide's side over its depth map's
GOLDEN_RATIO = (1 + 5**0.5) / 2

type DepthObjective = Literal["upsampling", "completion", "denoising"]
CropSide = Annotated[int, Field(ge=32, le=2048, multiple_of=16)]


class DepthDataConfig(DataConfig):
    protocol: Literal["mixed", "sensor", "bicubic", "corner", "centre"]
    """How the ground truth is degraded: `bicubic`, `corner`, `centre`, a simulated `sensor`, or `mixed`."""
    scale: Annotated[float, Field(ge=1, le=MAX_SCALE)] | Literal["mixed"]
    """The upsampling factor to train for, or `mixed` for 1 to 16."""
    crop: tuple[CropSide, CropSide]
    """The width and height of a training crop, in multiples of 16."""
    synthetic_fraction: Fraction = Field(default=0, alias="drawn_share")
    """The fraction of the examples that come from synthetic scenes."""
    augment: bool
    """Whether to go beyond flips: crops that favor edges, half resolution, exposure, and inverse depth."""
    completion_fraction: Fraction = Field(default=0, alias="completion_share")
    """The fraction of the steps that train the completion network."""
    denoising_fraction: Fraction = Field(default=0, alias="denoising_share")
    """The fraction of the steps that train the denoising network. The remaining steps train the upsampler."""

    @model_validator(mode="after")
    def _check_fractions(self) -> Self:
        if self.completion_fraction + self.denoising_fraction > 1:
            raise ValueError("data.completion_share and data.denoising_share add up to more than 1")
        return self


class DepthNetworkConfig(GuidedNetworkConfig):
    completion: bool = False
    """Whether two more networks fill holes and denoise. Without them, holes are filled by color similarity."""


class DepthLossWeights(BaseConfig):
    l1: NonNegativeFloat
    """The weight of the mean absolute error."""
    rmse: NonNegativeFloat = 0
    """The weight of each example's root mean squared error."""


class SensorCalibration(BaseConfig):
    """The correction of one sensor's bias, as `calibration.fit_calibration` defines it."""

    log_depth_range: tuple[float, float]
    coefficients: Annotated[list[float], Field(min_length=9, max_length=9)]


class DepthModelSpec(BaseConfig):
    """Everything needed to rebuild a trained model."""

    arch: Arch
    network: DepthNetworkConfig
    calibration: SensorCalibration | None = None


class DepthConfig(GuidedConfig):
    arch_defaults: ClassVar[dict[str, RawConfig]] = {
        "paper": {
            "epochs": 500,
            "batch_size": 2,
            "optimiser": {"lr": 0.0002, "betas": (0.5, 0.999)},
            "data": {"protocol": "bicubic", "scale": 16, "crop": (640, 480), "augment": False},
            "lambdas": {"l1": 1},
        },
        "fast": {
            "minutes": 10,
            "batch_size": 12,
            "optimiser": {
                "lr": 0.002,
                "betas": (0.9, 0.99),
                "muon_lr": 0.008,
                "muon_momentum": 0.9,
                "warmup_steps": 20,
                "decay_share": 0.9,
                "average_share": 0.02,
            },
            "network": {"completion": True},
            "data": {
                "completion_share": 0.25,
                "denoising_share": 0.1,
                "protocol": "mixed",
                "scale": "mixed",
                "crop": (128, 128),
                "drawn_share": 0.55,
                "augment": True,
                "holdout": 0.02,
            },
            "lambdas": {"l1": 0.5, "rmse": 1},
        },
    }

    size_key: ClassVar[str] = "data.crop"

    network: DepthNetworkConfig = DepthNetworkConfig()
    data: DepthDataConfig
    lambdas: DepthLossWeights

    def get_objective_fractions(self) -> dict[DepthObjective, float]:
        """Return the fraction of the steps for each network that the run trains."""
        if not self.network.completion:
            return {"upsampling": 1}
        completion, denoising = self.data.completion_fraction, self.data.denoising_fraction
        fractions: dict[DepthObjective, float] = {
            "upsampling": 1 - completion - denoising,
            "completion": completion,
            "denoising": denoising,
        }
        return {objective: fraction for objective, fraction in fractions.items() if fraction > 1e-9}

    def get_objective(self, step: int) -> DepthObjective:
        """Return what a step trains. Multiples of the golden ratio interleave the objectives evenly."""
        fractions = self.get_objective_fractions()
        boundaries = list(accumulate(fractions.values()))[:-1]
        return list(fractions)[bisect(boundaries, step * GOLDEN_RATIO % 1)]

    @classmethod
    def get_implied_defaults(cls, raw_config: RawConfig) -> RawConfig:
        """The supplement trains depth's other kinds of conditioning at ten times bFT's learning rate."""
        network = raw_config.get("network")
        conditioning = network.get("conditioning") if isinstance(network, dict) else None
        return {"optimiser": {"lr": 0.002}} if conditioning in ("uft", *CONCATENATIONS) else {}
