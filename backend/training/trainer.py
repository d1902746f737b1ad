"""One training step, and the running average of the weights that is validated and shipped."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from motionfill.model.conditions import MAX_FRAMES, compose
from motionfill.model.network import TOKEN, Prior
from motionfill.training import losses, tasks
from motionfill.training.windows import Windows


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


def _window_length(rng: np.random.Generator, longest: int) -> int:
    low, high = (16, 76) if rng.random() < 0.76 else (76, MAX_FRAMES + TOKEN)
    return min(int(rng.integers(low, high)), longest) // TOKEN * TOKEN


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
        pure = rng.random(count) < (0.58 if length < 76 else 0.35)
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
        share = min(self.steps / 50, 1, max(1 - progress, 0) / self.recipe.decay_share)
        for optimizer, rate in zip(self.optimizers, (self.recipe.muon_rate, self.recipe.adam_rate), strict=True):
            optimizer.param_groups[0]["lr"] = rate * share
            optimizer.step()
            optimizer.zero_grad()
        # A long average generalises clearly better than the latest weights, which overfit within the hour.
        with torch.no_grad():
            for average, current in zip(self.average.parameters(), self.prior.parameters(), strict=True):
                average.lerp_(current, 3 / (self.steps + 2))
        return total

    def parts(self) -> dict[str, torch.nn.Module | torch.optim.Optimizer]:
        return {"prior": self.prior, "average": self.average, "muon": self.optimizers[0], "adam": self.optimizers[1]}
