"""The options of translating with, and evaluating, a depth model."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field, InstanceOf, PositiveFloat, PositiveInt, ValidationInfo, field_validator

from guidegan_cli.config.base import RawConfig, TrainConfig
from guidegan_cli.config.options import parse_numbers
from guidegan_cli.errors import UsageError
from guidegan_cli.evaluation.options import EvaluationOptions
from guidegan_cli.inference.options import GuidedOptions
from guidegan_cli.media.depth.intrinsics import CameraIntrinsics
from guidegan_cli.tasks.depth.config import MAX_SCALE, DepthConfig

type Protocol = Literal["bicubic", "corner", "centre"]
DOWNSAMPLING_PROTOCOLS = get_args(Protocol.__value__)
type Quality = Literal["fast", "best"]


class DepthOptions(GuidedOptions):
    protocol: Protocol | None = None  # None means a sensor
    quality: Quality = "fast"
    invalid: Annotated[float, Field(allow_inf_nan=True)] | None = None
    relative: bool = False
    keep_holes: bool = False
    max_hole_size: PositiveInt | None = None
    confidence: Any = None
    denoise: bool = False
    temporal: bool = False
    stretch: bool = False
    uncertainty: bool = False
    preview: bool = False
    ply: InstanceOf[CameraIntrinsics] | Path | None = None
    depth_scale: PositiveFloat = 1
    keep_flying_pixels: bool = False

    def get_sources(self) -> tuple[Any, ...]:
        return self.confidence, self.ply

    @field_validator("ply", mode="before")
    @classmethod
    def _parse_intrinsics(cls, value: Any) -> CameraIntrinsics | Path:
        numbers = parse_numbers([value] if isinstance(value, int | float) else value)
        if not numbers and isinstance(value, str | PathLike) and Path(value).is_file():
            return Path(value)
        if len(numbers) not in (1, 4) or min(numbers[:2]) <= 0:
            raise ValueError("expected the focal length in the guide's pixels, FX,FY,CX,CY, or a camera matrix file")
        fx, fy, cx, cy = numbers if len(numbers) == 4 else (numbers[0], numbers[0], None, None)
        return CameraIntrinsics(fx, fy, cx, cy)

    @field_validator("depth_scale", "keep_flying_pixels")
    @classmethod
    def _check_ply_is_set[Value](cls, value: Value, info: ValidationInfo) -> Value:
        if value and not info.data.get("ply"):
            raise ValueError("it applies to the point cloud, so it needs `ply`")
        return value


class DepthEvaluationOptions(EvaluationOptions):
    ablation_overrides: ClassVar[RawConfig] = {"data": {"protocol": "corner"}}

    # At scale 1 the input would be the ground truth, and every method would score 0.
    scale: Annotated[int, Field(ge=2, le=MAX_SCALE)] = 8
    protocol: Literal["bicubic", "corner", "centre", "sensor", "holes", "sparse"] | None = None
    masks: Path | None = None
    quality: Quality = "fast"

    def resolve_protocol(self, has_sensor_depth: bool) -> str:
        """Return the protocol, whose default is the sensor's own depth where there is some."""
        has_scale = "scale" in self.model_fields_set
        default = "holes" if self.masks else "sensor" if has_sensor_depth and not has_scale else "bicubic"
        protocol = self.protocol or default
        if self.masks and protocol != "holes":
            raise UsageError(f"`masks` applies to the protocol 'holes', not to '{protocol}'.")
        if has_scale and protocol not in DOWNSAMPLING_PROTOCOLS:
            raise UsageError(f"The protocol '{protocol}' takes no `scale`.")
        return protocol

    @classmethod
    def from_ablation_config(cls, config: TrainConfig) -> Self:
        assert isinstance(config, DepthConfig)
        if config.data.scale == "mixed":
            raise UsageError("An ablation is scored at the scale that it trains at, so data.scale must be a number.")
        keywords = {"data": Path(config.data.root), "scale": round(config.data.scale), "protocol": config.data.protocol}
        return cls.from_keywords(keywords, subject="An ablation")
