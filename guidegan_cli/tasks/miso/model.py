"""A MISO model: a generator and a style encoder for each domain."""

from typing import Any

import torch
from torch import Tensor, nn

from guidegan_cli.config.domains import get_domain_index
from guidegan_cli.errors import UsageError
from guidegan_cli.nn.backbone import ResNetBackbone
from guidegan_cli.nn.layers import count_parameters
from guidegan_cli.nn.model import Model
from guidegan_cli.ops.conversion import normalize_uint8
from guidegan_cli.ops.image import center_crop_square, resize_uint8
from guidegan_cli.tasks.miso.config import MisoModelSpec
from guidegan_cli.tasks.miso.networks.base import StyleGenerator
from guidegan_cli.tasks.miso.networks.fast_encoder import FastEncoder
from guidegan_cli.tasks.miso.networks.fast_generator import FastGenerator
from guidegan_cli.tasks.miso.networks.painting_encoder import PaintingEncoder
from guidegan_cli.tasks.miso.networks.painting_generator import PaintingGenerator
from guidegan_cli.tasks.miso.networks.paper import PaperEncoder, PaperGenerator
from guidegan_cli.tasks.miso.networks.semantic_encoder import SemanticEncoder
from guidegan_cli.tasks.miso.networks.semantic_generator import SemanticGenerator
from guidegan_cli.tasks.miso.postprocess import PostprocessedGenerator
from guidegan_cli.tasks.miso.styles import STYLE_BANK_SIZE, TRUNCATION, sample_prior, sample_style_bank, scale_styles

DOMAIN_KEYS = "ab"


class DomainNetworks(nn.Module):
    generator: StyleGenerator[Any]  # translates images into this domain
    encoder: nn.Module  # reads the style of this domain's images
    style_bank: Tensor  # the codes of training images, near which random styles are sampled
    is_line_art: Tensor

    def __init__(self, spec: MisoModelSpec, backbone: ResNetBackbone | None) -> None:
        super().__init__()
        style_dim, width = spec.network.style_dim, spec.network.width
        if backbone:
            self.generator = SemanticGenerator(backbone.forward, style_dim, width)
            self.encoder = SemanticEncoder(backbone.forward, style_dim)
        elif spec.network.generator == "painting":
            self.generator, self.encoder = PaintingGenerator(style_dim, width), PaintingEncoder(style_dim, width)
        elif spec.arch == "fast":
            self.generator = FastGenerator(style_dim, width, spec.network.noisy_levels)
            self.encoder = FastEncoder(style_dim, width)
        else:
            self.generator, self.encoder = PaperGenerator(style_dim, width), PaperEncoder(style_dim, width)
        self.register_buffer("style_bank", torch.zeros(STYLE_BANK_SIZE, style_dim))
        self.register_buffer("is_line_art", torch.tensor(False))


class MisoModel(Model[MisoModelSpec]):
    """Domains are indexed as 0 for A and 1 for B. A model has networks only for the domains in `spec.targets`."""

    task = "miso"
    spec_class = MisoModelSpec

    def __init__(self, spec: MisoModelSpec) -> None:
        super().__init__(spec)
        self.backbone = ResNetBackbone() if spec.network.generator == "semantic" else None
        for index in sorted(spec.targets):
            self.add_module(DOMAIN_KEYS[index], DomainNetworks(spec, self.backbone))

    @property
    def domains(self) -> dict[int, DomainNetworks]:
        return {index: getattr(self, DOMAIN_KEYS[index]) for index in sorted(self.spec.targets)}

    def copy_weights(self, source: Model[Any]) -> None:
        """If either model has only one direction, the default direction of `source` initializes every one."""
        if isinstance(source, MisoModel) and min(len(source.domains), len(self.domains)) == 1:
            for networks in self.domains.values():
                networks.load_state_dict(source.domains[source.spec.to].state_dict())
            if self.backbone and source.backbone:
                self.backbone.load_state_dict(source.backbone.state_dict())
        else:
            super().copy_weights(source)

    def is_line_art(self, domain: int) -> bool:
        return domain in self.domains and bool(self.domains[domain].is_line_art)

    def count_parameters(self) -> dict[str, int]:
        networks = self.domains[self.spec.to]
        parts = {"generator": networks.generator, "encoder": networks.encoder, "backbone": self.backbone}
        return {name: count_parameters(part) for name, part in parts.items() if part}

    def describe(self) -> dict[str, Any]:
        return self.spec.model_dump() | {"to": self.spec.domains[self.spec.to]}

    def get_target_index(self, name: str | None) -> int:
        """Return the index of the domain that `name` stands for, or of the default target."""
        index = self.spec.to if name is None else get_domain_index(self.spec.domains, name)
        if index not in self.domains and not self.spec.network.bidirectional:
            raise UsageError(f"This model translates only to '{self.spec.domains[self.spec.to]}', not to '{name}'.")
        if index is None:
            first, second = self.spec.domains
            raise UsageError(f"This model has no domain '{name}'. It translates to '{first}' (a) or '{second}' (b).")
        return index

    def get_inference_generator(self, domain: int) -> StyleGenerator[Any]:
        """Return the domain's generator with the spec's post-processing."""
        generator, network = self.domains[domain].generator, self.spec.network
        if isinstance(generator, FastGenerator):
            return PostprocessedGenerator(generator, network, network.brush[domain])
        return generator

    def sample_styles(self, domain: int, count: int, seed: int) -> Tensor:
        """Return (count, style_dim) on the CPU."""
        if self.spec.arch == "paper":
            return sample_prior(count, self.spec.network.style_dim, seed)
        style_bank = self.domains[domain].style_bank.cpu()
        if self.domains[domain].generator.synthesizes_pixels:  # Truncation would average the techniques.
            return sample_style_bank(count, style_bank, seed, starts_colorful=True)
        codes = sample_style_bank(count, style_bank, seed)
        if self.backbone:
            return codes
        return scale_styles(codes, TRUNCATION, style_bank, self.spec.network.input_color_weight)

    @torch.no_grad()
    def encode_style(self, domain: int, pixels: Tensor) -> Tensor:
        """Return the style, (style_dim,), of the central square of a (1, 3, H, W) uint8 image."""
        networks, size = self.domains[domain], self.spec.network.size
        square = resize_uint8(center_crop_square(pixels), (size, size))
        mean, _ = networks.encoder(normalize_uint8(square.to(self.device)))
        return scale_styles(mean[0], 1, networks.style_bank, self.spec.network.input_color_weight)
