"""Samplers for one window. Each returns features (B, T, CHANNELS) with four contact odds appended."""

from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor

from motionfill.model import features as ft
from motionfill.model.conditions import Conditions
from motionfill.model.network import TOKEN, Prior

DRAW_LEVELS = (1.0, 0.9, 0.75, 0.55, 0.3, 0.0)
# A single step gives the median motion. Over a long span that glides, because it averages steps out of phase;
# following the flow without noise commits to one gait.
MEDIAN_LEVELS, MODE_LEVELS = (1.0, 0.0), (1.0, 0.8, 0.55, 0.3, 0.0)
LONGEST_MEDIAN = 56  # frames


def _padded(window: Conditions, fronts: list[int]) -> Conditions:
    """The batch once for each number of unknown frames in front, all made up to the same whole number of tokens."""
    length = window.known.shape[1]
    total = -(-(length + max(fronts)) // TOKEN) * TOKEN

    def pad(tensor: Tensor) -> Tensor:
        others = (0, 0) * (tensor.ndim - 2)
        return torch.cat(
            [torch.nn.functional.pad(tensor, (*others, front, total - length - front)) for front in fronts]
        )

    timed = {name: pad(tensor) for name, tensor in vars(window).items() if name != "offsets"}
    return replace(window, offsets=window.offsets.repeat(len(fronts), 1, 1), **timed)


def _mirror(frames: Tensor) -> Tensor:
    return torch.cat([ft.mirror(frames[..., : ft.CHANNELS]), frames[..., ft.CHANNELS :][..., ft.CONTACT_MIRROR]], -1)


def draw(prior: Prior, window: Conditions, generator: torch.Generator) -> Tensor:
    """A random sample for each row, by Euler steps along the flow."""
    layout = prior.lay_out(_padded(window, [0]))
    tokens = prior.embed(layout)
    code = prior.noise(*layout.base.shape[:2], generator)
    for level, lower in pairwise(DRAW_LEVELS):
        residual, logits = prior(tokens, code, code.new_full((len(code),), level))
        code = torch.lerp(prior.code(layout.free(residual)), code, lower / level)
    return torch.cat([layout.motion(residual), logits.sigmoid()], -1)[:, : window.known.shape[1]]


def most_likely(prior: Prior, window: Conditions) -> Tensor:
    """The flow from zero noise for a single row, averaged over its mirror image and each alignment with the tokens."""
    length, fronts = window.known.shape[1], list(range(TOKEN))
    both = Conditions(*map(torch.cat, zip(vars(window).values(), vars(window.mirrored()).values(), strict=True)))
    layout = prior.lay_out(_padded(both, fronts))
    tokens = prior.embed(layout)
    code = layout.base.new_zeros(*layout.base.shape[:2], prior.shape.code)
    longest = layout.span[0, :length].max()
    for level, lower in pairwise(MEDIAN_LEVELS if longest <= LONGEST_MEDIAN else MODE_LEVELS):
        residual, logits = prior(tokens, code, code.new_full((len(code),), level))
        views = torch.cat([layout.motion(residual), logits.sigmoid()], -1).unflatten(0, (len(fronts), 2))
        plain, mirrored = torch.stack([views[front, :, front : front + length] for front in fronts]).mean(0)
        mean = (plain + _mirror(mirrored)) / 2
        for front in fronts:
            views[front, :, front : front + length] = torch.stack([mean, _mirror(mean)])
        code = torch.lerp(prior.code(layout.residual(views.flatten(0, 1)[..., : ft.CHANNELS])), code, lower / level)
    return mean[None]
