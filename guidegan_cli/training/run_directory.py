"""The files of one training run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from guidegan_cli.errors import GuideganError
from guidegan_cli.files.atomic_write import TEMPORARY_FILE_PATTERN
from guidegan_cli.files.paths import CONFIG_FILE_NAME, METRICS_FILE_NAME, MODEL_FILE_NAME
from guidegan_cli.training.jsonl_log import JsonlLog


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config_path = path / CONFIG_FILE_NAME
        self.fingerprint_path = path / "dataset.json"
        self.model_path = path / MODEL_FILE_NAME
        self.model_card_path = path / "README.md"
        self.state_path = path / "state.safetensors"
        self.report_path = path / "report.html"
        self.lock_path = path / ".lock"
        self.metrics_log = JsonlLog(path / METRICS_FILE_NAME)
        self.validation_log = JsonlLog(path / "validation.jsonl")

    def check_unused(self) -> None:
        if self.config_path.exists():
            raise GuideganError(f"{self.path}: already holds a run. Continue it with `resume`, or change `out`.")
        leftovers = {self.lock_path, *self.path.glob(TEMPORARY_FILE_PATTERN)}
        if self.path.is_file() or set(self.path.glob("*")) - leftovers:
            raise GuideganError(f"{self.path}: exists and is not an empty directory. Choose another `out`.")

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Create the directory, and exclude other processes from it."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.lock_path, timeout=0):
                yield
        except Timeout as error:
            raise GuideganError(f"{self.path}: another command is training this run.") from error

    def get_sample_path(self, step: int) -> Path:
        return self.path / "samples" / f"{step:07}.jpg"

    def list_samples(self) -> dict[int, Path]:
        """Return the sample grids by step, in order."""
        return {int(path.stem): path for path in sorted(self.path.glob("samples/*.jpg")) if path.stem.isdecimal()}

    def get_seconds_per_step(self) -> float:
        """Return the mean step time, without the first log interval if possible, since it includes the setup."""
        records = self.metrics_log.read()
        first, last = records[0] if len(records) > 1 else {"step": 0, "seconds": 0}, records[-1]
        return (last["seconds"] - first["seconds"]) / (last["step"] - first["step"])

    def truncate_after_step(self, step: int) -> None:
        """Remove what a killed run wrote after its last checkpoint."""
        for log in (self.metrics_log, self.validation_log):
            log.truncate_after_step(step)
        later_samples = [path for sample_step, path in self.list_samples().items() if sample_step > step]
        for path in [*self.path.rglob(TEMPORARY_FILE_PATTERN), *later_samples]:
            path.unlink()

    def make_divergence_error(self, step: int) -> GuideganError:
        return GuideganError(
            f"{self.path}: training diverged by step {step}, and no non-finite value was saved. "
            "Start again with lower optimiser.lr and optimiser.muon_lr."
        )
