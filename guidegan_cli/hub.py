"""Weights from the Hugging Face Hub."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError

from guidegan_cli.errors import GuideganError, summarize_error
from guidegan_cli.files.paths import MODEL_FILE_NAME

logger = logging.getLogger(__name__)

CACHE_REMEDY = "Run this once with network access, or copy a Hugging Face cache that has it."
# Pinned, so that an upload by the publisher cannot change training or scores.
BACKBONE_REVISIONS = {
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/inception_v3.tv_in1k": "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    "timm/vit_small_patch16_224.dino": "10e440b8a34dfd657a90f2fcaa988c6b6a2f0da4",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}


@dataclass(frozen=True)
class HubWeights:
    """The `model.safetensors` file of a repository, at a branch, tag or commit."""

    repository: str
    revision: str | None = None

    def download(self, remedy: str, prefer_cache: bool = False) -> Path:
        """Return the file's path in the local cache. With `prefer_cache`, a cached file is not checked for updates."""
        import huggingface_hub  # Deferred: it takes 0.2 s to import.

        location = {"repo_id": self.repository, "filename": MODEL_FILE_NAME, "revision": self.revision}
        try:
            cached_path = huggingface_hub.try_to_load_from_cache(**location)  # type: ignore[arg-type]
            if not isinstance(cached_path, str):
                logger.info("Downloading %s from the Hugging Face Hub.", self.repository)
            elif prefer_cache:
                return Path(cached_path)
            return Path(huggingface_hub.hf_hub_download(**location))  # type: ignore[call-overload]
        except Exception as error:  # The hub passes on its HTTP client's errors, which share no base with its own.
            raise GuideganError(
                f"{self.repository}: cannot be downloaded: {_describe_failure(error)}. {remedy}"
            ) from error


def download_backbone(repository: str, remedy: str) -> Path:
    """Return the cached weights of a pretrained network, downloading them on first use."""
    return HubWeights(repository, BACKBONE_REVISIONS.get(repository)).download(remedy, prefer_cache=True)


@contextmanager
def report_invalid_weights(path: Path, network_name: str) -> Iterator[None]:
    """Turn a failure to load `path` into a network into an error that names the file."""
    try:
        yield
    except (OSError, SafetensorError, RuntimeError, KeyError) as error:
        raise GuideganError(
            f"{path}: cannot be loaded as {network_name} weights: {summarize_error(error)}. "
            "If it is in the Hugging Face cache, delete it and the file that it links to, to download it again."
        ) from error


def _describe_failure(error: Exception) -> str:
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled

    # The hub reports nearly every failure as a bad connection, and chains the real one.
    cause = (error.__cause__ or error) if isinstance(error, LocalEntryNotFoundError) else error
    if isinstance(cause, OfflineModeIsEnabled):
        return "it is not cached, and HF_HUB_OFFLINE is set"
    if isinstance(cause, HfHubHTTPError):
        return f"the server answered {cause.response.status_code} {cause.response.reason_phrase}"
    return summarize_error(cause).rstrip(".")
