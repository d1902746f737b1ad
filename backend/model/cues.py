"""Cues steer a sample: an action for some of its frames, and a style for each span. Zero means no cue."""

import numpy as np
import torch
from torch import Tensor

from motionfill.model import features as ft
from motionfill.model.conditions import Layout
from motionfill.shared import skeleton
from motionfill.shared.actions import ACTIONS

# How a span departs from the curve through its keys, then how busy it is. A typical value is about 1.
STYLES = ("left", "behind", "turned", "high", "left hand", "right hand", "leaning back", "steps", "energy")
WIDTH = len(ACTIONS) + 2 * len(STYLES)
# How long an action's cue lasts: a number of frames for the brief ones, else a share of the span.
BRIEF = {"jump": 8, "kick": 8, "strike": 8}
SHARES = {"lie": 0.4, "sit": 0.4, "crouch": 0.45, "bend": 0.45, "reach": 0.45, "turn": 0.6}
# The style that goes with an action which is hard to draw out by its name alone. Left may as well be right.
LEANINGS = {
    "turn": ("turned", 2.6), "sidestep": ("left", 2.2), "back": ("behind", 2.2), "gesture": ("right hand", 1.6),
    "strike": ("energy", 0.8), "dance": ("energy", 0.8), "kick": ("steps", 0.0), "walk": ("steps", 1.0),
}  # fmt: skip
_HEIGHTS = [ft.POSITIONS.start + 3 * joint + 2 for joint in (skeleton.PELVIS, *skeleton.WRISTS)]
_DEPARTURES = [0, 1, 2, *_HEIGHTS, ft.POSITIONS.start + 3 * skeleton.HEAD + 1]


def action_frames(action: int, length: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """The frames (length,) of a span to cue with an action: about its middle, and varied if there is an `rng`."""
    stretch, shift = rng.uniform((0.8, -0.3), (1.25, 0.3)) if rng else (1.0, 0.0)
    name = ACTIONS[action]
    frames = min(stretch * BRIEF.get(name, SHARES.get(name, 0.8) * length), length)
    return np.abs(np.arange(length) - (length - 1) / 2 - shift * min(length - frames, 60)) <= max(frames / 2, 0.5)


def leanings(actions: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The style (B, STYLES) for actions (B,), or -1, toward `sides` (B,) of 1 or -1, and which of its parts count."""
    style, styled = np.zeros((len(actions), len(STYLES)), np.float32), np.zeros((len(actions), len(STYLES)), bool)
    for row in np.flatnonzero(actions >= 0):
        if leaning := LEANINGS.get(ACTIONS[actions[row]]):
            part = STYLES.index(leaning[0])
            style[row, part] = leaning[1] * (sides[row] if leaning[0] in ("turned", "left") else 1)
            styled[row, part] = True
    return style, styled


def measure_style(layout: Layout, motion: Tensor, contacts: Tensor, residual_spread: Tensor) -> Tensor:
    """The style (B, T, STYLES) of the span that each frame lies in."""
    departure = (layout.residual(motion) / residual_spread)[..., _DEPARTURES]
    balls = contacts[..., 2:]
    steps = balls.diff(dim=1, prepend=balls[:, :1]).abs().sum(-1, keepdim=True) * skeleton.FPS / 2
    bends = ft.world_positions(motion).diff(2, dim=1).norm(dim=-1).mean(-1) * skeleton.FPS**2
    frames = torch.cat([departure, steps, torch.nn.functional.pad(bends, (1, 1))[..., None]], -1)
    span = layout.conditions.known[..., 2].cumsum(1)
    weights = (span[:, :, None] == span[:, None]) * layout.scale[:, None, :, 2]
    means = weights @ frames / weights.sum(-1, keepdim=True).clamp(min=1e-6)
    departure, steps, energy = means.split([len(_DEPARTURES), 1, 1], -1)
    return torch.cat([1.3 * departure.asinh(), 1.5 * (steps + 0.1).sqrt() - 1.8, (energy / 3.3 + 0.07).log()], -1)


def pack(layout: Layout, actions: Tensor, style: Tensor, styled: Tensor) -> Tensor:
    """Cues (B, T, WIDTH) from actions (B, T, A), a style (B, T, STYLES) and which parts count (B, T or 1, STYLES)."""
    styled = styled.expand_as(style)
    return torch.cat([3 * actions, style * styled, styled], -1) * ~layout.conditions.known[..., 2:]
