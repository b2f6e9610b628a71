"""What `guidegan_cli.load` returns for a pose model."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from PIL import Image

from guidegan_cli.inference.translator import Translator
from guidegan_cli.media.sources import Source
from guidegan_cli.tasks.pose.model import PoseModel


class PoseKeywords(TypedDict, total=False):
    guide: Source | Sequence[Source]
    person: int | None
    pose: str | Sequence[str] | None
    frame: tuple[int, int] | None


class PoseTranslator(Translator[PoseModel, Image.Image]):
    def translate(self, image: Source, **options: Unpack[PoseKeywords]) -> list[Image.Image]:  # type: ignore[override]
        """Return one Pillow image of the input's size for each pose.

        Args:
            image: The person, in any of the forms that `Translator` lists.
            guide: Keypoint files, or arrays of (J, 2) pixel coordinates or (J, 3) with confidences, or stacks of those.
                The poses in a Pillow image, an image file or a video file are estimated.
            person: Which of several people to use. 1 is the leftmost.
            pose: The names of the images whose poses to use, in a file that has many.
            frame: The width and height of the image that the keypoints refer to.

        Example:
            >>> (posed,) = guidegan_cli.load("runs/people", task="pose").translate("person.jpg", guide="pose.json")
        """
        return super().translate(image, **options)
