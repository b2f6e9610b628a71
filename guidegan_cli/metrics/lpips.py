"""LPIPS (Zhang et al., 2018) on VGG-16.

torchmetrics' implementation loads both of its weight files as pickles. This one takes VGG-16 from safetensors, and the
authors' channel weights from torchmetrics' copy of them.
"""

from importlib.resources import files

import torch
from PIL import Image
from safetensors import safe_open
from torch import Tensor

from guidegan_cli.devices import move_to_device
from guidegan_cli.hub import CACHE_REMEDY, download_backbone, report_invalid_weights
from guidegan_cli.metrics.legacy_weights import read_legacy_vectors
from guidegan_cli.ops.conversion import images_to_tensor

CHANNEL_WEIGHTS_FILE = files("torchmetrics") / "functional/image/lpips_models/vgg.pth"
FEATURE_LAYERS = (3, 8, 15, 22, 29)  # relu1_2, relu2_2, relu3_3, relu4_3 and relu5_3
# ImageNet's statistics, for inputs in [-1, 1].
INPUT_MEAN = torch.tensor([-0.030, -0.088, -0.188])[:, None, None]
INPUT_STD = torch.tensor([0.458, 0.448, 0.450])[:, None, None]


class Lpips:
    repository = "timm/vgg16.tv_in1k"

    def __init__(self, device: torch.device) -> None:
        path = download_backbone(self.repository, CACHE_REMEDY)
        from torchvision.models import vgg16  # Deferred: it takes seconds to import.

        with torch.device("meta"):  # The classifier's 120 million parameters are never allocated.
            self.network = vgg16().features[: FEATURE_LAYERS[-1] + 1]
        with report_invalid_weights(path, "VGG-16"), safe_open(path, "pt") as file:
            weights = {key: file.get_tensor(f"features.{key}") for key in self.network.state_dict()}
            self.network.load_state_dict(weights, assign=True)
        move_to_device(self.network.requires_grad_(False), device)
        with CHANNEL_WEIGHTS_FILE.open("rb") as file:
            vectors = read_legacy_vectors(file)
        self.device = device
        self.channel_weights = {
            layer: torch.tensor(vectors[f"lin{index}.model.1.weight"], device=device)
            for index, layer in enumerate(FEATURE_LAYERS)
        }

    def __call__(self, first: Image.Image, second: Image.Image) -> float:
        features: Tensor = ((images_to_tensor([first, second]) - INPUT_MEAN) / INPUT_STD).to(self.device)
        distance = 0.0
        for index, layer in enumerate(self.network):
            features = layer(features)
            if index in self.channel_weights:
                unit_features = features * (features.square().sum(1, keepdim=True) + 1e-8).rsqrt()
                distance += float(
                    (unit_features[0] - unit_features[1]).square().mean((1, 2)) @ self.channel_weights[index]
                )
        return distance
