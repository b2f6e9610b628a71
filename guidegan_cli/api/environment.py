"""Keeping torch from changing the caller's environment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

# Importing `torch._dynamo` sets it to its default, and optimizers, torchvision and `torch.export` all import that.
COMPILER_CACHE_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"


@contextmanager
def preserve_environment() -> Iterator[None]:
    """Restore the variable that torch sets. The others are untouched, since another thread may be changing them."""
    previous_value = os.environ.get(COMPILER_CACHE_VARIABLE)
    try:
        yield
    finally:
        if previous_value is None:
            os.environ.pop(COMPILER_CACHE_VARIABLE, None)
        else:
            os.environ[COMPILER_CACHE_VARIABLE] = previous_value
