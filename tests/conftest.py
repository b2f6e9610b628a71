import signal

import pytest
import torch
from hypothesis import settings
from PIL import Image
from safetensors.torch import save_file

from guidegan_cli.config.overrides import merge_configs
from guidegan_cli.config.resolution import resolve_config
from guidegan_cli.media.samples import get_sample_photo_paths
from guidegan_cli.training.distributed.context import DistributedContext
from guidegan_cli.training.trainer import Trainer
from tests.helpers.cli import run_cli
from tests.helpers.data import write_ellipses, write_people, write_rgbd_frames, write_sketch_pairs
from tests.helpers.training import DATASET_FIXTURES, TINY, TINY_DEPTH, TINY_PAIRED, TINY_UNET, make_dataset

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with SIGINT ignored, and training leaves ignored signals alone.
signal.signal(signal.SIGINT, signal.default_int_handler)


def train_both_architectures(task, data, options, tmp_path_factory):
    runs = {arch: tmp_path_factory.mktemp("runs") / arch for arch in ("fast", "paper")}
    for arch, directory in runs.items():
        run_cli("train", task, "--data", data, "--arch", arch, "--steps", 2, "--out", directory, *options)
    return runs


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def miso_dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "shapes"
    write_ellipses(root / "trainA", sketch=True, count=40)
    write_ellipses(root / "trainB", count=48)
    return root


@pytest.fixture(scope="session")
def backbone_file(tmp_path_factory):
    """A ResNet-18 with random weights and statistics, so that no test needs the network."""
    from torchvision.models import resnet18

    torch.manual_seed(0)
    network = resnet18()
    network(torch.randn(4, 3, 64, 64))
    path = tmp_path_factory.mktemp("backbone") / "resnet18.safetensors"
    save_file(network.state_dict(), path)
    return path


@pytest.fixture(scope="session")
def vgg_file(tmp_path_factory):
    """The first layers of a VGG-16 with random weights."""
    from torchvision.models.vgg import cfgs, make_layers

    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("backbone") / "vgg16.safetensors"
    layers = make_layers(cfgs["D"][:11])
    for parameter in layers.parameters():
        parameter.data *= 6**0.5  # from PyTorch's default scale to He's, which preserves the activations' scale
    save_file(layers.state_dict(prefix="features."), path)
    return path


@pytest.fixture(scope="session")
def vit_file(tmp_path_factory):
    """A narrow ViT/16 with random weights."""
    from timm.models.vision_transformer import VisionTransformer

    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("backbone") / "vit.safetensors"
    save_file(VisionTransformer(64, embed_dim=64, num_heads=1, num_classes=0).state_dict(), path)
    return path


@pytest.fixture(scope="session")
def tiny_perceptual_options(vgg_file):
    """The `painting` preset's recipe, at the smallest size."""
    keys = [f"perceptual_backbone={vgg_file}", "perceptual_width=0.125", "batch_size=4", "network.style_dim=8"]
    keys += ["network.size=64", "data.input_size=48", "data.reference_size=48", "data.styles_per_input=2"]
    return ["--preset", "painting", *TINY, *(argument for key in keys for argument in ("--set", key))]


@pytest.fixture(scope="session")
def miso_runs(miso_dataset, tmp_path_factory):
    return train_both_architectures("miso", miso_dataset, TINY, tmp_path_factory)


@pytest.fixture(scope="session")
def tiny_semantic_options(backbone_file):
    return [*TINY, "--set", f"backbone={backbone_file}"]


@pytest.fixture(scope="session")
def semantic_run(miso_dataset, tiny_semantic_options, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "semantic"
    run_cli("train", "miso", "--data", miso_dataset, "--steps", 3, "--out", directory, *tiny_semantic_options)
    return directory


@pytest.fixture(scope="session")
def depth_dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "frames"
    write_rgbd_frames(root / "train", 12)
    write_rgbd_frames(root / "test", 3, seed=1)
    return root


@pytest.fixture(scope="session")
def depth_runs(depth_dataset, tmp_path_factory):
    return train_both_architectures("depth", depth_dataset, TINY_DEPTH, tmp_path_factory)


@pytest.fixture(scope="session")
def pose_dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "people"
    write_people(root, "train", 12)
    write_people(root, "test", 1, seed=1)
    return root


@pytest.fixture(scope="session")
def texture_dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "drawings"
    write_sketch_pairs(root / "train", 24)
    write_sketch_pairs(root / "val", 4, seed=1)
    return root


def train_fast_and_paper(task, data, paper_options, tmp_path_factory):
    """A `fast` run that has learned the synthetic data, and a `paper` run that has only started."""
    runs = {arch: tmp_path_factory.mktemp("runs") / arch for arch in ("fast", "paper")}
    longer = [*TINY_PAIRED, "--set", "batch_size=4", "--set", "network.width=0.5", "--steps", 100]
    run_cli("train", task, "--data", data, "--out", runs["fast"], *longer)
    run_cli("train", task, "--data", data, "--out", runs["paper"], "--arch", "paper", "--steps", 1, *paper_options)
    return runs


@pytest.fixture(scope="session")
def pose_runs(pose_dataset, tmp_path_factory):
    return train_fast_and_paper("pose", pose_dataset, [*TINY_PAIRED, "--set", "network.width=0.04"], tmp_path_factory)


@pytest.fixture(scope="session")
def texture_runs(texture_dataset, tmp_path_factory):
    return train_fast_and_paper("texture", texture_dataset, TINY_UNET, tmp_path_factory)


@pytest.fixture
def photo(tmp_path):
    path = tmp_path / "photo.png"
    Image.open(get_sample_photo_paths()[1]).resize((150, 100)).save(path)
    return path


@pytest.fixture
def offline(monkeypatch):
    def raise_connection_error(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", raise_connection_error)


@pytest.fixture(params=[(task, arch) for task in DATASET_FIXTURES for arch in ("fast", "paper")], ids="-".join)
def make_trainer(request, backbone_file):
    task, arch = request.param
    backbone = {"backbone": str(backbone_file) if arch == "fast" else "none"}
    small = {
        "miso": {"network": {"size": 32}, **backbone},
        "pix2pix": {"objective": "adversarial", **backbone},
        "depth": {"data": {"crop": (32, 32)}},
    }.get(task, backbone)
    root = str(request.getfixturevalue(DATASET_FIXTURES[task]))
    settings = merge_configs(
        {"arch": arch, "batch_size": 2, "network": {"width": 0.125}, "data": {"root": root}}, small
    )
    return lambda device, **more: Trainer(
        make_dataset(resolve_config(task, None, settings | more)), torch.device(device), DistributedContext()
    )
