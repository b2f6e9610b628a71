"""The options of translating with, and evaluating, a texture model."""

from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from guidegan_cli.config.options import parse_numbers
from guidegan_cli.inference.options import GuidedOptions
from guidegan_cli.tasks.paired.options import PairedEvaluationOptions

MAX_PATCH_COUNT = 64


class PatchPlacement(NamedTuple):
    """A patch's center and width, in the sketch's pixels."""

    x: float
    y: float
    size: float


def _parse_placement(value: Any) -> PatchPlacement:
    numbers = parse_numbers(value)
    if len(numbers) != 3 or min(numbers) < 0 or numbers[2] < 1:
        raise ValueError("expected a patch's center and width in the sketch's pixels, X,Y,SIZE")
    return PatchPlacement(*numbers)


class TextureOptions(GuidedOptions):
    at: tuple[Annotated[PatchPlacement, BeforeValidator(_parse_placement)], ...] = Field(
        default=(), max_length=MAX_PATCH_COUNT
    )


class TextureEvaluationOptions(PairedEvaluationOptions):
    ablation_metrics = ("l1", "ssim", "fid", "lpips")
