"""Writes modified model files."""

import json

from safetensors import safe_open
from safetensors.torch import load_file, save_file

from guidegan_cli.checkpoints.header import FORMAT_VERSION
from guidegan_cli.checkpoints.migrations import migrate_key
from guidegan_cli.checkpoints.resolution import resolve_model_path


def write_modified_model(change):
    """Save the built-in model with its header or tensors changed."""
    with safe_open(resolve_model_path("monet"), "pt") as file:
        header = json.loads(file.metadata()["guidegan"])
    tensors = load_file(resolve_model_path("monet"))
    tensors = {migrate_key(key, header["format"]): tensor for key, tensor in tensors.items()}
    header["format"] = FORMAT_VERSION
    change(header, tensors)
    save_file(tensors, "edited.safetensors", {"guidegan": json.dumps(header)})
    return "edited.safetensors"
