"""A run's state, and the step that advances it."""

import copy
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from guidegan_cli.checkpoints.header import TrainingMetadata, report_damage
from guidegan_cli.checkpoints.resolution import resolve_model_path
from guidegan_cli.checkpoints.serialization import load_model, read_tensors, serialize_tensors, write_tensors
from guidegan_cli.config.base import TrainConfig
from guidegan_cli.data.dataset import TrainingDataset
from guidegan_cli.devices import copy_to_device, supports_bfloat16
from guidegan_cli.errors import GuideganError, summarize_error
from guidegan_cli.nn.distributed_rng import shard_noise
from guidegan_cli.nn.model import Model
from guidegan_cli.registry import get_task
from guidegan_cli.training.compilation import compile_networks, should_compile
from guidegan_cli.training.cuda_graph import GraphedStep
from guidegan_cli.training.distributed.context import DistributedContext
from guidegan_cli.training.module import Losses
from guidegan_cli.training.optimizer import PhaseOptimizer
from guidegan_cli.training.schedule import RunLength, get_lr_factor

logger = logging.getLogger(__name__)


class BestCheckpoint(NamedTuple):
    weights: dict[str, Tensor]  # of a finalized model, on the CPU
    metadata: TrainingMetadata


class Trainer:
    """The networks, optimizers and EMA weights of one process.

    It seeds torch's global generator, so library callers create it inside `torch.random.fork_rng`.

    Attributes:
        step: The number of completed steps.
        seconds: The training time at the last checkpoint, over all invocations.
        best: The checkpoint with the best validation score. Only rank 0 has one.
        graphed_steps: The CUDA graph of each step variant, while `accelerate` uses them.
    """

    def __init__(self, dataset: TrainingDataset[Any], device: torch.device, context: DistributedContext) -> None:
        config: TrainConfig = dataset.config
        self.config, self.dataset, self.device, self.context = config, dataset, device, context
        self.uses_bfloat16 = supports_bfloat16(device) if config.precision == "auto" else config.precision == "bfloat16"
        self.rows = context.get_rows(config.batch_size)
        self.length = RunLength.from_config(config, len(dataset))
        self.step, self.seconds = 0, 0.0
        self.best: BestCheckpoint | None = None
        self._seed_generators(config.seed)
        self.module = get_task(config.task).training_module.load()(config, dataset, device)
        self.ema_model: Model[Any] = copy.deepcopy(self.module.model).eval().requires_grad_(False)
        self.optimizers = {
            phase: PhaseOptimizer(network, config.optimizer) for phase, network in self.module.networks.items()
        }
        self.graphed_steps: defaultdict[str, GraphedStep] | None = None

    def initialize_weights(self) -> None:
        """Set the weights with which a new run starts."""
        self.module.initialize_from_data()
        if self.config.init:
            load_initial_weights(self.config.init, self.module.model)
        self.module.initialize_losses()
        self.ema_model.load_state_dict(self.module.model.state_dict())

    @contextmanager
    def accelerate(self) -> Iterator[None]:
        """Enable cuDNN autotuning and, where they apply, a CUDA graph and `torch.compile` for the block's steps."""
        with ExitStack() as stack:
            cudnn = torch.backends.cudnn
            stack.callback(setattr, cudnn, "benchmark", cudnn.benchmark)
            cudnn.benchmark |= self.device.type == "cuda"
            is_single_gpu = self.device.type == "cuda" and self.context.world_size == 1
            uses_graph = self.config.cuda_graph and is_single_gpu and self.module.is_capturable
            if uses_graph:
                stack.callback(setattr, self, "graphed_steps", None)
                self.graphed_steps = defaultdict(partial(GraphedStep, self.run_phases, self.device))
            if should_compile(self.config, self.device, self.length, uses_graph):
                stack.enter_context(compile_networks(self.module.networks.values()))
                logger.info("Compiling, which takes some minutes the first time.")
                try:
                    self._warm_up()
                except Exception as error:  # If the cause is not the compiler, the first real step raises it again.
                    logger.warning("Compiling failed, so training continues without it: %s", summarize_error(error))
                    stack.enter_context(torch.compiler.set_stance("force_eager"))
            yield

    def train_step(self, batch: list[Tensor], progress: float) -> dict[str, Tensor]:
        """Run the phases once at `progress` through the run, and return the unweighted losses, with no GPU sync."""
        self.module.progress = progress
        for optimizer in self.optimizers.values():
            optimizer.set_lr_factor(get_lr_factor(self.config.optimizer, self.step, progress))
        batch, graphed_steps = self.prepare_batch(batch), self.graphed_steps
        values = (self.run_phases if graphed_steps is None else graphed_steps[self.module.get_step_variant()])(batch)
        self.step += 1
        self._update_ema()
        return values

    def prepare_batch(self, batch: list[Tensor]) -> list[Tensor]:
        """Seed this step's noise, and return the batch as the phases take it."""
        # The noise depends only on the seed and the step, so there is no random state to save.
        self._seed_generators(int(np.random.SeedSequence([self.config.seed, self.step]).generate_state(1)[0]))
        self.module.step = self.step
        return self.module.preprocess_batch([copy_to_device(tensor, self.device) for tensor in batch])

    def run_phases(self, batch: list[Tensor]) -> dict[str, Tensor]:
        """Update every phase's parameters. This is the part of a step that a CUDA graph replays."""
        values: dict[str, Tensor] = {}
        for phase, total, losses in self._iter_phases(batch):
            self.optimizers[phase].step(total, self.context)
            values |= {name: value.detach() for name, (_, value) in losses.items()}
        self.context.all_reduce_mean(self.module.get_running_statistics())
        return values

    def state_dict(self) -> dict[str, Tensor]:
        components = self._get_components().items()
        return {
            f"{name}/{key}": value for name, component in components for key, value in component.state_dict().items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        for name, component in self._get_components().items():
            component.load_state_dict(_select_prefix(tensors, name))

    def is_finite(self) -> bool:
        return all(tensor.isfinite().all() for tensor in self.state_dict().values())

    def save_state(self, path: Path) -> None:
        tensors, header = self.state_dict(), dict[str, Any](steps=self.step, seconds=self.seconds)
        if self.best:
            tensors |= {f"best/{key}": value for key, value in self.best.weights.items()}
            header["best"] = self.best.metadata.model_dump()
        write_tensors(path, tensors, header)

    def load_state(self, path: Path) -> None:
        tensors, header = read_tensors(path, "training state")
        with report_damage(path, "training state"):
            self.load_state_dict(tensors)
            self.step, self.seconds = int(header["steps"]), float(header["seconds"])
            if "best" in header:
                # Copies, because the tensors are mapped from a file that the next checkpoint replaces.
                weights = {key: value.clone() for key, value in _select_prefix(tensors, "best").items()}
                self.best = BestCheckpoint(weights, TrainingMetadata.model_validate(header["best"]))

    def broadcast_state(self) -> None:
        """Give every process the state of rank 0."""
        if self.context.rank:
            tensors = safetensors.torch.load(self.context.broadcast_bytes())
            self.step = int(tensors["step"])
            self.load_state_dict(tensors)
        elif self.context.world_size > 1:
            self.context.broadcast_bytes(serialize_tensors(self.state_dict() | {"step": torch.tensor(self.step)}))

    def _warm_up(self) -> None:
        """Trigger compilation with a step that changes nothing, so that it neither fails nor slows a real one."""
        # A forward pass advances spectral normalization's power iteration, whose vectors are buffers.
        buffers = [buffer for network in self.module.networks.values() for buffer in network.buffers()]
        saved_buffers = [buffer.clone() for buffer in buffers]
        try:
            for phase, total, _ in self._iter_phases(self.prepare_batch(self.dataset.get_batch(self.step, self.rows))):
                torch.autograd.grad(total, self.optimizers[phase].parameters, allow_unused=True)
        finally:
            for buffer, saved_buffer in zip(buffers, saved_buffers, strict=True):
                buffer.copy_(saved_buffer)

    def _iter_phases(self, batch: list[Tensor]) -> Iterator[tuple[str, Tensor, Losses]]:
        phases = self.module.iter_phase_losses(batch)
        while True:
            # Autocast covers forward passes only, and must drop its cached weights after each update.
            autocast = torch.autocast(self.device.type, torch.bfloat16, enabled=self.uses_bfloat16)
            with autocast, shard_noise(self.context.rank, self.context.world_size):
                phase, losses = next(phases, ("", {}))
            if not phase:
                return
            yield phase, torch.stack([weight * value for weight, value in losses.values()]).sum(), losses

    def _seed_generators(self, seed: int) -> None:
        """Seed the CPU and the training device only: `torch.manual_seed` would also reseed the caller's other GPUs."""
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):
                torch.cuda.manual_seed(seed)
        elif self.device.type == "mps":
            torch.mps.manual_seed(seed)

    @torch.no_grad()
    def _update_ema(self) -> None:
        # The window grows with the run, so that one setting suits both a minute and a day.
        weight = 1 / max(1, self.step * self.config.optimizer.ema_fraction)
        torch._foreach_lerp_([*self.ema_model.parameters()], [*self.module.model.parameters()], weight)
        for ema_buffer, buffer in zip(self.ema_model.buffers(), self.module.model.buffers(), strict=True):
            ema_buffer.copy_(buffer)

    def _get_components(self) -> dict[str, Any]:
        optimizers = {f"{phase}_optimizer": optimizer for phase, optimizer in self.optimizers.items()}
        return {"ema": self.ema_model, **self.module.networks, **optimizers}


def load_initial_weights(source: str, model: Model[Any]) -> None:
    path = resolve_model_path(source)
    source_model = load_model(path)
    try:
        model.copy_weights(source_model)
    except RuntimeError as error:
        raise GuideganError(
            f"{path}: its networks differ from this run's. Match the settings that `guidegan info` shows for it."
        ) from error


def _select_prefix(tensors: dict[str, Tensor], name: str) -> dict[str, Tensor]:
    return {key.removeprefix(f"{name}/"): value for key, value in tensors.items() if key.startswith(f"{name}/")}
