"""A training batch: windows, what the network is shown of them, and how much each frame counts."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from motionfill.model import cues
from motionfill.model import features as ft
from motionfill.model.conditions import MAX_FRAMES, Layout
from motionfill.model.network import TOKEN, Backbone, Prior
from motionfill.model.surroundings import Surroundings
from motionfill.shared.actions import ACTIONS
from motionfill.training import losses, scenes, tasks
from motionfill.training.windows import Windows

SOUGHT_SHARE = 0.3
SHORTEST_SCENE = 36  # frames


@dataclass(frozen=True)
class Batch:
    layout: Layout
    cues: Tensor
    truth: Tensor
    contacts: Tensor
    weight: Tensor  # (B, T) evens out short and long spans
    pinned: Tensor  # (B, T, 22) how much more a joint counts
    scene: Surroundings | None
    boxes: scenes.Boxes | None
    rng: np.random.Generator
    generator: torch.Generator

    def chance(self, odds: float) -> Tensor:
        """A coin (B,) for each window."""
        return torch.from_numpy(self.rng.random(len(self.truth)) < odds).to(self.truth.device)


def draw_batch(network: Backbone, windows: Windows, frames: int, rng: np.random.Generator) -> Batch:
    generator, device = torch.Generator().manual_seed(int(rng.integers(2**62))), network.mean.device
    low, high = (16, 76) if rng.random() < 0.76 else (76, MAX_FRAMES + TOKEN)
    length = min(int(rng.integers(low, high)), int(windows.room.max()) - 3) // TOKEN * TOKEN
    drawn = windows.draw(frames // length, length, rng, seek=SOUGHT_SHARE, layered=True)
    given = tasks.draw_conditions(drawn.values, drawn.offsets, rng)
    layout, truth = network.lay_out(given.to(device)), drawn.values.to(device)
    contacts, staged = ft.planted(truth), isinstance(network, Prior) and length >= SHORTEST_SCENE
    if staged:
        truth, bent = scenes.with_detours(layout, truth, rng)
    actions = tasks.draw_actions(drawn, ~given.known[..., 2].numpy(), rng).to(device)
    style = cues.measure_style(layout, truth, contacts, network.residual_spread)
    cued = cues.pack(layout, actions, style, tasks.draw_styled(len(truth), rng)[:, None].to(device))
    scene = boxes = None
    if staged:
        scene, boxes, blocked = scenes.build(layout, truth, drawn.actions[..., ACTIONS.index("sit")], bent, rng)
        cued[scene.rows[blocked][::2]] = cued[bent] = 0  # so that the scene itself must explain the detour
    weight = (layout.scale[..., 2] > 0) * (40 / (layout.span + 10)).clamp(max=2)
    # A pin on a single frame must count for as much as a long one, or it is never learned.
    pinned = layout.conditions.pinned
    pinned = pinned * (losses.WEIGHTS["pins"] * length / pinned.sum(1, keepdim=True).clamp(min=1))
    return Batch(layout, cued, truth, contacts, weight, pinned, scene, boxes, rng, generator)
