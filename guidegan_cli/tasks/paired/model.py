"""The base class of the models that map an input image and a guide to an image."""

from torch import nn

from guidegan_cli.nn.model import Model
from guidegan_cli.tasks.paired.config import PairedModelSpec


class PairedModel[Spec: PairedModelSpec](Model[Spec]):
    network: nn.Module  # takes the input and the guide
    channels: tuple[int, int]  # of the input and of the guide
