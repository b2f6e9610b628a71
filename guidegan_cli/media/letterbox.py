"""The position of an image of any aspect ratio within the canvas that a network takes."""

from dataclasses import dataclass
from typing import Any


def rescale_length(length: int, numerator: int, denominator: int) -> int:
    """Return length × numerator / denominator to the nearest pixel, in integer arithmetic that can be exported."""
    return max(1, (2 * length * numerator + denominator) // (2 * denominator))


@dataclass(frozen=True)
class Letterbox:
    """An image of `image_size`, scaled to fit and centered in a canvas. Both sizes are (width, height)."""

    image_size: tuple[int, int]
    canvas_size: tuple[int, int]

    @property
    def scale(self) -> float:
        (width, height), (canvas_width, canvas_height) = self.image_size, self.canvas_size
        return canvas_width * canvas_height / max(width * canvas_height, height * canvas_width)

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The scaled image's left, top, width and height within the canvas."""
        (width, height), (canvas_width, canvas_height) = self.image_size, self.canvas_size
        scale = canvas_width * canvas_height, max(width * canvas_height, height * canvas_width)
        width, height = rescale_length(width, *scale), rescale_length(height, *scale)
        return (canvas_width - width) // 2, (canvas_height - height) // 2, width, height

    def map_point(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Convert numbers, arrays or tensors from the image's coordinates to the canvas's."""
        left, top, _, _ = self.box
        return x * self.scale + left, y * self.scale + top
