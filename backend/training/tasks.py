"""What each training window shows the network: every use that the one prior is meant for."""

import numpy as np
import torch
from torch import Tensor

from motionfill.model import features as ft
from motionfill.model.conditions import Conditions
from motionfill.model.network import TOKEN
from motionfill.shared import skeleton

SHARES = {"gap": 0.62, "blocking": 0.21, "open end": 0.06, "no keys": 0.02, "pins": 0.05, "noisy": 0.04}
_PINNED = [*skeleton.WRISTS * 4, *skeleton.ANKLES * 2, skeleton.HEAD, skeleton.PELVIS, *range(skeleton.COUNT)]


def _context(limit: int, rng: np.random.Generator) -> int:
    """Known frames on one side of a gap."""
    draw = rng.random()
    return min(1 if draw < 0.47 else 10 if draw < 0.82 else int(rng.integers(2, 10)), max(limit, 1))


def _keys(task: str, length: int, rng: np.random.Generator) -> np.ndarray:
    """The known frames (T, 3) of travel, yaw and pose."""
    first, last = (
        int(rng.integers(TOKEN)),
        length - 1 - int(rng.integers(TOKEN if rng.random() < 0.6 else 2 * TOKEN - 1)),
    )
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
    if task == "noisy":
        pose[:: rng.choice([1, 1, 1, 3, 15])] = True

    known = np.repeat(pose[:, None], 3, 1)
    if task == "no keys":
        known[first, :2] = True
    if rng.random() < {"open end": 0.8, "no keys": 0.6, "pins": 0.2}.get(task, 0.01):
        known[last :: -int(rng.choice([1, 15, 30, length, length, length])), : rng.integers(1, 3)] = True
    return known


def _corrupt(values: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Jitter of a random strength for each joint, white plus slow. Returns the values and that strength (T, 22)."""

    def wobble(channels: int) -> Tensor:
        white, slow = torch.randn(2, len(values) + 8, channels, generator=generator)
        share = torch.rand(1, generator=generator)
        return white[8:] * share.sqrt() + slow.unfold(0, 9, 1).sum(-1) / 3 * (1 - share).sqrt()

    level = 0.003 * 20 ** torch.rand(1, generator=generator)
    joints = level * torch.exp(0.4 * torch.randn(skeleton.COUNT, generator=generator))
    spread = torch.cat([level.expand(3), joints.repeat_interleave(3), 3 * joints[ft.ROTATED].repeat_interleave(6)])
    return values + wobble(ft.CHANNELS) * spread, joints.expand(len(values), -1)


def draw_conditions(
    values: Tensor, offsets: Tensor, rng: np.random.Generator, generator: torch.Generator
) -> Conditions:
    count, length = values.shape[:2]
    tasks = rng.choice(list(SHARES), count, p=list(SHARES.values()))
    known = torch.from_numpy(np.stack([_keys(task, length, rng) for task in tasks]))
    shown = values.clone()
    pins = torch.zeros(count, length, skeleton.COUNT, 3)
    pinned = torch.zeros(count, length, skeleton.COUNT, dtype=torch.bool)
    noise = torch.zeros(count, length, skeleton.COUNT)
    for row in np.flatnonzero(tasks == "noisy"):
        # The base is smoothed, so the keys as they were measured come in as pins.
        shown[row], noise[row] = _corrupt(values[row], generator)
        pins[row], pinned[row] = ft.world_positions(shown[row]), known[row, :, 2:]
    for row in np.flatnonzero(tasks == "pins"):
        pins[row] = ft.world_positions(values[row])
        for joint in rng.choice(_PINNED, rng.integers(1, 4)):
            start, stop = np.sort(rng.integers(length, size=2))
            pinned[row, start : (start, stop, length)[rng.integers(3)] + 1, joint] = True
    return Conditions(shown, known, offsets, pins, pinned, noise)
