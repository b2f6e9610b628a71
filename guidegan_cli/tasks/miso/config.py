"""MISO's configuration, and the defaults of its two architectures."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from guidegan_cli.config.base import (
    Arch,
    BaseConfig,
    DataConfig,
    Fraction,
    ImageSize,
    NetworkWidth,
    RawConfig,
    TrainConfig,
)
from guidegan_cli.config.domains import DomainNames
from guidegan_cli.tasks.miso.recipes import get_recipe_defaults

SAMPLE_INPUTS = "samples"
MIN_PERCEPTUAL_SIZE = 64
COLOR_GENERATOR_FIELDS = ("noisy_levels", "brush", "input_color_weight", "shadow_preservation", "smooth_bottleneck")


PositiveFraction = Annotated[float, Field(gt=0, le=1)]
StepSize = Annotated[int, Field(ge=48, le=1024, multiple_of=16)]
ZoomFactor = Annotated[float, Field(ge=1, le=16)]


class MisoDataConfig(DataConfig):
    domains: DomainNames = ("a", "b")
    """The names of domains A and B. Directories with these names take these roles."""
    inputs: str = ""
    """If set, `data.root` holds only domain A, and domain B is this directory, or `samples` for the sample photos."""
    attribute: str = "Male"
    """The CelebA attribute that domain A has and domain B lacks."""
    max_zoom: ZoomFactor
    """Crops span from an image's shorter side down to 1 / `max_zoom` of it. Small images lower it for `semantic`."""
    horizontal_flip: bool = Field(default=True, alias="mirror")
    """Whether to flip images horizontally at random."""
    input_size: StepSize | None = None
    """The side to which inputs are reduced in a step, if less than `network.size`. Only for `perceptual`."""
    reference_size: StepSize | None = None
    """The side of the window of a reference that a step uses, if less than `network.size`. Only for `perceptual`."""
    styles_per_input: PositiveInt = 1
    """The number of consecutive examples in a batch that share an input. Only for `perceptual`."""
    style_augmentation: Fraction = 0
    """The probability that a reference's orientation, colors and sharpness are varied. Only for `perceptual`."""
    input_augmentation: Fraction = 0
    """The probability that an input's scale, exposure and colors are varied. Only for `perceptual`."""
    max_brightness_gain: NonNegativeFloat = 0
    """The factor by which an output may be brighter than its input, or 0 for no limit. Only for `painting`."""


class MisoNetworkConfig(BaseConfig):
    generator: Literal["color", "painting", "semantic"] = "color"
    """The networks of `fast`: `semantic` edits objects, `painting` synthesizes every pixel, and `color` recolors."""
    bidirectional: bool = True
    """Whether the model also translates in the direction opposite to `to`. The `cycle` objective needs that."""
    size: ImageSize = 128
    """The side of a training crop, in pixels."""
    width: NetworkWidth = 1
    """The factor by which every layer's channel count is scaled."""
    style_dim: Annotated[int, Field(ge=1, le=256)]
    """The length of the style code z."""
    max_scale: ZoomFactor = 1
    """The largest working size of `translate`, as a multiple of `network.size`."""
    noisy_levels: Annotated[int, Field(ge=0, le=4)] = 4
    """The number of generator levels, from the finest, that receive noise. Only for `color`."""
    brush: tuple[bool, bool] = (False, False)
    """Whether to render the outputs of domains A and B as brush strokes, after training. Only for `color`."""
    input_color_weight: Annotated[float, Field(ge=0, le=0.5)] = Field(default=0, alias="own_colour")
    """The input's weight in an output's low-frequency color, after training. Only for `color`."""
    shadow_preservation: Fraction = Field(default=0, alias="own_shadows")
    """How strongly the input's black regions stay dark, from 0 to 1, after training. Only for `color`."""
    smooth_bottleneck: bool = Field(default=False, alias="damp_echoes")
    """Whether to low-pass the coarsest features after training, which removes repeated edges. Only for `color`."""


class MisoLossWeights(BaseConfig):
    adv: NonNegativeFloat = 1
    """The weight of the adversarial loss."""
    info: NonNegativeFloat = 0.05
    """The weight of the mutual information loss, MILO."""
    cycle: NonNegativeFloat = 10
    """The weight of the cycle-consistency loss."""
    kl: NonNegativeFloat = 0.01
    """The weight of the style posterior's KL divergence from the prior."""
    lat: NonNegativeFloat = 1
    """The weight of the latent regression loss."""


class MatchingLossWeights(BaseConfig):
    frechet: NonNegativeFloat = 0
    """The weight of the distance between the outputs' and the target domain's features. Only for `distribution`."""
    preservation: NonNegativeFloat = 0
    """The weight of L1 from the input, where that is not specific to its domain. Only for `semantic`."""
    structure: NonNegativeFloat = 0
    """The weight of the distance between an output's self-similarity and its input's. Only for `semantic`."""
    outline: NonNegativeFloat = 0
    """The weight of the loss that keeps the input's outlines, for `painting` under `distribution`."""
    detail: NonNegativeFloat = 0
    """The weight of the loss on the input's fine detail in an output of `to`, for `painting` under `distribution`."""
    exposure: NonNegativeFloat = 0
    """The weight of the loss on brightness beyond `data.max_brightness_gain`, for `painting` under `distribution`."""
    palette: NonNegativeFloat = 0
    """The weight of the distance between an output's colors and those of its style's image."""
    texture: NonNegativeFloat = 0
    """The weight of the distance between an output's feature statistics and those of its style's image."""
    semantic: NonNegativeFloat = Field(default=0, alias="traits")
    """The weight of the distance between an output's semantic style dimensions and the requested ones."""
    hue: NonNegativeFloat = 0
    """The weight of the loss that keeps the input's spatial layout of hues."""
    flatness: NonNegativeFloat = Field(default=0, alias="calm")
    """The weight of the loss on blotches and bands in regions where the input is flat."""
    content: NonNegativeFloat = 0
    """The weight of the distance between an output's VGG features and its input's. Only for `perceptual`."""
    consistency: NonNegativeFloat = 0
    """The weight of the loss on halos: colors that are no function of the input's. Only for `perceptual`."""
    chroma: NonNegativeFloat = 0
    """The weight of the loss on thin streaks of a hue that is no function of the input's. Only for `perceptual`."""
    edge_layout: NonNegativeFloat = 0
    """The weight of the loss that puts a style's contours on the input's edges. Only for `perceptual`."""
    gradient: NonNegativeFloat = 0
    """The weight of the distance between an output's pixel differences and its style's. Only for `perceptual`."""
    contrastive: NonNegativeFloat = 0
    """The weight of the loss that tells an output's style from the others in its batch. Only for `perceptual`."""
    probe: NonNegativeFloat = 0
    """The weight of the loss that makes a style code predict its image's VGG statistics. Only for `perceptual`."""


class BatchFractions(BaseConfig):
    encoded: PositiveFraction = 1
    """The fraction of each batch that is translated with an encoded style."""
    prior: PositiveFraction = 1
    """The fraction of each batch that is translated with a style from the prior."""
    cycled: PositiveFraction = 1
    """The fraction of each batch that is also translated back."""
    reverse: PositiveFraction = 1
    """The fraction of the steps, or under `perceptual` of a batch, that also trains the direction opposite to `to`."""
    grayscale: Annotated[float, Field(ge=0, lt=1)] = 0
    """The fraction of each batch whose texture is compared without color or contrast. Only for `perceptual`."""

    @model_validator(mode="after")
    def _check_cycled_fraction(self) -> Self:
        if self.cycled > self.encoded:
            raise ValueError("cycled cannot exceed encoded")
        return self


class MisoModelSpec(BaseConfig):
    """Everything needed to rebuild a trained model. `to` is the index of the default target domain."""

    arch: Arch
    network: MisoNetworkConfig
    domains: DomainNames
    to: Literal[0, 1]

    @property
    def targets(self) -> tuple[int, ...]:
        """The indices of the domains that the model translates into, with the default first."""
        return (self.to, 1 - self.to) if self.network.bidirectional else (self.to,)


class MisoConfig(TrainConfig):
    arch_defaults: ClassVar[dict[str, RawConfig]] = {
        "paper": {
            "epochs": 100,
            "batch_size": 8,
            "optimiser": {"lr": 0.0002, "betas": (0.5, 0.999)},
            "data": {"max_zoom": 1},
            "network": {"style_dim": 7},
        },
        "fast": {
            "minutes": 10,
            "batch_size": 4,
            "optimiser": {"betas": (0.5, 0.99), "warmup_steps": 10, "decay_share": 0.5},
            "data": {"holdout": 0.03},
            "network": {"style_dim": 8},
            "backbone": "timm/resnet18.a1_in1k",
        },
    }

    to: str = "b"
    """The default target domain: its name, `a` or `b`."""
    objective: Literal["cycle", "distribution", "perceptual"] = "cycle"
    """The losses: the paper's with its `cycle`, the `distribution` of frozen features, or a VGG's `perceptual` ones."""
    style_loss: Literal["milo", "self-reconstruction", "none"] = "milo"
    """The loss that makes an output carry its style: `milo`, or the ablations `self-reconstruction` and `none`."""
    backbone: str = "none"
    """The frozen ResNet-18 that `fast` uses: a Hugging Face repository, a `.safetensors` file, or `none`."""
    perceptual_backbone: str = "timm/vgg16.tv_in1k"
    """The frozen VGG-16 of `perceptual`: a Hugging Face repository or a `.safetensors` file."""
    transformer_backbone: str = "timm/vit_small_patch16_224.dino"
    """The frozen ViT/16 of `painting` under `distribution`: a Hugging Face repository or a `.safetensors` file."""
    perceptual_width: Annotated[float, Field(ge=0.05, le=1)] = 1
    """The fraction of that VGG-16's channels that is kept. 0.5 costs a quarter as much."""
    cycle_block: Annotated[int, Field(ge=1, le=16)] = 1
    """The side of the pixel blocks whose means the cycle loss compares."""
    semantic_dim: Annotated[int, Field(ge=0, le=64)] = Field(default=0, alias="traits")
    """The number of style dimensions that encode backbone features, such as a breed. Only for `color`."""
    low_contrast_fraction: Annotated[float, Field(ge=0, le=0.9)] = Field(default=0, alias="drop_flattest")
    """The fraction of the images, lowest in contrast, whose styles are never sampled. Not for `semantic`."""
    data: MisoDataConfig
    network: MisoNetworkConfig
    lambdas: MisoLossWeights = MisoLossWeights()
    matching: MatchingLossWeights = MatchingLossWeights()
    fractions: BatchFractions = Field(default=BatchFractions(), alias="shares")

    @property
    def has_backbone(self) -> bool:
        return self.backbone != "none"

    @property
    def effective_semantic_dim(self) -> int:
        return self.semantic_dim if self.has_backbone else 0

    @classmethod
    def get_implied_defaults(cls, raw_config: RawConfig) -> RawConfig:
        return get_recipe_defaults(raw_config) if raw_config.get("arch", "fast") == "fast" else {}

    def get_fixed_values(self) -> RawConfig:
        # The backbone's location may change, but without one the discriminator is a different network.
        return {"backbone": "a ResNet-18" if self.has_backbone else "none"}

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        network, is_perceptual = self.network, self.objective == "perceptual"
        for name in ("generator", *COLOR_GENERATOR_FIELDS):
            field = MisoNetworkConfig.model_fields[name]
            if getattr(network, name) != field.default:
                if self.arch != "fast":
                    raise ValueError(f'network.{field.alias or name} needs `arch="fast"`')
                if name != "generator" and network.generator != "color":
                    raise ValueError(f'network.{field.alias or name} needs network.generator = "color"')
        if is_perceptual and network.generator != "painting":
            raise ValueError('objective = "perceptual" needs network.generator = "painting"')
        if self.semantic_dim and network.generator != "color":
            raise ValueError('traits needs network.generator = "color"')
        if is_perceptual and network.size < MIN_PERCEPTUAL_SIZE:
            raise ValueError(f'objective = "perceptual" needs a network.size of at least {MIN_PERCEPTUAL_SIZE}')
        if self.objective == "cycle" and not network.bidirectional:
            raise ValueError('network.bidirectional = false does not work with objective = "cycle"')
        if network.generator == ("color" if self.objective == "distribution" else "semantic"):
            raise ValueError(f'objective = "{self.objective}" does not work with the generator "{network.generator}"')
        if self.objective == "distribution" and not self.has_backbone:
            raise ValueError('objective = "distribution" needs a backbone')
        if self.objective == "distribution" and self.style_loss != "milo":
            raise ValueError(f'style_loss = "{self.style_loss}" needs objective = "cycle"')
        if not (self.data.input_size or network.size) <= (self.data.reference_size or network.size) <= network.size:
            raise ValueError("data.input_size cannot exceed data.reference_size, nor that network.size")
        if self.semantic_dim and (self.arch != "fast" or self.semantic_dim >= self.network.style_dim):
            raise ValueError('traits needs `arch="fast"`, and must be less than network.style_dim')
        return self
