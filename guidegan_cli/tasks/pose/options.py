"""The options of translating with, and evaluating, a pose model."""

from typing import Any

from pydantic import PositiveInt, field_validator

from guidegan_cli.config.options import OneOrMore, parse_numbers
from guidegan_cli.inference.options import GuidedOptions
from guidegan_cli.tasks.paired.options import PairedEvaluationOptions


class PoseOptions(GuidedOptions):
    person: PositiveInt | None = None  # counted from the left
    pose: OneOrMore[str] = ()  # image names in a keypoint file
    frame: tuple[float, float] | None = None  # the width and height of the image that the keypoints refer to

    @field_validator("frame", mode="before")
    @classmethod
    def _parse_frame_size(cls, value: Any) -> list[float]:
        numbers = parse_numbers(value)
        if len(numbers) != 2 or min(numbers) < 1:
            raise ValueError("expected the size of the keypoints' own image, WIDTHxHEIGHT")
        return numbers


class PoseEvaluationOptions(PairedEvaluationOptions):
    ablation_metrics = ("l1", "ssim", "is")
