from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from guidegan_cli.data.domains import Domain
from guidegan_cli.errors import GuideganError
from guidegan_cli.tasks.miso.crop_sampler import RandomCropSampler
from guidegan_cli.tasks.miso.layouts import find_domains
from tests.helpers.cli import get_error_line
from tests.helpers.data import write_ellipses


def discover_domains(names=("a", "b"), attribute="Male"):
    return find_domains(Path(), names, attribute)


def make_sampler(domain, cache_bytes=10**7):
    return RandomCropSampler(domain, 32, 1.5, cache_bytes, seed=(0, 0))


def write_gray_domain(count):
    for level in range(count):
        Image.new("L", (70, 90), level).save(f"{level}.png")
    return Domain("greys", sorted(Path().glob("*.png")))


def test_test_directories_and_system_files_are_never_trained_on():
    for name in ("trainA/nested", "trainB", "testA", "trainB/.cache"):
        write_ellipses(Path(name))
    for name in ("._0.png", ".DS_Store", "Thumbs.db"):
        Path("trainB", name).write_bytes(b"junk")
    assert [(domain.name, len(domain.files)) for domain in discover_domains(("x", "y"))] == [("x", 3), ("y", 3)]


@pytest.mark.parametrize("parent", ["", "train"])
def test_two_directories_name_the_domains(parent):
    write_ellipses(Path(parent, "Zebra"))
    write_ellipses(Path(parent, "horse"))
    assert [domain.name for domain in discover_domains()] == ["horse", "Zebra"]
    assert [domain.name for domain in discover_domains(("zebra", "horse"))] == ["Zebra", "horse"]


def test_side_by_side_pairs_are_truncated_in_half():
    Path("train").mkdir()
    pair = Image.new("RGB", (128, 64), "white")
    pair.paste("black", (64, 0, 128, 64))
    pair.save("train/pair.PNG")
    assert [make_sampler(domain).sample_crops(range(2), 1.2).unique().tolist() for domain in discover_domains()] == [
        [255],
        [0],
    ]


def test_single_photos_are_not_taken_for_pairs():
    write_ellipses(Path("train"))
    with pytest.raises(GuideganError, match="not two images side by side"):
        discover_domains()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list_attr_celeba.txt", "3\nBald Male \n0.jpg -1  1\n1.jpg  1 -1\n2.jpg -1 -1\n"),
        ("list_attr_celeba.csv", "Male or not,,\n3,,\n\nBald,Male,\n0.jpg,-1,1\n1.jpg,1,-1\n2.jpg,-1,-1"),
        ("list_attr_celeba.csv", "image_id,Bald,Male\n0.jpg,-1,1\n1.jpg,1,-1\n2.jpg,-1,-1"),
        ("list_attr_celeba.csv", '\ufeff"image_id";"Bald";"Male"\r\n;;\r\n0.jpg;-1;1\r\n1.jpg;1;-1\r\n2.jpg;-1;-1\r\n'),
    ],
)
def test_celeba_splits_by_attribute(name, text):
    def find_stems(attribute="Male"):
        return {domain.name: [file.stem for file in domain.files] for domain in discover_domains(attribute=attribute)}

    write_ellipses(Path("img_align_celeba"))
    Path(name).write_bytes(text.encode())
    assert find_stems() == {"male": ["0"], "female": ["1", "2"]}
    assert find_stems("Bald") == {"bald": ["1"], "not_bald": ["0", "2"]}
    with pytest.raises(GuideganError, match="Did you mean 'Bald'"):
        find_stems("Bold")
    Path("list_eval_partition.txt").write_text("0.jpg 0\n1.jpg 0\n2.jpg 2\n")
    assert find_stems() == {"male": ["0"], "female": ["1"]}


def test_a_celeba_row_with_a_gap_is_rejected():
    write_ellipses(Path("img_align_celeba"))
    Path("list_attr_celeba.csv").write_text("image_id,Male,Young\n0.jpg,1,1\n1.jpg,,1\n")
    with pytest.raises(GuideganError, match="line 3"):
        discover_domains()


def test_missing_data_gives_the_layout_and_the_source():
    message = get_error_line("train", "miso", "--preset", "cat2dog")
    assert all(part in message for part in ("datasets/cat2dog", "trainA/", "github.com/HsinYingLee/DRIT"))
    assert not Path("runs").exists()


def test_every_image_comes_once_per_epoch():
    images = make_sampler(write_gray_domain(12))
    levels = images.sample_crops(range(24), 1.3)[:, 0, 0, 0]
    assert sorted(levels[:12]) == sorted(levels[12:]) == list(range(12))
    assert levels[:12].tolist() != levels[12:].tolist()


def test_streaming_gives_the_cached_batches_in_bounded_memory():
    for index, image in enumerate(np.random.default_rng(0).integers(0, 255, (6, 64, 64, 3), np.uint8)):
        Image.fromarray(image).save(f"{index}.png")
    domain = Domain("noise", sorted(Path().iterdir()))
    cached, streamed = make_sampler(domain), make_sampler(domain, cache_bytes=2 * 48 * 48 * 3)
    for step in (0, 5, 1, 0):
        assert torch.equal(*(each.sample_crops(range(4 * step, 4 * step + 4), 1.2) for each in (cached, streamed)))
    assert (len(cached.cache.items), len(streamed.cache.items)) == (6, 2)


def test_a_corrupt_image_is_named_once_and_skipped(caplog):
    images = make_sampler(write_gray_domain(3))
    Path("1.png").write_bytes(b"junk")
    assert len(images.sample_crops(range(9), 1)) == 9
    assert caplog.text.count("1.png") == 1
