import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import scipy.stats
import torch
from PIL import Image
from safetensors.torch import save_file
from skimage.metrics import structural_similarity

import guidegan_cli
from guidegan_cli.hub import HubWeights
from guidegan_cli.metrics.distribution import DomainClassifier, compute_inception_score, compute_kid
from guidegan_cli.metrics.frechet import compute_frechet_distance
from guidegan_cli.metrics.inception import InceptionFeatures
from guidegan_cli.metrics.lpips import Lpips
from guidegan_cli.metrics.pixel import compute_l1, compute_ssim
from guidegan_cli.ops.conversion import images_to_tensor
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.data import read_pixels, write_ellipses


@pytest.fixture
def stub_metric_networks(monkeypatch):
    """Stand-ins whose scores can be worked out by hand: an image's features are its mean color."""
    monkeypatch.setattr(InceptionFeatures, "__init__", lambda *_: None)
    monkeypatch.setattr(
        InceptionFeatures, "extract_features", lambda _, image: torch.tensor(read_pixels(image).mean((0, 1)) / 255)
    )
    monkeypatch.setattr(InceptionFeatures, "compute_logits", lambda _, features: features)
    monkeypatch.setattr(Lpips, "__init__", lambda *_: None)
    monkeypatch.setattr(Lpips, "__call__", lambda _, first, second: 2 * compute_l1(first, second))


@pytest.fixture
def split_dataset(miso_dataset):
    shutil.copytree(miso_dataset, "shapes")
    write_ellipses(Path("shapes/testA"), sketch=True, count=4)
    write_ellipses(Path("shapes/testB"), count=3)
    return "shapes"


@pytest.mark.parametrize(("count", "dimensions"), [(200, 6), (4, 30)])
def test_fid_kid_and_is_follow_their_formulas(count, dimensions):
    fake, real = torch.randn(count, dimensions).double() * 2 + 1, torch.randn(count, dimensions).double()
    x, y = fake.numpy(), real.numpy()
    cross = scipy.linalg.svdvals((x - x.mean(0)) @ (y - y.mean(0)).T).sum() / (count - 1)
    frechet = np.square(x.mean(0) - y.mean(0)).sum() + x.var(0, ddof=1).sum() + y.var(0, ddof=1).sum() - 2 * cross
    assert compute_frechet_distance(fake, real) == pytest.approx(frechet, rel=1e-5)
    xx, yy, xy = ((a @ b.T / dimensions + 1) ** 3 for a, b in [(x, x), (y, y), (x, y)])
    others = ~np.eye(count, dtype=bool)
    assert compute_kid(fake, real, 0) == pytest.approx(xx[others].mean() + yy[others].mean() - 2 * xy.mean())
    classes = scipy.special.softmax(x, 1)
    assert compute_inception_score(fake, 0) == pytest.approx(
        np.exp(scipy.stats.entropy(classes, classes.mean(0), axis=1).mean())
    )


def test_ssim_is_scikit_images(photo):
    first = Image.open(photo)
    second = first.resize((50, 33)).resize(first.size)
    options = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
    expected = structural_similarity(np.asarray(first), np.asarray(second), **options)
    assert compute_ssim(first, second) == pytest.approx(expected)


def test_the_classifier_tells_apart_unseen_examples_of_unequal_domains():
    shift = torch.zeros(50).index_fill(0, torch.arange(5), 3)
    classifier = DomainClassifier(torch.randn(100, 50), torch.randn(20, 50) + shift)
    assert classifier.compute_target_fraction(torch.randn(200, 50) + shift) > 0.95
    assert classifier.compute_target_fraction(torch.randn(200, 50)) < 0.05


def test_the_metric_networks_load_timms_files(monkeypatch, photo):
    import timm
    from torchmetrics.functional.image.lpips import _LPIPS
    from torchvision.models import vgg

    inception, layers = timm.create_model("inception_v3").eval(), vgg.make_layers(vgg.cfgs["D"])
    save_file(inception.state_dict() | {"AuxLogits.fc.bias": torch.zeros(1)}, "inception")
    save_file({f"features.{key}": value for key, value in layers.state_dict().items()}, "vgg")
    monkeypatch.setattr(
        HubWeights, "download", lambda weights, *_, **__: Path("vgg" if "vgg" in weights.repository else "inception")
    )
    monkeypatch.setattr(
        "torchvision.models.vgg16", lambda **_: torch.nn.ModuleDict({"features": vgg.make_layers(vgg.cfgs["D"])})
    )
    image, extractor = Image.open(photo).resize((299, 299)), InceptionFeatures(torch.device("cpu"))
    with torch.no_grad():
        expected = inception(torch.tensor(read_pixels(image) / 127.5 - 1).float().permute(2, 0, 1)[None])
    torch.testing.assert_close(
        extractor.compute_logits(extractor.extract_features(image)[None]),
        expected,
        rtol=1e-3,
        atol=1e-3 * expected.abs().max().item(),
    )
    lpips, small = Lpips(torch.device("cpu")), image.resize((32, 32))
    # The reference reads its own installed weights, in a format that only unrestricted unpickling accepts.
    monkeypatch.setattr(torch, "load", partial(torch.load, weights_only=False))
    reference = _LPIPS(net="vgg", pnet_rand=True).eval()
    for parameter, expected in zip(reference.net.parameters(), layers.parameters(), strict=True):
        parameter.data.copy_(expected)
    first, second = images_to_tensor([small, small.rotate(90)]).split(1)
    assert lpips(small, small.rotate(90)) == pytest.approx(reference(first, second).item(), rel=1e-3)
    assert lpips(small, small) == 0 < lpips(small, small.rotate(90)) == lpips(small, small.rotate(90))


def test_pose_scores_are_those_of_translate_and_models_stand_side_by_side(
    pose_runs, pose_dataset, stub_metric_networks
):
    models = [option for path in pose_runs.values() for option in ("--model", path)]
    record = run_cli_json("eval", "pose", "--data", pose_dataset, *models, "--out", "out", "--sample", 4)
    model, errors = guidegan_cli.load(pose_runs["fast"]), []
    for line in (pose_dataset / "pairs-test.csv").read_text().splitlines()[1:]:
        source, target = (pose_dataset / "test" / name for name in line.split(","))
        (result,) = model.translate(source, guide=pose_dataset / "annotation-test.csv", pose=target.name)
        errors.append([np.abs(read_pixels(each) - read_pixels(target)).mean() / 255 for each in (result, source)])
    assert [record["metrics"]["l1"], record["baselines"]["input"]["l1"]] == pytest.approx(np.mean(errors, 0), rel=1e-4)
    assert record["metrics"]["l1"] < record["baselines"]["input"]["l1"] / 2
    assert all(list(scores) == ["ssim", "l1", "is", "fid", "lpips"] for scores in record["models"].values())
    assert record["measures"]["fid"] == {"backbone": "timm/inception_v3.tv_in1k", "images": 4}
    assert (record["images"], record["seed"], record["measures"]["l1"]["images"]) == (6, 0, 6)
    assert Image.open("out/sheet_pose.png").size == (4 + 5 * 64, 24 + 4 * 36)  # input, pose, two models, truth
    assert len(json.loads(Path("out/scores_pose.json").read_text())["images"]) == 6


def test_texture_beats_its_baselines_and_repeats_exactly(texture_runs, texture_dataset, stub_metric_networks):
    command = ["eval", "texture", "--data", texture_dataset, "--model", texture_runs["fast"]]
    record = run_cli_json(*command)
    assert record == run_cli_json(*command) != run_cli_json(*command, "--seed", 1) | {"seed": 0}
    photos = np.array([read_pixels(path)[:, 32:] for path in (texture_dataset / "val").iterdir()])
    assert record["baselines"]["mean_image"]["l1"] == pytest.approx(
        np.abs(photos - photos.mean(0)).mean() / 255, rel=0.01
    )
    assert all(record["metrics"]["l1"] < 0.75 * scores["l1"] for scores in record["baselines"].values())
    assert list(record["baselines"]) == ["other_patch", "sketch", "mean_image"]


def test_miso_is_scored_on_the_test_split_in_either_direction(miso_runs, split_dataset, stub_metric_networks):
    command = ["eval", "miso", "--data", split_dataset, "--model", miso_runs["fast"], "--sample", 10]
    record = run_cli_json(*command)
    assert record == run_cli_json(*command)
    metrics, nothing = record["metrics"], record["baselines"]["input"]
    assert (record["images"], record["real_images"], record["real_accuracy"]) == (4, 3, 1)
    assert (nothing["accuracy"], nothing["lpips_diversity"], nothing["lpips_input"]) == (0, 0, 0)
    assert metrics["lpips_diversity"] == pytest.approx(2 * metrics["l1_diversity"]) and metrics["l1_diversity"] > 0
    assert metrics["lpips_input"] == pytest.approx(2 * metrics["l1_input"])
    colors = (
        np.array([read_pixels(path).mean((0, 1)) / 255 for path in Path("shapes", name).iterdir()])
        for name in ("testA", "testB")
    )
    assert nothing["fid"] == pytest.approx(compute_frechet_distance(*map(torch.tensor, colors)), rel=1e-4)
    assert run_cli_json(*command, "--to", "a", "--metrics", "l1_input")["images"] == 3


def test_without_the_network_pixels_are_scored_and_the_rest_say_what_is_missing(pose_runs, pose_dataset, offline):
    command = ["eval", "pose", "--data", pose_dataset, "--model", pose_runs["paper"]]
    record = run_cli_json(*command)
    assert list(record["metrics"]) == ["ssim", "l1"]
    assert "timm/vgg16.tv_in1k" in record["missing"]["lpips"] and "inception" in record["missing"]["fid"]
    assert "No IS, FID" in run_cli(*command).stderr


def test_one_good_image_is_scored_beside_a_bad_one(texture_runs, texture_dataset, stub_metric_networks):
    Path("few").mkdir()
    shutil.copy(texture_dataset / "val/0.png", "few")
    Path("few/cut.png").write_bytes(b"cut")
    record = run_cli_json("eval", "texture", "--data", "few", "--model", texture_runs["fast"], status=1)
    assert (record["images"], len(record["failed"]), list(record["missing"])) == (1, 1, ["fid"])


@pytest.mark.parametrize(
    ("command", "message", "status"),
    [
        (["pose", "--data", "."], "No pose model is built in", 2),
        (["miso"], "--data", 2),
        (["miso", "--data", ".", "--scale", 4], "takes no --scale", 2),
        (["miso", "--data", ".", "--metrics", "ssim"], "no metric 'ssim'", 2),
        (["miso", "--model", "depth", "--data", "."], "not a miso model", 1),
    ],
)
def test_invalid_use_is_named(command, message, status):
    assert message in get_error_line("eval", *command, status=status)


def test_training_images_are_not_scored_as_test_images(miso_dataset):
    assert "no test split" in get_error_line("eval", "miso", "--data", miso_dataset)
