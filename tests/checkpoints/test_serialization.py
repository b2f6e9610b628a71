from pathlib import Path

import pytest
import torch

from guidegan_cli.checkpoints.resolution import resolve_model_path
from guidegan_cli.checkpoints.serialization import FORMAT_VERSION
from tests.helpers.cli import get_error_line, run_cli_json
from tests.helpers.model_files import write_modified_model


def test_the_built_in_model_is_small_and_describes_itself():
    record = run_cli_json("info", "monet")
    assert record["bytes"] <= 12_000_000
    assert (record["task"], record["to"], record["training"]["preset"]) == ("miso", "monet", "monet")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(format=FORMAT_VERSION + 1), "newer guidegan"),
        (lambda header, _: header.update(task="os"), "task 'os'"),
        (lambda header, _: header["spec"]["network"].update(width=1e6), "damaged"),
        (lambda _, tensors: tensors.pop("a.style_bank"), "damaged"),
        (lambda _, tensors: tensors["a.style_bank"].fill_(float("nan")), "not finite"),
    ],
)
def test_an_invalid_header_or_tensor_is_rejected(change, message):
    assert message in get_error_line("info", write_modified_model(change))


def test_truncated_and_foreign_files_are_rejected(backbone_file, miso_runs):
    Path("cut.safetensors").write_bytes(resolve_model_path("monet").read_bytes()[:100_000])
    torch.save({}, "pickle.safetensors")
    for path in ("cut.safetensors", "pickle.safetensors", backbone_file, miso_runs["fast"] / "state.safetensors"):
        message = get_error_line("info", path)
        assert str(path) in message and "not a guidegan model" in message


def test_a_domains_name_cannot_redirect_the_output_path(photo):
    model = write_modified_model(lambda header, _: header["spec"].update(domains=["/../../x", "b"]))
    (output,) = run_cli_json("translate", photo, "--model", model)["results"][0]["outputs"]
    assert Path(output).parent == Path("translated")
