"""Each directory layout gives the right domains, direction and splits."""

from pathlib import Path

import pytest

from guidegan_cli.data.domains import Domain
from guidegan_cli.errors import MissingDataError
from guidegan_cli.tasks.miso.layouts import find_domains, warn_about_small_domains
from tests.helpers.cli import get_error_line, run_cli
from tests.helpers.data import write_ellipses


def write_directories(*names):
    for name in names:
        write_ellipses(Path("data", name))


def get_file_names(split="train"):
    domains = find_domains(Path("data"), ("a", "b"), "Male", split)
    return [[path.relative_to("data").as_posix() for path in domain.files] for domain in domains]


@pytest.mark.parametrize("split", ["train", "test"])
def test_splits_inside_each_domain_stay_separate(split):
    write_directories("A/train", "A/test", "B/train", "B/test")
    assert get_file_names(split) == [[f"{domain}/{split}/{index}.png" for index in range(3)] for domain in "AB"]


@pytest.mark.parametrize(
    ("source", "target", "options"),
    [
        ("before", "after", []),
        ("cats", "dogs", []),
        ("dogs", "cats", ["--to", "cats"]),
        ("photos", "vangogh", ["--preset", "monet2photo"]),
    ],
)
def test_target_domain_and_its_reversal_are_printed(source, target, options):
    write_directories(source, target)
    messages = run_cli("train", "miso", "--data", "data", "--dry-run", *options).stderr
    assert f"translate to '{target}'" in messages
    assert f"--to {source}" in messages


def test_unknown_target_domain_is_a_usage_error():
    write_directories("cats", "dogs")
    assert "'cats'" in get_error_line("train", "miso", "--data", "data", "--to", "birds", "--dry-run", status=2)


def test_celebamask_masks_are_not_a_domain():
    write_directories("CelebA-HQ-img", "CelebAMask-HQ-mask-anno")
    assert "attribute-anno" in get_error_line("train", "miso", "--data", "data", "--dry-run")
    Path("data/CelebAMask-HQ-attribute-anno.txt").write_text("3\nBald Male\n0.jpg  1 -1\n1.jpg  -1 1\n2.jpg  1 -1\n")
    assert get_file_names() == [["CelebA-HQ-img/1.png"], ["CelebA-HQ-img/0.png", "CelebA-HQ-img/2.png"]]


def test_celeba_columns_may_be_in_any_order():
    write_directories("images")
    Path("data/list_attr_celeba.csv").write_text("Male,image_id,Bald\n-1,0.png,1\n1,1.png,-1\n1,2.png,1\n")
    Path("data/list_eval_partition.csv").write_text("partition,image_id\n0,0.png\n0,1.png\n2,2.png\n")
    assert get_file_names() == [["images/1.png"], ["images/0.png"]]


@pytest.mark.parametrize(
    ("directories", "has_test_split"),
    [(["cats", "dogs"], False), (["A/train", "A/test", "B/train", "B/test"], True)],
)
def test_evaluation_reports_a_missing_test_split(miso_runs, directories, has_test_split):
    write_directories(*directories)
    result = run_cli("eval", "miso", "--data", "data", "--model", miso_runs["fast"], "--metrics", "l1_input")
    assert ("has no test split" not in result.stderr) is has_test_split


def test_evaluation_rejects_a_dataset_with_only_a_training_split(miso_runs, miso_dataset):
    assert "no test split" in get_error_line("eval", "miso", "--data", miso_dataset, "--model", miso_runs["fast"])


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize("separator", "_-")
def test_split_names_may_have_a_separator(split, separator):
    write_directories(*(f"{name}{separator}{domain}" for name in ("train", "test") for domain in "AB"))
    expected = [[f"{split}{separator}{domain}/{index}.png" for index in range(3)] for domain in "AB"]
    assert get_file_names(split) == expected


def test_training_directories_with_a_separator_are_not_a_test_split():
    write_directories("train_A", "train_B")
    with pytest.raises(MissingDataError, match="no test split"):
        get_file_names("test")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--preset", "cat2dog"], "3 of 'cat' and 3 of 'dog'"),
        (["--set", 'data.domains=["wild", "cat"]'], "3 of 'wild' and 3 of 'cat'"),
    ],
)
def test_domain_names_select_two_of_three_directories(options, expected):
    write_directories(*(f"{split}/{name}" for split in ("train", "val") for name in ("cat", "dog", "wild")))
    assert expected in run_cli("train", "miso", "--data", "data", "--dry-run", *options).stderr
    domains = find_domains(Path("data"), ("wild", "cat"), "Male", "test")
    assert [domain.files[0].parent for domain in domains] == [Path("data/val/wild"), Path("data/val/cat")]


@pytest.mark.parametrize("options", [[], ["--preset", "cat2dog"]])
def test_three_directories_need_two_names(options):
    write_directories("train/cat", "train/cats", "train/wild")
    message = get_error_line("train", "miso", "--data", "data", "--dry-run", *options)
    assert "train/wild/" in message and """--set 'data.domains=["cat", "cats"]'""" in message


@pytest.mark.parametrize(
    ("counts", "expected"), [((50, 50), []), ((50, 49), ["'b' has 49."]), ((1, 2), ["'a' has 1 and 'b' has 2."])]
)
def test_small_domains_cause_one_warning(caplog, counts, expected):
    warn_about_small_domains([Domain(name, [Path("0.png")] * count) for name, count in zip("ab", counts, strict=True)])
    for message, expected_counts in zip(caplog.messages, expected, strict=True):
        assert f": {expected_counts}" in message and "train miso --style" in message
