"""Copying a run's logs to TensorBoard."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from guidegan_cli.config.base import TrainConfig
from guidegan_cli.errors import GuideganError
from guidegan_cli.training.jsonl_log import LogRecord

type ScalarWriter = Callable[[str, LogRecord], None]  # takes a tag prefix and a record


def check_tensorboard_installed(config: TrainConfig) -> None:
    if config.tensorboard and not find_spec("tensorboard"):
        raise GuideganError("tensorboard = true needs TensorBoard: pip install tensorboard")


@contextmanager
def open_scalar_writer(config: TrainConfig, run_directory: Path, step: int) -> Iterator[ScalarWriter]:
    """Yield a function that logs the records after `step`, or that does nothing if TensorBoard is disabled."""
    if not config.tensorboard:
        yield lambda prefix, record: None
        return
    from torch.utils.tensorboard.writer import SummaryWriter  # Deferred: TensorBoard is optional.

    with SummaryWriter(run_directory / "tensorboard", purge_step=step + 1, flush_secs=10) as writer:

        def write_scalars(prefix: str, record: LogRecord) -> None:
            for key in record.keys() - {"step", "seconds"}:
                writer.add_scalar(f"{prefix}/{key}", record[key], record["step"])

        yield write_scalars
