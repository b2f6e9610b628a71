"""How a guide conditions a `paper` generator: bFT as published, and each of its ablations."""

from typing import Literal, Self

from pydantic import model_validator

from guidegan_cli.config.base import BaseConfig, NetworkWidth, TrainConfig

CONCATENATIONS = ("input-concat", "feature-concat")


class ConditioningConfig(BaseConfig):
    conditioning: Literal["input-concat", "feature-concat", "uft", "bft"] = "bft"
    """How the guide reaches the input branch: `bft`, `uft`, `feature-concat` or `input-concat`. Only for `paper`."""
    transformation: Literal["ft", "cin", "adain"] = "ft"
    """The feature transformation: `ft`, `cin` or `adain`. Only for `paper`."""
    layers: Literal[1, 2, 3, 4, "all", "last"] = "all"
    """The levels that are transformed: `all`, `last`, or the first 1 to 4. Only for `paper`."""
    location: Literal["encoder-encoder", "decoder-decoder", "encoder-decoder"] = "encoder-encoder"
    """`encoder-encoder`, `decoder-decoder` or `encoder-decoder`: guide half, then input half. Only for `paper`."""

    def get_ablated_fields(self) -> list[str]:
        """Return the names of the fields that differ from the published method's."""
        return [name for name, field in ConditioningConfig.model_fields.items() if getattr(self, name) != field.default]

    @model_validator(mode="after")
    def _check_concatenation_fields(self) -> Self:
        if self.conditioning in CONCATENATIONS and (unused_fields := self.get_ablated_fields()[1:]):
            raise ValueError(f"{self.conditioning} has no transformation, so it takes no {unused_fields[0]}")
        return self


class GuidedNetworkConfig(ConditioningConfig):
    width: NetworkWidth = 1
    """The factor by which every layer's channel count is scaled."""


class GuidedConfig(TrainConfig):
    network: GuidedNetworkConfig = GuidedNetworkConfig()

    @model_validator(mode="after")
    def _check_ablation_arch(self) -> Self:
        if self.arch != "paper" and (ablated_fields := self.network.get_ablated_fields()):
            raise ValueError(
                f'network.{ablated_fields[0]} is an ablation of the paper\'s generator. Add `arch="paper"`'
            )
        return self
