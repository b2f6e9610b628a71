"""Images arranged in a captioned grid."""

from collections.abc import Sequence
from math import ceil, sqrt
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from guidegan_cli.media.images import composite_on_white

THUMBNAIL_SIZE = 384
GAP = 4
CAPTION_HEIGHT, CAPTION_FONT_SIZE, CAPTION_COLOR = 20, 13, (60, 60, 60)


class GridCell(NamedTuple):
    image: Image.Image
    caption: str = ""


def make_thumbnail(image: Image.Image, max_side: int = THUMBNAIL_SIZE) -> Image.Image:
    """Return the image, downsampled if a side is longer than `max_side`."""
    scale = max_side / max(image.size)
    if scale >= 1:
        return image
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)


def make_image_grid(rows: Sequence[Sequence[GridCell | None]]) -> Image.Image:
    """Arrange rows of cells, each centered in a slot of a common size, under its caption. None leaves a slot empty."""
    images = [cell.image for row in rows for cell in row if cell]
    slot_width = max(*(image.width for image in images), 3 * CAPTION_HEIGHT)
    slot_height = max(image.height for image in images)
    caption_heights = [CAPTION_HEIGHT if any(cell and cell.caption for cell in row) else 0 for row in rows]
    width = GAP + max(map(len, rows)) * (slot_width + GAP)
    grid = Image.new("RGB", (width, GAP + len(rows) * (slot_height + GAP) + sum(caption_heights)), "white")
    draw, font = ImageDraw.Draw(grid), ImageFont.load_default(CAPTION_FONT_SIZE)
    top = GAP
    for row, caption_height in zip(rows, caption_heights, strict=True):
        for column, cell in enumerate(row):
            if cell is None:
                continue
            left, caption = GAP + column * (slot_width + GAP), " ".join(cell.caption.split())
            while font.getlength(caption) > slot_width:
                caption = caption[:-1]
            draw.text((left + slot_width // 2, top + 2), caption, CAPTION_COLOR, font, anchor="ma")
            x_margin, y_margin = (slot_width - cell.image.width) // 2, (slot_height - cell.image.height) // 2
            grid.paste(composite_on_white(cell.image), (left + x_margin, top + caption_height + y_margin))
        top += caption_height + slot_height + GAP
    return grid


def make_square_grid(cells: Sequence[GridCell]) -> Image.Image:
    """Arrange cells in reading order, in a grid that is as nearly square as their number allows."""
    column_count = ceil(sqrt(len(cells)))
    return make_image_grid([cells[start : start + column_count] for start in range(0, len(cells), column_count)])
