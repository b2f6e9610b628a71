"""Size limits for images. A header can declare any size, however small its file."""

from PIL import Image

from guidegan_cli.errors import GuideganError

MAX_PIXELS, MAX_SIDE = 256_000_000, 200_000
SIZE_LIMIT_MESSAGE = (
    f"past the limit of {MAX_PIXELS // 10**6} megapixels, or of {MAX_SIDE:,} pixels on a side. Reduce it."
)

if Image.MAX_IMAGE_PIXELS:  # Pillow's own process-wide limit rejects a phone's 200 megapixels.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def check_image_size(width: int, height: int, channel_count: int = 1) -> None:
    if width * height * max(4, channel_count) > 4 * MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise GuideganError(SIZE_LIMIT_MESSAGE)
