"""What each training window shows the network: every use that the one prior is meant for."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from motionfill.model import features as ft
from motionfill.model.conditions import Conditions
from motionfill.model.cues import STYLES
from motionfill.model.network import TOKEN
from motionfill.shared import skeleton
from motionfill.training.windows import Drawn

SHARES = {"gap": 0.64, "blocking": 0.21, "open end": 0.06, "no keys": 0.02, "pins": 0.07}
ACTION_SHARE = 0.25  # of the windows that were not sought for their action
STYLE_SHARES = (0, 0, 0, 0, 0.15, 0.15, 0.4, 0.8)  # a window is told each part of its style with one of these odds
_PINNED = [*skeleton.WRISTS * 4, *skeleton.ANKLES * 2, skeleton.HEAD, skeleton.PELVIS, *range(skeleton.COUNT)]


def _context(limit: int, rng: np.random.Generator) -> int:
    """Known frames on one side of a gap."""
    draw = rng.random()
    return min(1 if draw < 0.47 else 10 if draw < 0.82 else int(rng.integers(2, 10)), max(limit, 1))


def _keys(task: str, length: int, rng: np.random.Generator) -> np.ndarray:
    """The known frames (T, 3) of travel, yaw and pose."""
    first = int(rng.integers(TOKEN))
    last = length - 1 - int(rng.integers(TOKEN if rng.random() < 0.6 else 2 * TOKEN - 1))
    pose = np.zeros(length, bool)
    room = (last - first - 1) // 2
    if task != "no keys":
        pose[first : first + _context(room, rng)] = True
        pose[last + 1 - _context(room, rng) : last + 1] = True
    if task == "open end":
        pose[slice(length // 2, None) if rng.random() < 0.8 else slice(length // 2)] = False
        if not pose.any():
            pose[first] = True
    if task == "blocking" or (task == "pins" and rng.random() < 0.3):
        spans = max(2, round((last - first) / np.exp(rng.uniform(np.log(10), np.log(45)))))
        times = first + (np.arange(1, spans) + rng.uniform(-0.3, 0.3, spans - 1)) * (last - first) / spans
        for time in times.astype(int):
            pose[time : time + (1 if rng.random() < 0.93 else rng.integers(2, 8))] = True

    known = np.repeat(pose[:, None], 3, 1)
    if task == "no keys":
        known[first, :2] = True
    if rng.random() < {"open end": 0.8, "no keys": 0.6, "pins": 0.2}.get(task, 0.08 * (length > 40)):
        steps = [1, 15, 30, length, length, length] if task in ("open end", "no keys") else [1, 12, 14, 16, 18, 24]
        known[last :: -int(rng.choice(steps)), : rng.integers(1, 3)] = True
    return known


def draw_conditions(values: Tensor, offsets: Tensor, rng: np.random.Generator) -> Conditions:
    count, length = values.shape[:2]
    tasks = rng.choice(list(SHARES), count, p=list(SHARES.values()))
    known = torch.from_numpy(np.stack([_keys(task, length, rng) for task in tasks]))
    pins = torch.zeros(count, length, skeleton.COUNT, 3)
    pinned = torch.zeros(count, length, skeleton.COUNT, dtype=torch.bool)
    for row in np.flatnonzero(tasks == "pins"):
        pins[row] = ft.world_positions(values[row])
        for joint in rng.choice(_PINNED, rng.integers(1, 4)):
            start, stop = np.sort(rng.integers(length, size=2))
            pinned[row, start : (start, stop, length)[rng.integers(3)] + 1, joint] = True
    return replace(Conditions.from_keys(values, known, offsets), pins=pins, pinned=pinned)


def draw_actions(drawn: Drawn, made: np.ndarray, rng: np.random.Generator) -> Tensor:
    """The action cues (B, T, A): at most one action to a window, on all or some of the frames that show it.

    A window that was chosen for its action always shows it, so that seeking leaves uncued samples as they were.
    """
    count, length = made.shape
    shares = (drawn.actions & made[..., None]).sum(1) ** 0.3
    chosen = np.where(drawn.sought >= 0, drawn.sought, (shares * rng.random(shares.shape)).argmax(1))
    cued = (drawn.sought >= 0) | (rng.random(count) < ACTION_SHARE)
    reach = np.where(rng.random(count) < 0.6, 1, rng.uniform(0.15, 0.4, count))
    frames = np.abs(np.linspace(-0.5, 0.5, length) - rng.uniform(-0.1, 0.1, (count, 1))) < reach[:, None]
    which = (np.arange(shares.shape[1]) == chosen[:, None]) & cued[:, None]
    return torch.from_numpy(drawn.actions & frames[..., None] & which[:, None])


def draw_styled(count: int, rng: np.random.Generator) -> Tensor:
    """Which parts of its style (B, STYLES) each window is told."""
    return torch.from_numpy(rng.random((count, len(STYLES))) < rng.choice(STYLE_SHARES, (count, 1)))
