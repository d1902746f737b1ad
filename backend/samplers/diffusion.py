"""The diffusion sampler. A child is its parent partly noised again, then denoised."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from motionfill.model.conditions import Layout
from motionfill.model.network import Denoiser, Prior
from motionfill.samplers.cued import CuedSampler
from motionfill.scene.guide import Guide

DRAW_LEVELS = (1.0, 0.88, 0.72, 0.52, 0.3, 0.0)
CHILD_LEVELS = (1.0, 0.72, 0.38, 0.0)  # as shares of the level that it starts from


def flow(
    prior: Denoiser,
    layout: Layout,
    tokens: Tensor,
    code: Tensor,
    levels: Sequence[float],
    start: Tensor | None = None,
    guide: Guide | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Euler steps down `levels`, times `start` (B,). Gives the residual, the contact logits and the clean code.

    Tokens of one row serve every row of the code.
    """
    for level, lower in pairwise(levels):
        if level == 1 and start is None:
            residual, logits = prior.likeliest(tokens)
        else:
            residual, logits = prior(tokens, code, level * (code.new_ones(len(code)) if start is None else start))
        residual = guide.steered(layout, residual) if guide and lower else residual
        code = torch.lerp(prior.code(layout.free(residual)), code, lower / level)
    return residual, logits, code


class Diffusion(CuedSampler):
    backbone: Prior
    levels: Sequence[float] = DRAW_LEVELS
    style_gain = (0.9, 2.6)  # its deeper network holds more firmly to what the keys suggest

    def _make(self, tokens: Tensor, parents: Tensor | None, change: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        noise = self.backbone.noise(len(tokens), self.layout.base.shape[1], self.generator)
        if parents is None:
            return flow(
                self.backbone,
                self.layout,
                tokens[:1] if self.hint is None else tokens,
                noise,
                self.levels,
                None,
                self.guide,
            )
        start = change**0.4  # the code is slow to forget, so most of the change comes at high levels
        code = torch.lerp(parents, noise, start[:, None, None])
        return flow(self.backbone, self.layout, tokens, code, CHILD_LEVELS, start, self.guide)

    def _state_of(self, tokens: Tensor, motion: Tensor) -> Tensor:
        return self.backbone.code(self.layout.residual(motion))
