"""The training run: a time budget, a checkpoint to resume from, and the best weights so far."""

import copy
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from motionfill.model import features as ft
from motionfill.model.conditions import MAX_FRAMES, Conditions, compose
from motionfill.model.network import TOKEN, Prior, Shape
from motionfill.model.weights import best_device, load_prior, save_prior
from motionfill.takes import list_takes
from motionfill.training import losses, tasks
from motionfill.training.windows import Windows

SAVE_SECONDS = 180


@dataclass(frozen=True)
class Recipe:
    minutes: float  # in all, counting what a resumed run has already spent
    muon_rate: float = 2e-3
    adam_rate: float = 1e-3
    weight_decay: float = 0.15
    decay_share: float = 0.7  # of the budget, over which the rates fall to zero
    batch_frames: int = 4608
    batches_per_step: int = 2  # each has its own window length
    seed: int = 0


@dataclass(frozen=True)
class Status:
    step: int
    seconds: float
    loss: float
    validation: dict[str, float]


def _window_length(rng: np.random.Generator, longest: int) -> int:
    low, high = (16, 76) if rng.random() < 0.76 else (76, MAX_FRAMES + TOKEN)
    return min(int(rng.integers(low, high)), longest) // TOKEN * TOKEN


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


class Trainer:
    def __init__(self, prior: Prior, windows: Windows, recipe: Recipe, compiled: bool) -> None:
        self.prior, self.windows, self.recipe = prior.train(), windows, recipe
        self.average = copy.deepcopy(prior).requires_grad_(False).eval()
        self.device = prior.mean.device
        self.reduced = self.device.type == "cuda" or (
            self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        )
        matrices = {
            name: p
            for name, p in prior.named_parameters()
            if p.ndim == 2 and name.startswith(("blocks", "read_keys")) and "neighbours" not in name
        }
        others = [p for name, p in prior.named_parameters() if name not in matrices]
        self.optimizers = [
            torch.optim.Muon(list(matrices.values()), weight_decay=recipe.weight_decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
        ]
        self.compiled = compiled
        self._objective = torch.compile(self._loss) if compiled else self._loss
        self.steps = 0

    def _loss(
        self,
        tokens: Tensor,
        base: Tensor,
        scale: Tensor,
        code: Tensor,
        truth: Tensor,
        contacts: Tensor,
        weight: Tensor,
        pinned: Tensor,
        level: Tensor,
    ) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, self.reduced):
            residual, logits = self.prior(tokens, code, level)
        motion = compose(base, scale, residual)
        return losses.motion_loss(motion, logits, truth, contacts, weight, pinned)

    def _batch_loss(self, rng: np.random.Generator, generator: torch.Generator) -> Tensor:
        length = _window_length(rng, int(self.windows.room.max()) - 3)
        count = self.recipe.batch_frames // length
        truth, offsets = self.windows.draw(count, length, rng)
        layout = self.prior.lay_out(tasks.draw_conditions(truth, offsets, rng, generator).to(self.device))
        truth = truth.to(self.device)
        # Short gaps are answered in one step from pure noise; long ones need the whole flow.
        pure = rng.random(count) < (0.7 if length < 76 else 0.35)
        level = torch.from_numpy(np.where(pure, 1, rng.random(count) ** 0.6)).float().to(self.device)
        code = self.prior.code(layout.residual(truth))
        code = torch.lerp(code, self.prior.noise(count, length, generator), level[:, None, None])
        weight = (layout.scale[..., 2] > 0) * (40 / (layout.span + 10)).clamp(max=2)
        # A pin on a single frame must count for as much as a long one, or it is never learned.
        pinned = layout.conditions.pinned & (layout.conditions.noise == 0)
        pinned = pinned * (losses.WEIGHTS["pins"] * length / pinned.sum(1, keepdim=True).clamp(min=1))
        with torch.autocast(self.device.type, torch.bfloat16, self.reduced):
            tokens = self.prior.embed(layout)
        inputs = (tokens, layout.base, layout.scale, code, truth, losses.planted(truth), weight, pinned, level)
        if self.compiled:
            for tensor in inputs:
                torch._dynamo.maybe_mark_dynamic(tensor, list(range(min(2, tensor.ndim))))
        return self._objective(*inputs)

    def step(self, progress: float) -> float:
        """One update, `progress` of the way through the budget."""
        rng = np.random.default_rng([self.recipe.seed, self.steps])
        generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
        total = 0.0
        for _ in range(self.recipe.batches_per_step):
            loss = self._batch_loss(rng, generator) / self.recipe.batches_per_step
            loss.backward()
            total += loss.item()
        self.steps += 1
        torch.nn.utils.clip_grad_norm_(self.prior.parameters(), 1.0, error_if_nonfinite=True, foreach=True)
        self.optimizers[0].param_groups[0]["weight_decay"] = self.recipe.weight_decay
        share = min(self.steps / 50, 1, max(1 - progress, 0) / self.recipe.decay_share)
        for optimizer, rate in zip(self.optimizers, (self.recipe.muon_rate, self.recipe.adam_rate), strict=True):
            optimizer.param_groups[0]["lr"] = rate * share
            optimizer.step()
            optimizer.zero_grad()
        with torch.no_grad():
            for average, current in zip(self.average.parameters(), self.prior.parameters(), strict=True):
                average.lerp_(current, max(10 / (self.steps + 9), 0.002))
        return total

    def parts(self) -> dict[str, torch.nn.Module | torch.optim.Optimizer]:
        return {"prior": self.prior, "average": self.average, "muon": self.optimizers[0], "adam": self.optimizers[1]}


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

    budget, saved, figures = 60 * recipe.minutes, spent, dict[str, float]()
    began = time.monotonic() - spent
    while spent < budget:
        loss = trainer.step(spent / budget)
        spent = time.monotonic() - began
        if spent - saved > SAVE_SECONDS or spent >= budget:
            saved, figures = spent, validate(trainer.average, held_out)
            if (score := sum(figures.values())) < best:
                best = score
                used = {"steps": trainer.steps, "minutes spent": round(spent / 60, 1), "device": trainer.device.type}
                details = {"tasks": tasks.SHARES, "losses": losses.WEIGHTS, "fine-tuned": start is not None}
                save_prior(trainer.average, weights, asdict(recipe) | used | details, figures)
            state = {name: part.state_dict() for name, part in trainer.parts().items()}
            torch.save(state | {"steps": trainer.steps, "seconds": spent, "best": best}, run / "checkpoint.partial")
            (run / "checkpoint.partial").replace(checkpoint)
        report(Status(trainer.steps, spent, loss, figures))
    return weights
