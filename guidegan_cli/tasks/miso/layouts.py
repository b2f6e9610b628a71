"""Finding MISO's two domains, and the advice that their files call for."""

import logging
from collections.abc import Iterable
from pathlib import Path

from guidegan_cli.data.domains import Domain, find_directory_domains
from guidegan_cli.data.splits import Split
from guidegan_cli.errors import MissingDataError
from guidegan_cli.files.paths import list_subdirectories
from guidegan_cli.tasks.miso.celeba import ATTRIBUTE_TABLE_STEMS, find_table, split_by_attribute

logger = logging.getLogger(__name__)
MIN_RECOMMENDED_IMAGE_COUNT = 50


def find_domains(root: Path, names: tuple[str, str], attribute: str, split: Split = "train") -> tuple[Domain, Domain]:
    """Return a split's domains A and B. They take `names`, unless the layout has names of its own."""
    if root.is_dir() and "traina" not in (subdirectories := list_subdirectories(root)):
        if table_path := find_table(root, *ATTRIBUTE_TABLE_STEMS):
            positives, negatives = split_by_attribute(root, table_path, attribute, split)
            name = attribute.lower()
            return Domain(name, positives), Domain("female" if name == "male" else f"not_{name}", negatives)
        if "celebamask-hq-mask-anno" in subdirectories:
            table_name = f"{ATTRIBUTE_TABLE_STEMS[1]}.txt"
            raise MissingDataError(f"{root}: has CelebAMask-HQ's photos and masks, but no {table_name}.")
    return find_directory_domains(root, names, split)


def describe_pairing(first: Domain, second: Domain) -> str:
    """Return a sentence that points to pix2pix if the files look like pairs, which MISO would not use as such."""
    if [path.stem for path in first.files] != [path.stem for path in second.files]:
        return ""
    return " If these are aligned pairs, `guidegan train pix2pix` learns from the pairing, which MISO ignores."


def warn_about_small_domains(domains: Iterable[Domain]) -> None:
    """Log one warning that names every domain with fewer than `MIN_RECOMMENDED_IMAGE_COUNT` images."""
    counts = [
        f"'{domain.name}' has {len(domain.files)}"
        for domain in domains
        if len(domain.files) < MIN_RECOMMENDED_IMAGE_COUNT
    ]
    if counts:
        logger.warning(
            "Too few images to learn a domain from: %s. Each needs at least %d, and ideally a few hundred. "
            "To learn a style from a few images, run: guidegan train miso --style IMAGE|DIR",
            " and ".join(counts),
            MIN_RECOMMENDED_IMAGE_COUNT,
        )
