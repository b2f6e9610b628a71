"""Text files and delimited tables, as editors and spreadsheets save them."""

import csv
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from guidegan_cli.errors import GuideganError, summarize_error

DELIMITERS = ",;\t "  # in order of preference


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise GuideganError(f"{path}: not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise GuideganError(f"{path}: cannot be read: {summarize_error(error)}") from error


@dataclass(frozen=True)
class TextTable:
    """A table's non-empty lines, each with its 1-based line number."""

    path: Path
    lines: list[tuple[int, str]]

    @classmethod
    def read(cls, path: Path) -> "TextTable":
        lines = enumerate(read_text(path).splitlines(), 1)
        return cls(path, [(line_number, line) for line_number, line in lines if line.strip(f'{DELIMITERS}"')])

    def split_header(self, column_names: Collection[str]) -> tuple[str, "TextTable"] | None:
        """Return the first line that mentions all `column_names`, in lowercase, and the table below it.

        Titles and row counts above that line are skipped. Return None if there is no such line.
        """
        for index, (_, line) in enumerate(self.lines):
            if all(name in line.lower() for name in column_names):
                return line.lower(), TextTable(self.path, self.lines[index + 1 :])
        return None

    def iter_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each line's number and cells, without trailing empty cells. The last line sets the delimiter."""
        last_line = self.lines[-1][1] if self.lines else ""
        unquoted = "".join(last_line.split('"')[::2])
        delimiter = max(DELIMITERS[:-1], key=unquoted.count) if set(DELIMITERS[:-1]) & set(unquoted) else " "
        for line_number, line in self.lines:
            try:
                (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
            except csv.Error as error:
                raise GuideganError(f"{self.path}, line {line_number}: {summarize_error(error)}") from error
            while cells and not cells[-1].strip():
                cells.pop()
            yield line_number, [cell.strip() for cell in cells]
