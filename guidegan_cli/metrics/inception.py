"""Inception v3's features, on torchvision's ImageNet weights."""

from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor

from guidegan_cli.devices import move_to_device
from guidegan_cli.hub import CACHE_REMEDY, download_backbone, report_invalid_weights
from guidegan_cli.ops.conversion import images_to_tensor

INPUT_SIZE = 299


class InceptionFeatures:
    repository = "timm/inception_v3.tv_in1k"

    def __init__(self, device: torch.device) -> None:
        path = download_backbone(self.repository, CACHE_REMEDY)
        import timm  # Deferred: it takes seconds to import.

        self.device = device
        with torch.random.fork_rng(devices=[]):
            self.network: Any = timm.create_model("inception_v3").eval().requires_grad_(False)
        with report_invalid_weights(path, "Inception v3"):
            weights = load_file(path)
            self.network.load_state_dict({key: weights[key] for key in weights if not key.startswith("AuxLogits")})
        move_to_device(self.network, device)

    def extract_features(self, image: Image.Image) -> Tensor:
        """Return the pooled features, (2048,), on the CPU."""
        pixels = F.interpolate(images_to_tensor([image]).to(self.device), INPUT_SIZE, mode="bilinear", antialias=True)
        return self.network.forward_head(self.network.forward_features(pixels), pre_logits=True)[0].cpu()

    def compute_logits(self, features: Tensor) -> Tensor:
        return self.network.get_classifier()(features.to(self.device)).cpu()
