"""The training run: a time budget, a checkpoint to resume from, and the best weights so far."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from motionfill.model import features as ft
from motionfill.model.conditions import Conditions
from motionfill.model.network import TOKEN, Prior, Shape
from motionfill.model.weights import best_device, load_prior, save_prior
from motionfill.takes import list_takes
from motionfill.training import losses, tasks
from motionfill.training.trainer import Recipe, Trainer
from motionfill.training.windows import Windows

SAVE_SECONDS = 30
VALIDATE_SECONDS = 180


@dataclass(frozen=True)
class Status:
    step: int
    seconds: float
    loss: float
    validation: dict[str, float]


def _fit_statistics(prior: Prior, windows: Windows, rng: np.random.Generator) -> None:
    values, offsets = windows.draw(3000, 48, rng)
    pose = values[..., ft.POSE].flatten(0, 1)
    prior.mean[ft.POSE] = pose.mean(0)
    prior.spread[ft.POSE] = pose.std(0)
    prior.spread[ft.POSITIONS].clamp_(min=0.06)
    prior.spread[ft.ROTATIONS].clamp_(min=0.4)
    known = torch.zeros(*values.shape[:2], 3, dtype=torch.bool)
    known[:, [0, -1]] = True
    residual = prior.lay_out(Conditions.from_keys(values, known, offsets)).residual(values)[:, 1:-1].flatten(0, 1)
    prior.residual_spread.copy_(residual.abs().mean(0).clamp(min=1e-3))
    # Each channel counts by how far it moves the body.
    importance = torch.ones(ft.CHANNELS)
    importance[ft.TRAVEL], importance[ft.ROTATIONS] = 4, 0.1
    weighted = residual * importance
    variances, axes = torch.linalg.eigh(weighted.T @ weighted / len(weighted))
    prior.to_code.copy_((importance[:, None] * axes / variances.clamp(min=1e-8).sqrt())[:, -prior.shape.code :])


@torch.no_grad()
def validate(prior: Prior, windows: Windows) -> dict[str, float]:
    """Mean joint error, in cm, of the raw one-step prediction on fixed windows."""
    figures = {}
    for before, after in ((10, 10), (10, 1), (1, 1)):
        errors = []
        for gap in (15, 30, 45):
            length = -(-(before + gap + after) // TOKEN) * TOKEN
            values, offsets = windows.draw(256, length, np.random.default_rng(gap), augment=False)
            known = torch.zeros(*values.shape[:2], 3, dtype=torch.bool)
            known[:, :before] = known[:, before + gap : before + gap + after] = True
            layout = prior.lay_out(Conditions.from_keys(values, known, offsets).to(prior.mean.device))
            code = layout.base.new_zeros(len(values), length, prior.shape.code)
            motion = layout.motion(prior(prior.embed(layout), code, code.new_ones(len(code)))[0]).cpu()
            miss = ft.world_positions(motion) - ft.world_positions(values)
            errors.append(100 * miss[:, before : before + gap].norm(dim=-1).mean().item())
        figures[f"cm, {before} known before, {after} after"] = round(float(np.mean(errors)), 3)
    return figures


def train(
    data: Path,
    run: Path,
    recipe: Recipe,
    report: Callable[[Status], None],
    start: Path | None = None,
    compiled: bool = False,
) -> Path:
    """Train until the budget is spent, resuming the checkpoint in `run` if there is one. Returns the weights file."""
    windows, held_out = (Windows(list_takes(data, split)) for split in ("train", "validation"))
    checkpoint, weights = run / "checkpoint.pt", run / "prior.safetensors"
    torch.manual_seed(recipe.seed)
    prior = load_prior(start, torch.device("cpu")) if start else Prior(Shape())
    if not start and not checkpoint.exists():
        _fit_statistics(prior, windows, np.random.default_rng(recipe.seed))
    trainer = Trainer(prior.to(best_device()), windows, recipe, compiled)
    spent, best = 0.0, float("inf")
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for name, part in trainer.parts().items():
            part.load_state_dict(state[name])
        trainer.steps, spent, best = state["steps"], state["seconds"], state["best"]
    run.mkdir(parents=True, exist_ok=True)

    def save_checkpoint() -> None:
        state = {name: part.state_dict() for name, part in trainer.parts().items()}
        torch.save(state | {"steps": trainer.steps, "seconds": spent, "best": best}, run / "checkpoint.partial")
        (run / "checkpoint.partial").replace(checkpoint)

    budget, saved, validated, figures = 60 * recipe.minutes, spent, spent, dict[str, float]()
    began = time.monotonic() - spent
    try:
        while spent < budget:
            loss = trainer.step(spent / budget)
            spent = time.monotonic() - began
            if spent - validated > VALIDATE_SECONDS or spent >= budget:
                validated, figures = spent, validate(trainer.average, held_out)
                if (score := sum(figures.values())) < best:
                    best = score
                    used = {"steps": trainer.steps, "minutes spent": round(spent / 60, 1), "on": trainer.device.type}
                    details = {"tasks": tasks.SHARES, "losses": losses.WEIGHTS, "fine-tuned": start is not None}
                    save_prior(trainer.average, weights, asdict(recipe) | used | details, figures)
            if spent - saved > SAVE_SECONDS:
                saved = spent
                save_checkpoint()
            report(Status(trainer.steps, spent, loss, figures))
    finally:
        save_checkpoint()
    return weights
