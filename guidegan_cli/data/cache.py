"""Decoded training examples, cached up to a memory limit and decoded again beyond it."""

import logging
from collections.abc import Callable, Sequence

from guidegan_cli.errors import GuideganError

logger = logging.getLogger(__name__)


class LoadingCache[Record, Item]:
    """Loads `records` on demand. A record that cannot be loaded is logged once, and skipped from then on.

    Args:
        records: What to load, such as paths.
        load: Loads one record, or raises `GuideganError`.
        get_size: Returns a loaded item's size in bytes.
        capacity_bytes: The total size of the items to keep.
        is_silent: Whether to log nothing, because another cache reads the same records.
    """

    def __init__(
        self,
        records: Sequence[Record],
        load: Callable[[Record], Item],
        get_size: Callable[[Item], int],
        capacity_bytes: int,
        is_silent: bool = False,
    ) -> None:
        self.records, self._load, self._get_size, self._free_bytes = records, load, get_size, capacity_bytes
        self._is_silent = is_silent
        self.items: dict[int, Item] = {}
        self._errors: dict[int, str] = {}  # Messages only: a traceback would keep the pixels alive.

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> Item:
        """Return the item at `index` or, if it is unreadable, the next readable one."""
        for offset in range(len(self)):
            if (item := self.get((index + offset) % len(self))) is not None:
                return item
        raise self.make_error()

    def get(self, index: int) -> Item | None:
        """Return the item at `index`, or None if it is unreadable."""
        if index in self.items or index in self._errors:
            return self.items.get(index)
        try:
            item = self._load(self.records[index])
        except GuideganError as error:
            self._errors[index] = str(error)
            if not self._is_silent:
                logger.warning("Skipping %s", error)
            return None
        if (size := self._get_size(item)) <= self._free_bytes:
            self._free_bytes -= size
            self.items[index] = item
        return item

    def make_error(self) -> GuideganError:
        return GuideganError(f"No training example can be read. The first error: {self._errors[min(self._errors)]}")
