"""Validating a run in progress, and writing its samples, best model, model card and report."""

import copy
import logging
from math import inf, isfinite
from typing import Any

from guidegan_cli.checkpoints.header import TrainingMetadata
from guidegan_cli.checkpoints.serialization import save_model
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.image_writing import write_image
from guidegan_cli.nn.model import Model
from guidegan_cli.training.model_card import write_model_card
from guidegan_cli.training.module import ValidationResult
from guidegan_cli.training.report import write_report
from guidegan_cli.training.run_directory import RunDirectory
from guidegan_cli.training.tensorboard import ScalarWriter
from guidegan_cli.training.trainer import BestCheckpoint, Trainer

logger = logging.getLogger(__name__)
FIRST_WARNING_STEP = 50  # Before this step, every model is poor.


class ValidationRunner:
    def __init__(self, trainer: Trainer, run: RunDirectory, write_scalars: ScalarWriter) -> None:
        self.trainer, self.run, self.write_scalars = trainer, run, write_scalars
        self.latest_scores: dict[str, float] = {}
        self._warning: str | None = None
        # A resumed run scores its best checkpoint again, since files may have been added to the dataset.
        self._best_score = _get_score(trainer.module.validate(self._copy_model(trainer.best))) if trainer.best else inf

    def validate(self, is_candidate: bool) -> None:
        """Validate the EMA model, and save it or the best checkpoint. Only a candidate can become the best."""
        trainer, module, run = self.trainer, self.trainer.module, self.run
        model = self._copy_model()
        module.finalize_model(model)
        samples, result = module.render_samples(model), module.validate(model)
        weights = {key: value.cpu() for key, value in model.state_dict().items()}
        if not all(map(isfinite, result.scores.values())) or not all(x.isfinite().all() for x in weights.values()):
            raise run.make_divergence_error(trainer.step)
        write_image(samples, OutputFile(run.get_sample_path(trainer.step), overwrite=True))
        self._log_result(result)

        minutes, score = round(trainer.seconds / 60, 1), _get_score(result)
        metadata = TrainingMetadata(preset=trainer.config.preset, steps=trainer.step, minutes=minutes)
        if trainer.best and self._best_score * (1 + module.metric_tolerance) < score:
            model, metadata = self._copy_model(trainer.best), trainer.best.metadata
        elif is_candidate and result.scores and score <= self._best_score:
            trainer.best, self._best_score = BestCheckpoint(weights, metadata), score
        save_model(model, metadata, run.model_path)
        write_model_card(run, module, model, metadata)
        write_report(run, module, metadata.steps, self._warning)

    def _log_result(self, result: ValidationResult) -> None:
        step, self.latest_scores = self.trainer.step, result.scores
        record = {"step": step, "seconds": round(self.trainer.seconds, 1), **result.scores}
        self.run.validation_log.append(record)
        self.write_scalars("validation", record)
        if step >= FIRST_WARNING_STEP and result.warning != self._warning:
            self._warning = result.warning
            if result.warning:
                logger.warning("Step %d: %s", step, result.warning)

    def _copy_model(self, checkpoint: BestCheckpoint | None = None) -> Model[Any]:
        model = copy.deepcopy(self.trainer.ema_model)
        if checkpoint:
            model.load_state_dict(checkpoint.weights)
        return model


def _get_score(result: ValidationResult) -> float:
    return next(iter(result.scores.values()), inf)
