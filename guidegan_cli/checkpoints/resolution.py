"""Finding the file that a model's name stands for."""

from pathlib import Path

from guidegan_cli.errors import GuideganError
from guidegan_cli.files.paths import MODEL_FILE_NAME, StrPath
from guidegan_cli.hub import HubWeights

BUILT_IN_DIRECTORY = Path(__file__).parents[1] / "models"
HUB_PREFIX = "hf://"


def resolve_model_path(model: StrPath) -> Path:
    """Return the file of a built-in name, `hf://OWNER/NAME[@REVISION]`, a `.safetensors` file or a run directory."""
    built_in_paths = {path.stem: path for path in sorted(BUILT_IN_DIRECTORY.glob("*.safetensors"))}
    if isinstance(model, str) and model in built_in_paths:
        return built_in_paths[model]
    if isinstance(model, str) and model.startswith(HUB_PREFIX):
        repository, _, revision = model.removeprefix(HUB_PREFIX).partition("@")
        remedy = f"Check the name, and that the repository has a {MODEL_FILE_NAME}. For a private one: hf auth login"
        return HubWeights(repository, revision or None).download(remedy)
    path = Path(model, MODEL_FILE_NAME) if Path(model).is_dir() else Path(model)
    if not path.is_file():
        raise GuideganError(
            f"{path}: no such model. Give a .safetensors file, a run directory, {HUB_PREFIX}OWNER/NAME "
            f"or a built-in name ({', '.join(built_in_paths)})."
        )
    return path


def get_model_name(model: StrPath, path: Path) -> str:
    """Return a short name for the model at `path`, to name files that are derived from it."""
    if isinstance(model, str) and model.startswith(HUB_PREFIX):
        return model.partition("@")[0].rpartition("/")[2]
    return path.resolve().parent.name if path.name == MODEL_FILE_NAME else path.stem
