"""KID, the Inception Score and domain accuracy, from precomputed (N, D) features."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torchmetrics.image.inception import InceptionScore
from torchmetrics.image.kid import KernelInceptionDistance

KID_SUBSET_SIZE, KID_SUBSET_COUNT = 1000, 20
RIDGE_STRENGTH = 0.1  # relative to a feature vector's mean squared norm


def compute_kid(fake: Tensor, real: Tensor, seed: int) -> float:
    with _seed_torchmetrics(seed):
        metric = KernelInceptionDistance(nn.Identity(), KID_SUBSET_COUNT, min(len(fake), len(real), KID_SUBSET_SIZE))
        metric.update(fake.double(), real=False)
        metric.update(real.double(), real=True)
        return metric.compute()[0].item()


def compute_inception_score(logits: Tensor, seed: int) -> float:
    with _seed_torchmetrics(seed):
        metric = InceptionScore(nn.Identity(), splits=1)
        metric.update(logits.double())
        return metric.compute()[0].item()


class DomainClassifier:
    """Class-balanced ridge regression, which has a unique solution and is therefore exactly reproducible."""

    def __init__(self, source: Tensor, target: Tensor) -> None:
        self.center = (source.double().mean(0) + target.double().mean(0)) / 2
        features = torch.cat([source, target]) - self.center
        labels = torch.tensor([-1 / len(source)] * len(source) + [1 / len(target)] * len(target), dtype=torch.float64)
        gram = features.T @ features
        gram.diagonal().add_(RIDGE_STRENGTH * gram.trace() / len(features) + 1e-12)
        self.weights = torch.linalg.solve(gram, features.T @ labels)

    def compute_target_fraction(self, features: Tensor) -> float:
        """Return the fraction of the rows that are classified as the target domain."""
        return ((features - self.center) @ self.weights > 0).double().mean().item()


@contextmanager
def _seed_torchmetrics(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Metric .* will save all extracted features")
        warnings.filterwarnings("ignore", r"std\(\): degrees of freedom")  # over one split, which is not reported
        torch.default_generator.manual_seed(seed)
        yield
