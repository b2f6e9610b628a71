"""What `guidegan_cli.load` returns for a texture model."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from PIL import Image

from guidegan_cli.inference.translator import Translator
from guidegan_cli.media.sources import Source
from guidegan_cli.tasks.texture.model import TextureModel


class TextureKeywords(TypedDict, total=False):
    guide: Source | Sequence[Source]
    at: Sequence[tuple[float, float, float]] | None


class TextureTranslator(Translator[TextureModel, Image.Image]):
    def translate(self, image: Source, **options: Unpack[TextureKeywords]) -> list[Image.Image]:  # type: ignore[override]
        """Return a Pillow image of the sketch's size for each patch or, if `at` has several entries, one in all.

        Args:
            image: The sketch, in any of the forms that `Translator` lists.
            guide: One or more images of a material.
            at: Each patch's (x, y, size) in the sketch's pixels. The default is inside the outline.

        Example:
            >>> (shoe,) = guidegan_cli.load("runs/shoes", task="texture").translate("sketch.png", guide="denim.jpg")
        """
        return super().translate(image, **options)
