"""The table of tasks. Entries name their classes by entry point, so that reading the table imports no torch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from guidegan_cli.errors import UsageError, check_choice

if TYPE_CHECKING:
    from guidegan_cli.config.base import TrainConfig
    from guidegan_cli.data.dataset import TrainingDataset
    from guidegan_cli.evaluation.evaluator import Evaluator
    from guidegan_cli.evaluation.options import EvaluationOptions
    from guidegan_cli.exporting.spec import ExportSpec
    from guidegan_cli.inference.options import TranslateOptions
    from guidegan_cli.inference.predictor import Predictor
    from guidegan_cli.inference.translator import Translator
    from guidegan_cli.nn.model import Model
    from guidegan_cli.training.module import TrainingModule


@dataclass(frozen=True)
class EntryPoint[T]:
    """A `package.module:attribute` reference that is imported on first use."""

    reference: str

    def load(self) -> T:
        return resolve_name(self.reference)


@dataclass(frozen=True)
class EvaluationSpec:
    """The class of the keywords that `evaluate` accepts for a task, and the class that scores its models."""

    options: EntryPoint[type[EvaluationOptions]]
    evaluator: EntryPoint[type[Evaluator[Any, Any, Any]]]


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    """Everything that the generic commands need to know about one task.

    Attributes:
        name: The `TASK` argument of `train` and `eval`, and the `task` key of model files and presets.
        summary: What the task does, in one phrase for `--help`.
        layouts: The accepted dataset layouts, one phrase each, for `--help` and error messages.
        default_model: The built-in model that is used when none is named.
        config: The training configuration's class.
        dataset: The class that finds and reads the training data.
        training_module: The class that holds the losses and the training-only networks.
        model: The class of the networks that a model file stores.
        options: The class of the keywords that `translate` accepts.
        predictor: The class that applies a model to inputs.
        translator: The class that `guidegan_cli.load` returns. A subclass adds typed signatures.
        evaluation: The classes behind `eval`, if the task supports it.
        export_specs: The function that lists a model's graphs for `export`, if the task supports it.
    """

    name: str
    summary: str
    layouts: tuple[str, ...]
    default_model: str | None = None
    config: EntryPoint[type[TrainConfig]]
    dataset: EntryPoint[type[TrainingDataset[Any]]]
    training_module: EntryPoint[type[TrainingModule[Any, Any, Any]]]
    model: EntryPoint[type[Model[Any]]]
    options: EntryPoint[type[TranslateOptions]] = EntryPoint("guidegan_cli.inference.options:TranslateOptions")
    predictor: EntryPoint[type[Predictor[Any, Any, Any]]]
    translator: EntryPoint[type[Translator[Any, Any]]] = EntryPoint("guidegan_cli.inference.translator:Translator")
    evaluation: EvaluationSpec | None = None
    export_specs: EntryPoint[Callable[[Any], list[ExportSpec]]] | None = None

    def get_evaluation(self) -> EvaluationSpec:
        if self.evaluation is None:
            raise UsageError(f"The task '{self.name}' has no evaluation.")
        return self.evaluation

    def describe_layouts(self) -> str:
        """Return the sentence that ends an error about missing or unrecognized data."""
        return f"Expected {'; or '.join(self.layouts)}."


_TASKS: dict[str, TaskSpec] = {}


def register_task(spec: TaskSpec) -> None:
    """Make a task available to every command and API function, under `spec.name`."""
    _TASKS[spec.name] = spec


def list_tasks() -> list[TaskSpec]:
    return list(_TASKS.values())


def get_task(name: str) -> TaskSpec:
    """Return the task registered under `name`, or raise `UsageError` with the closest match."""
    check_choice("task", name, _TASKS)
    return _TASKS[name]


register_task(
    TaskSpec(
        name="miso",
        summary="unpaired translation between two image domains, in many styles",
        layouts=(
            "trainA/ and trainB/, or train_A/ and train_B/",
            "two directories named after the domains, with or without train/ and test/",
            "more such directories, of which data.domains names two",
            "train/ with side-by-side pairs",
            "CelebA's list_attr_celeba.txt with its images",
        ),
        default_model="monet",
        config=EntryPoint("guidegan_cli.tasks.miso.config:MisoConfig"),
        dataset=EntryPoint("guidegan_cli.tasks.miso.dataset:MisoDataset"),
        training_module=EntryPoint("guidegan_cli.tasks.miso.training:MisoTrainingModule"),
        model=EntryPoint("guidegan_cli.tasks.miso.model:MisoModel"),
        options=EntryPoint("guidegan_cli.tasks.miso.options:MisoOptions"),
        predictor=EntryPoint("guidegan_cli.tasks.miso.predictor:MisoPredictor"),
        translator=EntryPoint("guidegan_cli.tasks.miso.translator:MisoTranslator"),
        evaluation=EvaluationSpec(
            EntryPoint("guidegan_cli.tasks.miso.options:MisoEvaluationOptions"),
            EntryPoint("guidegan_cli.tasks.miso.evaluation:MisoEvaluator"),
        ),
        export_specs=EntryPoint("guidegan_cli.tasks.miso.export:get_export_specs"),
    )
)
register_task(
    TaskSpec(
        name="pix2pix",
        summary="supervised translation, from aligned pairs of images",
        layouts=(
            "two directories with matching file names, such as before/ and after/, A/ and B/, or train_A/ and train_B/",
            "side-by-side pairs, directly or under train/ and test/",
        ),
        config=EntryPoint("guidegan_cli.tasks.pix2pix.config:Pix2PixConfig"),
        dataset=EntryPoint("guidegan_cli.tasks.pix2pix.dataset:Pix2PixDataset"),
        training_module=EntryPoint("guidegan_cli.tasks.pix2pix.training:Pix2PixTrainingModule"),
        model=EntryPoint("guidegan_cli.tasks.pix2pix.model:Pix2PixModel"),
        options=EntryPoint("guidegan_cli.tasks.pix2pix.options:Pix2PixOptions"),
        predictor=EntryPoint("guidegan_cli.tasks.pix2pix.predictor:Pix2PixPredictor"),
        evaluation=EvaluationSpec(
            EntryPoint("guidegan_cli.tasks.pix2pix.options:Pix2PixEvaluationOptions"),
            EntryPoint("guidegan_cli.tasks.pix2pix.evaluation:Pix2PixEvaluator"),
        ),
        export_specs=EntryPoint("guidegan_cli.tasks.pix2pix.export:get_export_specs"),
    )
)
register_task(
    TaskSpec(
        name="depth",
        summary="depth upsampling, completion and denoising, guided by a photo",
        layouts=(
            "rgb/ and depth/ with matching names, and optionally lowres_depth/, directly or under train/ and test/",
            "ARKitScenes' Training/ and Validation/",
            "nyu_depth_v2_labeled.mat",
        ),
        default_model="depth",
        config=EntryPoint("guidegan_cli.tasks.depth.config:DepthConfig"),
        dataset=EntryPoint("guidegan_cli.tasks.depth.dataset:DepthDataset"),
        training_module=EntryPoint("guidegan_cli.tasks.depth.training:DepthTrainingModule"),
        model=EntryPoint("guidegan_cli.tasks.depth.model:DepthModel"),
        options=EntryPoint("guidegan_cli.tasks.depth.options:DepthOptions"),
        predictor=EntryPoint("guidegan_cli.tasks.depth.predictor:DepthPredictor"),
        translator=EntryPoint("guidegan_cli.tasks.depth.translator:DepthTranslator"),
        evaluation=EvaluationSpec(
            EntryPoint("guidegan_cli.tasks.depth.options:DepthEvaluationOptions"),
            EntryPoint("guidegan_cli.tasks.depth.evaluation:DepthEvaluator"),
        ),
        export_specs=EntryPoint("guidegan_cli.tasks.depth.export:get_export_specs"),
    )
)
register_task(
    TaskSpec(
        name="pose",
        summary="pose transfer, guided by keypoints",
        layouts=("PATN's train/ and test/, beside annotation-SPLIT.csv and pairs-SPLIT.csv",),
        config=EntryPoint("guidegan_cli.tasks.pose.config:PoseConfig"),
        dataset=EntryPoint("guidegan_cli.tasks.pose.dataset:PoseDataset"),
        training_module=EntryPoint("guidegan_cli.tasks.pose.training:PoseTrainingModule"),
        model=EntryPoint("guidegan_cli.tasks.pose.model:PoseModel"),
        options=EntryPoint("guidegan_cli.tasks.pose.options:PoseOptions"),
        predictor=EntryPoint("guidegan_cli.tasks.pose.predictor:PosePredictor"),
        translator=EntryPoint("guidegan_cli.tasks.pose.translator:PoseTranslator"),
        evaluation=EvaluationSpec(
            EntryPoint("guidegan_cli.tasks.pose.options:PoseEvaluationOptions"),
            EntryPoint("guidegan_cli.tasks.pose.evaluation:PoseEvaluator"),
        ),
        export_specs=EntryPoint("guidegan_cli.tasks.pose.export:get_export_specs"),
    )
)
register_task(
    TaskSpec(
        name="texture",
        summary="texture transfer onto a sketch, guided by a fabric patch",
        layouts=(
            "photos, directly or under train/ and val/",
            "sketches and photos side by side",
            "TextureGAN's train_img/ and train_skg/",
        ),
        config=EntryPoint("guidegan_cli.tasks.texture.config:TextureConfig"),
        dataset=EntryPoint("guidegan_cli.tasks.texture.dataset:TextureDataset"),
        training_module=EntryPoint("guidegan_cli.tasks.texture.training:TextureTrainingModule"),
        model=EntryPoint("guidegan_cli.tasks.texture.model:TextureModel"),
        options=EntryPoint("guidegan_cli.tasks.texture.options:TextureOptions"),
        predictor=EntryPoint("guidegan_cli.tasks.texture.predictor:TexturePredictor"),
        translator=EntryPoint("guidegan_cli.tasks.texture.translator:TextureTranslator"),
        evaluation=EvaluationSpec(
            EntryPoint("guidegan_cli.tasks.texture.options:TextureEvaluationOptions"),
            EntryPoint("guidegan_cli.tasks.texture.evaluation:TextureEvaluator"),
        ),
        export_specs=EntryPoint("guidegan_cli.tasks.texture.export:get_export_specs"),
    )
)
