"""Models and backbones from the Hugging Face Hub, with its client replaced by a stub."""

import re
from pathlib import Path
from unittest.mock import Mock

import pytest
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled

import guidegan_cli
from guidegan_cli.checkpoints.resolution import resolve_model_path
from guidegan_cli.hub import BACKBONE_REVISIONS, download_backbone
from tests.helpers.cli import run_cli_json
from tests.helpers.data import write_ellipses


@pytest.fixture
def stub_download(monkeypatch):
    """Return a function that sets each download's path or exception, and returns the list of requests."""

    def set_outcome(outcome):
        requests = []

        def download_file(**request):
            requests.append(request)
            if isinstance(outcome, Exception):
                raise outcome
            return str(outcome)

        monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
        monkeypatch.setattr("huggingface_hub.hf_hub_download", download_file)
        return requests

    return set_outcome


@pytest.mark.parametrize(("suffix", "revision"), [("", None), ("@v2", "v2"), ("@refs/pr/1", "refs/pr/1")])
def test_hub_name_selects_the_repository_and_revision(stub_download, suffix, revision):
    requests = stub_download(resolve_model_path("depth"))
    assert guidegan_cli.load(f"hf://owner/name{suffix}", "cpu").model.task == "depth"
    assert requests == [{"repo_id": "owner/name", "filename": "model.safetensors", "revision": revision}]


def test_command_translates_with_a_hub_model(stub_download, photo):
    stub_download(resolve_model_path("monet"))
    run_cli_json("translate", photo, "--model", "hf://owner/name", "-o", "result.png")
    assert Path("result.png").is_file()


@pytest.mark.parametrize("repository", BACKBONE_REVISIONS)
def test_backbone_is_pinned_to_a_commit(stub_download, repository):
    requests = stub_download("weights.safetensors")
    download_backbone(repository, remedy="")
    assert re.fullmatch("[0-9a-f]{40}", requests[0]["revision"])


def make_forbidden_error():
    return HfHubHTTPError("forbidden", response=Mock(status_code=403, reason_phrase="Forbidden", headers={}))


@pytest.mark.parametrize(
    ("make_cause", "expected"), [(make_forbidden_error, "403 Forbidden"), (OfflineModeIsEnabled, "HF_HUB_OFFLINE")]
)
def test_download_error_names_its_cause(stub_download, make_cause, expected):
    error = LocalEntryNotFoundError("Please check your connection.")
    error.__cause__ = make_cause()
    stub_download(error)
    with pytest.raises(guidegan_cli.GuideganError, match=expected):
        guidegan_cli.load("hf://owner/name")


def test_truncated_backbone_drops_only_its_metrics(stub_download):
    Path("truncated.safetensors").write_bytes(resolve_model_path("depth").read_bytes()[:100])
    stub_download("truncated.safetensors")
    for name in ("testA", "testB"):
        write_ellipses(Path("data", name))
    result = guidegan_cli.evaluate("miso", data="data", metrics="fid,l1_input", device="cpu")
    assert list(result.metrics) == ["l1_input"]
    assert "truncated.safetensors" in result.details["missing"]["fid"]
