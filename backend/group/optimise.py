"""Noise optimisation for one window, by backpropagation through the sampler: first the path's, then the body's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor
from torch.nn import functional as fn

from motionfill.group.penalties import Penalties
from motionfill.model import features as ft
from motionfill.model import pair
from motionfill.model.pair import Pair
from motionfill.progress import Progress, part
from motionfill.samplers.descent import descend
from motionfill.samplers.diffusion import flow
from motionfill.shared import skeleton

PATH_RATE, NUDGE_RATE, BODY_RATE = 0.05, 0.06, 0.08
BRISK = 1.9  # m/s; a nudge may not make a character go faster
TEMPER = 0.5  # of the noise for the first candidate's path, which keeps it near the likeliest


@dataclass(frozen=True)
class Schedule:
    path_rounds: int = 50
    body_rounds: int = 10
    path_levels: Sequence[float] = (1.0, 0.75, 0.4, 0.0)
    body_levels: Sequence[float] = (1.0, 0.85, 0.62, 0.33, 0.0)
    starts: int = 5  # paths tried for each candidate


@dataclass(frozen=True)
class Window:
    interaction: int
    pivot: Tensor  # (B, T, CHANNELS), standing where the character starts if it is not seen
    seen: bool
    past: Tensor  # (B, HISTORY, CHANNELS)
    known: int  # of the first two waypoints
    offsets: Tensor  # (22, 3)


def _wrapped(angles: Tensor) -> Tensor:
    return torch.atan2(angles.sin(), angles.cos())


def _waypoints(
    network: Pair,
    window: Window,
    penalties: Penalties,
    schedule: Schedule,
    generator: torch.Generator,
    progress: Progress,
) -> Tensor:
    """Travel and yaw (B, W, 3). Noise only gives what the planner has seen, so smooth nudges reach what lies beyond."""
    planner, starts = network.planner, schedule.starts
    pivot, past = (tensor.repeat_interleave(starts, 0) for tensor in (window.pivot, window.past))
    (places, heading), length = pair.frame_of(pivot), pivot.shape[1]
    count, steps = places.shape[:2]
    given = fn.pad(past, (0, 0, 0, length - pair.HISTORY))
    known = (torch.arange(steps, device=pivot.device) < window.known)[None, :, None].expand(count, -1, -1)
    seen, interaction = (
        torch.full((count,), value, device=pivot.device) for value in (window.seen, window.interaction)
    )
    tokens = planner.embed(pivot, seen, interaction, pair.path_state(given, pivot), known)
    given = given[:, :: pair.EVERY, :3]
    between = CubicSpline(np.arange(steps) * pair.EVERY, np.eye(steps), bc_type="natural")(np.arange(length))
    between = torch.from_numpy(between).to(pivot)
    white = torch.randn(count, steps, 4, generator=generator).to(pivot)
    white[:starts] *= TEMPER
    drawn, nudges = white.clone(), pivot.new_zeros(count, steps + 1, 3)

    def path() -> tuple[Tensor, Tensor]:
        state = network.shaped(white)
        for level, lower in pairwise(schedule.path_levels):
            state = torch.lerp(planner(tokens, state, state.new_full((count,), level)), state, lower / level)
        travel = places + ft.turn(state[..., :2] * pair.METRES, heading)
        free = torch.cat([travel, heading + torch.atan2(state[..., 3:], state[..., 2:3])], -1)
        if window.known:  # whatever the planner misses the known waypoints by fades out after them
            miss = (given - free)[:, window.known - 1, None]
            fade = 0.75 ** (torch.arange(steps).to(free)[:, None] - window.known + 1)
            free = torch.where(known, given, free + fade * torch.cat([miss[..., :2], _wrapped(miss[..., 2:])], -1))
        turns = _wrapped(free[..., 2:].diff(dim=1))
        free = torch.cat([free[..., :2], torch.cat([free[:, :1, 2:], turns], 1).cumsum(1)], -1)
        # A nudge is a shift of the whole path, or else grows from the last known waypoint, and a bend at each.
        bends = nudges[:, 1:] * ~known
        return free, free + 0.25 * bends.cumsum(1) + 0.5 * bends + nudges[:, :1] * (not window.known)

    def cost() -> Tensor:
        free, nudged = path()
        change, speed = nudged - free, nudged[..., :2].diff(dim=1).norm(dim=-1) * skeleton.FPS / pair.EVERY
        limit = (free[..., :2].diff(dim=1).norm(dim=-1) * skeleton.FPS / pair.EVERY).detach().clamp(min=BRISK)
        moved = change[..., :2].diff(dim=1)
        sidling = ft.turn(moved, -nudged[:, 1:, 2:]) * moved.new_tensor([1.0, 0.6])
        rough = (
            (sidling**2).sum((1, 2))
            + 0.3 * (change[..., 2].diff(dim=1) ** 2).sum(1)
            + 2 * (change.diff(2, dim=1) ** 2).sum((1, 2))
        )
        effort = 0.05 * ((white - drawn) ** 2).mean((1, 2)) + 0.08 * (change**2).mean((1, 2)) + 0.5 * rough
        return penalties.on_path(between @ nudged) + effort + (speed - limit).relu().sum(1)

    descend([white, nudges], [PATH_RATE, NUDGE_RATE], cost, schedule.path_rounds, progress)
    # Among the paths that are sound the first is taken, so that choosing does not narrow the variety.
    costs = cost().view(-1, starts) * bool(schedule.path_rounds) + 0.03 * torch.arange(starts).to(pivot)
    return path()[1].view(-1, starts, steps, 3)[torch.arange(len(costs)), costs.argmin(1)]


@torch.no_grad()
def sample(
    network: Pair,
    window: Window,
    penalties: Penalties,
    schedule: Schedule,
    generator: torch.Generator,
    progress: Progress,
) -> Tensor:
    """Features with four contact odds appended (B, T, CHANNELS + 4)."""
    count, length = window.pivot.shape[:2]
    values = fn.pad(window.past, (0, 0, 0, length - pair.HISTORY))
    values[:, :: pair.EVERY, :3] = _waypoints(network, window, penalties, schedule, generator, part(progress, 0, 0.6))
    seen, interaction, continued = (
        torch.full((count,), value, device=values.device)
        for value in (window.seen, window.interaction, window.known == 2)
    )
    layout = network.lay_out(pair.along(values, window.offsets.expand(count, -1, -1), continued))
    tokens = network.with_partner(layout, window.pivot, seen, interaction)
    white = torch.randn(count, length, network.shape.code, generator=generator).to(values)

    def made() -> tuple[Tensor, Tensor]:
        residual, logits, _ = flow(network, layout, tokens, network.shaped(white), schedule.body_levels)
        return layout.motion(residual), logits.sigmoid()

    descend([white], [BODY_RATE], lambda: penalties.on_body(made()[0]), schedule.body_rounds, part(progress, 0.6, 0.4))
    return torch.cat(made(), -1)
