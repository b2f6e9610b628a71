"""A run's logs, with one JSON object on each line."""

import json
from pathlib import Path

from guidegan_cli.files.atomic_write import replace_file, report_write_errors

TIMING_KEYS = ("step", "seconds", "data_seconds")

type LogRecord = dict[str, float]


class JsonlLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> list[LogRecord]:
        """Return the complete lines. A killed run may have left half of one."""
        lines = self.path.read_bytes().splitlines(keepends=True) if self.path.exists() else []
        return [json.loads(line) for line in lines if line.endswith(b"\n")]

    def append(self, record: LogRecord) -> None:
        with report_write_errors(self.path), self.path.open("ab") as file:
            file.write(_encode_line(record))

    def truncate_after_step(self, step: int) -> None:
        replace_file(self.path, b"".join(_encode_line(record) for record in self.read() if record["step"] <= step))


def _encode_line(record: LogRecord) -> bytes:
    return json.dumps(record).encode() + b"\n"
