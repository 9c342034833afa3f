"""The training loop."""

import copy
import math
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from snaphdr.errors import InputError
from snaphdr.evaluation import load_scene, scene_paths
from snaphdr.files import PathLike, check_output, clear_partial_files
from snaphdr.methods.layout import standard_sensor
from snaphdr.methods.model_file import Model, load_model, locate
from snaphdr.parallel import Progress, limit_threads
from snaphdr.training.checkpoint import SUFFIX, Checkpoint
from snaphdr.training.devices import Team, join_team
from snaphdr.training.export import export, to_arrays, to_tensors
from snaphdr.training.networks import build
from snaphdr.training.networks.base import Network, Stage
from snaphdr.training.optimizers import Optimizer
from snaphdr.training.patches import Patches
from snaphdr.training.recipe import Recipe
from snaphdr.training.sensors import Camera
from snaphdr.training.validation import Validation, hold_out

_CHECKPOINT_SECONDS = 15
_VALIDATIONS = 10
_LEAST_STEPS_BETWEEN_VALIDATIONS = 500


def train(
    scenes: PathLike,
    output: PathLike,
    recipe: Recipe,
    *,
    start: PathLike | None = None,
    first_stage: int = 0,
    overwrite: bool = False,
    device: str | None = None,
    threads: int | None = None,
    compiled: bool = False,
    progress: Progress | None = None,
    log: Callable[[str], None] = lambda message: None,
) -> Model | None:
    """Train a model and write it to `output`. After a kill, the same call goes on from `output` + ".checkpoint".

    Args:
        scenes: A folder of HDR scenes, or a data set; its training split is used.
        output: The model file.
        recipe: The settings.
        start: A model, by name or file, whose weights to start from.
        first_stage: If above 0, the stages before it keep the weights of `start`, and the rest begin afresh.
        overwrite: Whether `output` may be replaced.
        device: "cpu" or "cuda"; a GPU by default, where there is one.
        threads: The most threads to use.
        compiled: Whether to use `torch.compile`, which pays on long runs and needs a C++ compiler.
        progress: Called with the steps done and their total.
        log: Called with a line at each validation.

    Returns:
        The model, or None on the other processes of a torchrun job.
    """
    paths = scene_paths(scenes, "train")
    check_output(output, overwrite=overwrite, inputs=[*paths, *([locate(start)] if start else [])])
    with limit_threads(threads), join_team(device) as team:
        run = _Run(paths, Path(output), recipe, load_model(start) if start else None, first_stage, team)
        if team.rank > 0:
            progress, log = None, lambda message: None
        if run.state.weights:
            log(f"Resuming from {run.checkpoint_path}.")
        stages = run.network.stages()
        while run.state.stage < len(stages):
            run.train_stage(stages, compiled, progress, log)
        return run.finish() if team.rank == 0 else None


class _Run:
    def __init__(
        self, paths: Sequence[Path], output: Path, recipe: Recipe, start: Model | None, first_stage: int, team: Team
    ) -> None:
        given = recipe.only_sensor()
        sensor = given and standard_sensor(given)
        self.recipe, self.output, self.team = recipe, output, team
        self.training, self.held_out = hold_out(paths, recipe.validation)
        self.checkpoint_path = output.with_name(output.name + SUFFIX)
        origin = start and {"weights": start.digest, **start.record}
        identity = {**recipe.to_dict(), "scenes": [path.name for path in paths], "start": origin}
        self.state = Checkpoint.resume(self.checkpoint_path, identity)
        torch.manual_seed(recipe.seed)
        self.network: Network = build(recipe, sensor).to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.state.stage = max(self.state.stage, first_stage)
        fresh = [(stage.module, copy.deepcopy(stage.module.state_dict())) for stage in self.network.stages()]
        if weights := self.state.weights or (start and start.weights):
            try:
                self.network.start_from(to_tensors(weights))
            except RuntimeError:
                name = start.name if start else self.checkpoint_path
                raise InputError(
                    f"{name}: its weights do not fit this recipe's architecture, options and sensor."
                ) from None
        if first_stage and not self.state.weights:
            for module, first_weights in fresh[first_stage:]:
                module.load_state_dict(first_weights)
        export(self.network, recipe, {})  # Better to fail now than after hours.

        scaling = recipe.scene_scaling()
        scenes = (load_scene(path, scaling) for path in self.training)
        self.patches = Patches(scenes, recipe.augmentation, recipe.seed, team.device)
        self.camera = Camera(sensor, recipe.patch, recipe.augmentation == "full", recipe.seed, team.device)
        self.validation = Validation((load_scene(path, scaling) for path in self.held_out), sensor)

    def train_stage(
        self, stages: Sequence[Stage], compiled: bool, progress: Progress | None, log: Callable[[str], None]
    ) -> None:
        state, recipe, stage = self.state, self.recipe, stages[self.state.stage]
        optimizer = Optimizer(stage.module, recipe, self.network.outer_layers)
        optimizer.restore(to_tensors(state.optimizer))
        # The compiler warns of each cached function that it meets; those of array-api-compat are pure.
        warnings.filterwarnings("ignore", "Dynamo detected a call to a `functools.lru_cache`")
        loss_of = torch.compile(stage.loss, dynamic=False) if compiled else stage.loss
        interval = max(recipe.steps // _VALIDATIONS, _LEAST_STEPS_BETWEEN_VALIDATIONS)
        losses, saved = [], -math.inf
        while state.step < recipe.steps:
            began = time.process_time()
            losses.append(self._step(loss_of, optimizer))
            state.step += 1
            state.seconds += (time.process_time() - began) * self.team.size
            if progress:
                progress(state.stage * recipe.steps + state.step, len(stages) * recipe.steps)
            if self.team.rank > 0:
                continue
            if state.step % interval == 0 or state.step == recipe.steps:
                scores = self._validate() if stage is stages[-1] else {}
                listed = "".join(f", {name} {score:.2f} dB" for name, score in scores.items())
                log(f"{stage.name}, step {state.step} of {recipe.steps}: loss {np.mean(losses):.5f}{listed}")
                losses.clear()
            if time.monotonic() - saved > _CHECKPOINT_SECONDS:
                state.weights, state.optimizer = to_arrays(self.network.state_dict()), to_arrays(optimizer.state())
                state.save(self.checkpoint_path)
                saved = time.monotonic()
        state.stage, state.step, state.optimizer = state.stage + 1, 0, {}

    def _step(self, loss_of: Callable[..., torch.Tensor], optimizer: Optimizer) -> float:
        state, recipe = self.state, self.recipe
        # Seeding each step makes a resumed run equal to an unbroken one.
        seeds = np.random.SeedSequence([recipe.seed, state.stage, state.step, self.team.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        batch = self.camera(*self.patches(recipe.batch, recipe.patch), self.network.interface.fills_missing)
        loss = loss_of(batch)
        loss.backward()
        loss = loss.detach()
        self.team.average([loss, *(p.grad for p in optimizer.parameters if p.grad is not None)])
        if not loss.isfinite():
            raise InputError(f"the loss is not finite at step {state.step + 1}. Train again with a lower rate.")
        optimizer.step(state.step)
        return float(loss)

    def _validate(self) -> dict[str, float]:
        scores = self.validation(export(self.network, self.recipe, {}))
        if not self.state.best or sum(scores.values()) >= sum(self.state.best_scores.values()):
            self.state.best, self.state.best_scores = to_arrays(self.network.state_dict()), scores
        return scores

    def finish(self) -> Model:
        if self.state.best:
            self.network.load_state_dict(to_tensors(self.state.best))
        record: dict[str, Any] = {
            "training_scenes": len(self.training),
            "validation_scenes": [path.stem for path in self.held_out],
            "validation_g_cpsnr": {name: round(score, 2) for name, score in self.state.best_scores.items()},
            "steps": self.recipe.steps,
            "processes": self.team.size,
            "device": self.team.device,
            "cpu_seconds": round(self.state.seconds),
            "start": self.state.identity["start"],
        }
        model = export(self.network, self.recipe, record)
        model.save(self.output)
        self.checkpoint_path.unlink(missing_ok=True)
        clear_partial_files([self.output, self.checkpoint_path])
        return model
