"""The forms in which a caller can pass an input: a path, encoded bytes, or decoded pixels."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from guidegan_cli.errors import GuideganError, prefix_errors, summarize_error
from guidegan_cli.files.paths import StrPath
from guidegan_cli.media.limits import SIZE_LIMIT_MESSAGE

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from torch import Tensor

type Source = StrPath | bytes | BinaryIO | Image.Image | ArrayLike | Tensor


def is_encoded(source: object) -> bool:
    """Return whether `source` is a path, the bytes of a file, or a binary file object."""
    return isinstance(source, str | PathLike | bytes | bytearray) or hasattr(source, "read")


def get_source_name(source: object, default: str) -> str:
    """Return the file name of a path, or `default` for any other source."""
    return Path(source).name if isinstance(source, str | PathLike) else default


@contextmanager
def open_source(source: Any) -> Iterator[BinaryIO]:
    """Yield a seekable binary file for an encoded source. Any error in the block is reported as that file's."""
    is_path = isinstance(source, str | PathLike)
    with prefix_errors(source if is_path else getattr(source, "name", "the input")):
        try:
            content = source.read() if hasattr(source, "read") else source
            with Path(source).open("rb") if is_path else BytesIO(content) as file:
                yield file
        except Image.DecompressionBombError as error:
            raise GuideganError(SIZE_LIMIT_MESSAGE) from error
        except GuideganError:
            raise
        except UnidentifiedImageError as error:  # Its own message shows the file object's repr.
            raise GuideganError("cannot be read: the header is damaged or truncated.") from error
        except Exception as error:  # Each of a dozen decoders has its own exception types.
            raise GuideganError(f"cannot be read: {summarize_error(error)}") from error


def to_array(source: Any, channels_last: bool = True) -> np.ndarray:
    """Return decoded values as an array. With `channels_last`, a (C, H, W) tensor becomes (H, W, C)."""
    if not hasattr(source, "detach"):  # a torch tensor, recognized without importing torch
        return np.asanyarray(source)
    tensor = source.detach().cpu()
    array = (tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor).numpy()
    is_chw = channels_last and array.ndim == 3 and len(array) <= 4
    return np.moveaxis(array, 0, -1) if is_chw else array
