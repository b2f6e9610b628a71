"""The domains of a run that is given only artworks, as `train miso --style` is."""

from pathlib import Path

from guidegan_cli.data.domains import Domain
from guidegan_cli.errors import GuideganError
from guidegan_cli.files.paths import list_files
from guidegan_cli.media.images import IMAGE_SUFFIXES
from guidegan_cli.media.samples import get_training_photo_paths
from guidegan_cli.tasks.miso.config import SAMPLE_INPUTS


def find_artwork_domains(artworks: Path, inputs: str, names: tuple[str, str]) -> tuple[Domain, Domain]:
    """Return the artworks as domain A, and as domain B the photos in `inputs`, or the sample photos."""
    photos = get_training_photo_paths() if inputs == SAMPLE_INPUTS else _list_images(Path(inputs).expanduser())
    return Domain(names[0], _list_images(artworks)), Domain(names[1], photos)


def _list_images(path: Path) -> list[Path]:
    if not path.exists():
        raise GuideganError(f"{path}: no such image or directory.")
    if not (paths := [path] if path.is_file() else list_files(path, IMAGE_SUFFIXES)):
        raise GuideganError(f"{path}: holds no images.")
    return paths
