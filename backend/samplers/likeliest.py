"""The first candidate: the most likely motion for a window, as features with four contact odds appended."""

import torch
from torch import Tensor

from motionfill.model import cues
from motionfill.model import features as ft
from motionfill.model.classifier import STRIDE
from motionfill.model.conditions import TOKEN, Conditions, Layout
from motionfill.model.models import shipped_classifier
from motionfill.model.network import Decoder, Prior
from motionfill.samplers.diffusion import flow
from motionfill.shared import skeleton
from motionfill.shared.spans import runs

# The search for a mode, when the median will not do.
MODE_LEVELS = (1.0, 0.85, 0.65, 0.4, 0.0)
MODE_TRIES = 12
TOLERATED_DRAG = 0.1  # m
DRAG_COST = 0.6  # metres of mean joint distance from the median that are worth a metre less drag
# Likewise for each frame in the air beyond a runner's: a glide is nearer to a hop than to the walk that was meant.
HOP_COST = 0.04
HINT_COST = 0.4  # and for not showing the action that was asked for


def _read(network: Prior | Decoder, window: Conditions) -> tuple[Layout, Tensor]:
    layout = network.lay_out(window)
    style = window.hints.new_zeros(*window.hints.shape[:2], len(cues.STYLES))
    return layout, network.cue(network.embed(layout), cues.pack(layout, window.hints, style, style[:, 0].bool()))


def _written(layout: Layout, residual: Tensor, logits: Tensor) -> Tensor:
    return torch.cat([layout.motion(residual), logits.sigmoid()], -1)


def _tries(network: Prior | Decoder, window: Conditions) -> Tensor:
    """Draws from fixed noise, in opposite pairs."""
    layout, tokens = _read(network, window.padded([0]))
    noise = network.noise(MODE_TRIES // 2, layout.base.shape[1], torch.Generator().manual_seed(0))
    noise = torch.cat([noise, -noise])
    made = flow(network, layout, tokens, noise, MODE_LEVELS) if isinstance(network, Prior) else network(tokens, noise)
    return _written(layout, made[0], made[1])[:, : window.known.shape[1]]


def median(network: Prior | Decoder, window: Conditions) -> Tensor:
    """The one-step prediction for a single row, averaged over its mirror image and each alignment with the tokens."""
    length, fronts = window.known.shape[1], range(TOKEN)
    both = Conditions(*map(torch.cat, zip(vars(window).values(), vars(window.mirrored()).values(), strict=True)))
    layout, tokens = _read(network, both.padded(fronts))
    views = _written(layout, *network.likeliest(tokens)).unflatten(0, (TOKEN, 2))
    plain, mirrored = torch.stack([views[front, :, front : front + length] for front in fronts]).mean(0)
    contacts = mirrored[:, ft.CHANNELS :][:, ft.CONTACT_MIRROR]
    return (plain + torch.cat([ft.mirror(mirrored[:, : ft.CHANNELS]), contacts], -1))[None] / 2


def drag(samples: Tensor, made: Tensor) -> Tensor:
    """How far the worse foot travels, in metres (B,), while it is expected to be planted, over the frames `made`."""
    steps = ft.world_positions(samples)[:, :, ft.CONTACT_JOINTS, :2].diff(dim=1).norm(dim=-1)
    odds = samples[..., ft.CHANNELS :]
    dragged = (steps - 0.1 / skeleton.FPS).clamp(min=0) * torch.minimum(odds[:, 1:], odds[:, :-1])
    return (dragged * (made[1:] | made[:-1])[:, None]).sum(1).unflatten(1, (2, 2)).mean(1).amax(1)


def _missed_hints(tries: Tensor, window: Conditions) -> Tensor:
    classifier, cost = shipped_classifier("classifier", tries.device), tries.new_zeros(len(tries))
    for start, stop in runs(~window.known[0, :, 2].cpu().numpy()):
        asked, frames = window.hints[0, start:stop].amax(0), tries[:, max(start - 1, 0) : stop + 1]
        if asked.any() and frames.shape[1] > STRIDE:
            cost += HINT_COST * (1 - classifier(frames).softmax(-1) @ asked)
    return cost


def most_likely(network: Prior | Decoder, window: Conditions) -> Tensor:
    """The median of a single row, unless it drags its feet.

    Where either foot could step first, or a step could come early or late, the median hedges with a glide that no
    person would do. Then a few fixed draws each commit to one way, and the soundest near the median wins.
    """
    middle, made = median(network, window), ~window.known[0, :, 2]
    hinted = bool(window.hints.any())
    if drag(middle, made) < TOLERATED_DRAG and not hinted:
        return middle
    tries = torch.cat([middle, _tries(network, window)])
    distance = (ft.world_positions(tries) - ft.world_positions(middle))[:, made].norm(dim=-1).mean((1, 2))
    support = tries[:, None, :, ft.CHANNELS :].amax(-1)
    hopping = (torch.nn.functional.max_pool1d(support, 5, 1, 2)[:, 0, made] < 0.4).sum(1)
    cost = distance + DRAG_COST * drag(tries, made)
    return tries[(cost + (_missed_hints(tries, window) if hinted else HOP_COST * hopping)).argmin()][None]
