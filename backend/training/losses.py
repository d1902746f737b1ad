"""The training loss. Distances rather than their squares, as in the benchmark, so the best guess is a median."""

import torch
from torch import Tensor
from torch.nn import functional as fn

from motionfill.model import features as ft
from motionfill.shared import skeleton

WEIGHTS = {
    "world": 1.0,
    "pose": 0.25,
    "rotation": 0.12,
    "velocity": 2.0,
    "feet": 1.2,
    "acceleration": 1.5,
    "contact": 0.025,
    "pins": 8.0,
}


def _length(*components: Tensor) -> Tensor:
    return torch.sqrt(torch.as_tensor(sum(component**2 for component in components)) + 1e-7)


def _world(features: Tensor) -> list[Tensor]:
    """Joint positions as three planes (B, T, 22), which vectorise far better than a last axis of three."""
    x, y, z = (features[..., ft.POSITIONS.start + axis : ft.POSITIONS.stop : 3] for axis in range(3))
    cos, sin = features[..., ft.YAW].cos(), features[..., ft.YAW].sin()
    return [cos * x - sin * y + features[..., :1], sin * x + cos * y + features[..., 1:2], z]


def motion_loss(
    motion: Tensor, logits: Tensor, truth: Tensor, contacts: Tensor, weight: Tensor, pinned: Tensor
) -> Tensor:
    """`weight` (B, T) evens out short and long spans. `pinned` (B, T, 22) is how much more a joint counts."""
    miss = motion - truth
    world = [made - real for made, real in zip(_world(motion), _world(truth), strict=True)]
    velocity = [plane[:, 1:] - plane[:, :-1] for plane in world]
    speed = _length(*velocity)
    feet = torch.zeros(skeleton.COUNT, device=motion.device)
    feet[ft.CONTACT_JOINTS] = 1 / len(ft.CONTACT_JOINTS)
    frames = (
        WEIGHTS["world"] * (_length(*world) * (1 + pinned)).mean(-1)
        + WEIGHTS["pose"] * (_length(miss[..., ft.POSITIONS]).mean(-1) * 2 + _length(miss[..., 2]) / 4)
        + WEIGHTS["rotation"] * _length(miss[..., ft.ROTATIONS]).mean(-1)
        + WEIGHTS["contact"] * fn.binary_cross_entropy_with_logits(logits, contacts, reduction="none").mean(-1)
    )
    steps = (speed * (WEIGHTS["velocity"] / skeleton.COUNT + WEIGHTS["feet"] * feet)).sum(-1)
    bends = WEIGHTS["acceleration"] * _length(*(plane[:, 1:] - plane[:, :-1] for plane in velocity)).mean(-1)
    around = torch.maximum(weight[:, 1:], weight[:, :-1])
    return (
        (frames * weight).mean()
        + (steps * around).mean()
        + (bends * torch.maximum(around[:, 1:], around[:, :-1])).mean()
    )
