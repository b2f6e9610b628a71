"""CelebA and CelebAMask-HQ, whose two domains are the images with and without an attribute."""

from collections.abc import Iterator
from pathlib import Path

from guidegan_cli.data.splits import Split
from guidegan_cli.errors import GuideganError, suggest_choice
from guidegan_cli.files.paths import list_files
from guidegan_cli.files.text import TextTable
from guidegan_cli.media.images import IMAGE_SUFFIXES

ATTRIBUTE_TABLE_STEMS = ("list_attr_celeba", "CelebAMask-HQ-attribute-anno")
IMAGE_DIRECTORIES = ("img_align_celeba", "Img/img_align_celeba", "img_align_celeba_png", "CelebA-HQ-img", "images")
FILE_NAME_COLUMNS = ("image_id", "image", "file", "filename", "file_name", "name")
LABELS = {"1": True, "-1": False, "0": False, "1.0": True, "-1.0": False, "0.0": False}
PARTITION_CODES = {"train": "0", "test": "2"}


def find_table(root: Path, *stems: str) -> Path | None:
    directories, suffixes = ("", "Anno", "Eval"), (".txt", ".csv")
    paths = (root / directory / f"{stem}{suffix}" for stem in stems for directory in directories for suffix in suffixes)
    return next((path for path in paths if path.is_file()), None)


def split_by_attribute(root: Path, table_path: Path, attribute: str, split: Split) -> tuple[list[Path], list[Path]]:
    """Return the split's images with the attribute and without it. With no partition table, all are for training."""
    directory = next((root / name for name in IMAGE_DIRECTORIES if (root / name).is_dir()), root)
    images = {path.stem: path for path in list_files(directory, IMAGE_SUFFIXES)}
    if partition_path := find_table(root, "list_eval_partition"):
        stems = {stem for stem, code in _read_partitions(partition_path) if code == PARTITION_CODES[split]}
        images = {stem: path for stem, path in images.items() if stem in stems}
    elif split == "test":
        raise GuideganError(f"{root}: holds no list_eval_partition.txt to say which images are for testing.")
    labeled = [(images[stem], label) for stem, label in read_labels(table_path, attribute) if stem in images]
    positives, negatives = ([path for path, label in labeled if label == expected] for expected in (True, False))
    if not positives or not negatives:
        counts = f"{len(positives)} {split}ing images with {attribute} and {len(negatives)} without"
        raise GuideganError(f"{table_path}: {directory} holds {counts}. Both kinds are needed.")
    return positives, negatives


def read_labels(path: Path, attribute: str) -> Iterator[tuple[str, bool]]:
    """Yield each image's stem and whether it has the attribute. The columns may be in any order."""
    rows = list(TextTable.read(path).iter_rows())
    # A row count or a title may precede the header.
    start = next((index for index, (_, row) in enumerate(rows) if len(row) > 1 and LABELS.keys() & row), len(rows))
    header = rows[start - 1][1] if start else []
    if attribute.lower() not in map(str.lower, header):
        raise GuideganError(f"{path}: its header has no attribute '{attribute}'. {suggest_choice(attribute, header)}")
    first_row = rows[start][1] if start < len(rows) else header
    # The published table does not name its first column.
    names = [""] * (len(first_row) == len(header) + 1) + [name.lower() for name in header]
    name_column, label_column = _find_name_column(first_row, names), names.index(attribute.lower())
    for line_number, row in rows[start:]:
        if len(row) != len(names) or row[label_column] not in LABELS:
            raise GuideganError(f"{path}, line {line_number}: expected a file name, and 1 or -1 for every attribute.")
        yield Path(row[name_column]).stem, LABELS[row[label_column]]


def _read_partitions(path: Path) -> Iterator[tuple[str, str]]:
    for _, row in TextTable.read(path).iter_rows():
        if len(row) > 1:
            name = row.pop(_find_name_column(row, []))
            yield Path(name).stem, row[-1]


def _find_name_column(row: list[str], names: list[str]) -> int:
    by_suffix = [index for index, cell in enumerate(row) if f".{cell.rpartition('.')[2].lower()}" in IMAGE_SUFFIXES]
    by_name = [index for index, name in enumerate(names) if name in FILE_NAME_COLUMNS]
    return [*by_suffix, *by_name, 0][0]
