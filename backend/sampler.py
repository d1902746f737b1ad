"""Samplers for one window. Each returns features (B, T, CHANNELS) with four contact odds appended."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor

from motionfill.model import features as ft
from motionfill.model.conditions import Conditions
from motionfill.model.network import TOKEN, Prior
from motionfill.shared import skeleton

DRAW_LEVELS = (1.0, 0.88, 0.72, 0.52, 0.3, 0.0)
# The search for a mode, when the median will not do.
MODE_LEVELS = (1.0, 0.85, 0.65, 0.4, 0.0)
MODE_TRIES = 12
TOLERATED_DRAG = 0.1  # m
DRAG_COST = 0.6  # metres of mean joint distance from the median that are worth a metre less drag
# Likewise for each frame in the air beyond a runner's: a glide is nearer to a hop than to the walk that was meant.
HOP_COST = 0.04


def _padded(window: Conditions, fronts: Sequence[int]) -> Conditions:
    """The batch once for each number of unknown frames in front, all made up to the same whole number of tokens."""
    length = window.known.shape[1]
    total = -(-(length + max(fronts)) // TOKEN) * TOKEN

    def pad(tensor: Tensor) -> Tensor:
        others = (0, 0) * (tensor.ndim - 2)
        return torch.cat(
            [torch.nn.functional.pad(tensor, (*others, ahead, total - length - ahead)) for ahead in fronts]
        )

    timed = {name: pad(tensor) for name, tensor in vars(window).items() if name != "offsets"}
    return replace(window, offsets=window.offsets.repeat(len(fronts), 1, 1), **timed)


def _flow(prior: Prior, window: Conditions, noise: Tensor, levels: Sequence[float]) -> Tensor:
    """Euler steps from `noise` (B, T, code). A window of one row serves every row of the noise."""
    layout = prior.lay_out(window)
    tokens, code = prior.embed(layout), noise
    for level, lower in pairwise(levels):
        # The network ignores pure noise, so one row's first step is every row's.
        shown = code[: len(tokens)] if level == 1 else code
        residual, logits = prior(tokens, shown, code.new_full((len(shown),), level))
        code = torch.lerp(prior.code(layout.free(residual)), code, lower / level)
    return torch.cat([layout.motion(residual.expand(len(code), -1, -1)), logits.sigmoid()], -1)


def draw(prior: Prior, window: Conditions, generator: torch.Generator, levels: Sequence[float] = DRAW_LEVELS) -> Tensor:
    """A random sample for each row."""
    padded = _padded(window, [0])
    noise = prior.noise(len(padded.known), padded.known.shape[1], generator)
    return _flow(prior, padded, noise, levels)[:, : window.known.shape[1]]


def median(prior: Prior, window: Conditions) -> Tensor:
    """The one-step prediction for a single row, averaged over its mirror image and each alignment with the tokens."""
    length, fronts = window.known.shape[1], range(TOKEN)
    both = Conditions(*map(torch.cat, zip(vars(window).values(), vars(window.mirrored()).values(), strict=True)))
    padded = _padded(both, fronts)
    unused = padded.values.new_zeros(*padded.known.shape[:2], prior.shape.code)
    views = _flow(prior, padded, unused, (1.0, 0.0)).unflatten(0, (TOKEN, 2))
    plain, mirrored = torch.stack([views[front, :, front : front + length] for front in fronts]).mean(0)
    contacts = mirrored[:, ft.CHANNELS :][:, ft.CONTACT_MIRROR]
    return (plain + torch.cat([ft.mirror(mirrored[:, : ft.CHANNELS]), contacts], -1))[None] / 2


def drag(samples: Tensor, made: Tensor) -> Tensor:
    """How far the worse foot travels, in metres (B,), while it is expected to be planted, over the frames `made`."""
    steps = ft.world_positions(samples)[:, :, ft.CONTACT_JOINTS, :2].diff(dim=1).norm(dim=-1)
    odds = samples[..., ft.CHANNELS :]
    dragged = (steps - 0.1 / skeleton.FPS).clamp(min=0) * torch.minimum(odds[:, 1:], odds[:, :-1])
    return (dragged * (made[1:] | made[:-1])[:, None]).sum(1).unflatten(1, (2, 2)).mean(1).amax(1)


def most_likely(prior: Prior, window: Conditions) -> Tensor:
    """The median of a single row, unless it drags its feet.

    Where either foot could step first, or a step could come early or late, the median hedges with a glide that no
    person would do. Then a few fixed draws each commit to one way, and the soundest near the median wins.
    """
    middle, made = median(prior, window), ~window.known[0, :, 2]
    if drag(middle, made) < TOLERATED_DRAG:
        return middle
    padded = _padded(window, [0])
    noise = prior.noise(MODE_TRIES // 2, padded.known.shape[1], torch.Generator().manual_seed(0))
    tries = torch.cat([middle, _flow(prior, padded, torch.cat([noise, -noise]), MODE_LEVELS)[:, : len(made)]])
    distance = (ft.world_positions(tries) - ft.world_positions(middle))[:, made].norm(dim=-1).mean((1, 2))
    support = tries[:, None, :, ft.CHANNELS :].amax(-1)
    hopping = (torch.nn.functional.max_pool1d(support, 5, 1, 2)[:, 0, made] < 0.4).sum(1)
    return tries[(distance + DRAG_COST * drag(tries, made) + HOP_COST * hopping).argmin()][None]
