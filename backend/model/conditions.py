"""What is known about a window, and the base curve and residual scale that follow from it.

motion = base + scale * residual. The scale is zero on exact keys, so the network cannot move them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as fn

from motionfill.model import features as ft
from motionfill.shared import skeleton
from motionfill.shared.actions import ACTIONS

TOKEN = 4  # frames
MAX_FRAMES = 144  # a 4 s gap with context on both sides
FAR = 1e4  # frames to a key that does not exist
PATH_FADE, POSE_FADE = 12.0, 5.0  # frames over which a key's tangent gives way to the straight line
NOISY_GAIN = 4  # a measurement misses its smoothed self by much less than a pin misses the base
TIMING = 41  # width of `Layout.timing`


@dataclass(frozen=True)
class Conditions:
    """A batch of windows. Whatever lies in `values` and `pins` outside their masks is never read."""

    values: Tensor  # (B, T, CHANNELS)
    known: Tensor  # (B, T, 3) bool: travel, yaw, pose. Travel and yaw need at least one frame.
    offsets: Tensor  # (B, 22, 3)
    pins: Tensor  # (B, T, 22, 3) world positions of single joints
    pinned: Tensor  # (B, T, 22) bool
    noise: Tensor  # (B, T, 22) how far a known joint may be off, in metres; zero for exact keys
    hints: Tensor  # (B, T, A) the action cues that the animator asked for

    @staticmethod
    def from_keys(values: Tensor, known: Tensor, offsets: Tensor) -> "Conditions":
        nothing = values.new_zeros(*values.shape[:2], skeleton.COUNT)
        pins, hints = nothing[..., None].expand(-1, -1, -1, 3), values.new_zeros(*values.shape[:2], len(ACTIONS))
        return Conditions(values, known, offsets, pins, nothing.bool(), nothing, hints)

    def _timed(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in vars(self).items() if name != "offsets"}

    def during(self, rows: slice) -> "Conditions":
        return replace(self, **{name: tensor[:, rows] for name, tensor in self._timed().items()})

    def padded(self, fronts: Sequence[int]) -> "Conditions":
        """The batch once for each number of unknown frames in front, all made up to one whole number of tokens."""
        length = self.known.shape[1]
        total = -(-(length + max(fronts)) // TOKEN) * TOKEN

        def pad(tensor: Tensor) -> Tensor:
            others = (0, 0) * (tensor.ndim - 2)
            return torch.cat([fn.pad(tensor, (*others, ahead, total - length - ahead)) for ahead in fronts])

        timed = {name: pad(tensor) for name, tensor in self._timed().items()}
        return replace(self, offsets=self.offsets.repeat(len(fronts), 1, 1), **timed)

    def to(self, device: torch.device) -> "Conditions":
        return Conditions(*(tensor.to(device) for tensor in vars(self).values()))

    def mirrored(self) -> "Conditions":
        joints = list(skeleton.MIRROR)
        return replace(
            self,
            values=ft.mirror(self.values),
            offsets=ft.mirror_joints(self.offsets),
            pins=ft.mirror_joints(self.pins),
            pinned=self.pinned[..., joints],
            noise=self.noise[..., joints],
        )


@dataclass(frozen=True)
class Layout:
    """A window made ready for the network."""

    base: Tensor  # (B, T, CHANNELS)
    scale: Tensor  # (B, T, 3) for travel, yaw and pose
    span: Tensor  # (B, T) frames between the full poses on either side; an open end counts as four times its reach
    timing: Tensor  # (B, T, TIMING) where each frame lies among the keys, in time and on the ground
    pin_rows: Tensor  # (R,) the windows that have pins or noisy keys
    pull: Tensor  # (R, T, 22, 3) toward the pins from the curve through the keys, in the base's heading
    conditions: Conditions

    def motion(self, residual: Tensor) -> Tensor:
        return compose(self.base, self.scale, residual)

    def residual(self, motion: Tensor) -> Tensor:
        scaled = _by_group(motion - self.base, (self.scale > 0) / self.scale.clamp(min=1e-6))
        return torch.cat([ft.turn(scaled[..., ft.TRAVEL], -self.base[..., ft.YAW]), scaled[..., 2:]], -1)

    def free(self, residual: Tensor) -> Tensor:
        """The residual, zeroed where it has no effect."""
        return _by_group(residual, self.scale > 0)


_GROUPS = (ft.TRAVEL, ft.YAW, ft.POSE)


def _by_group(values: Tensor, factors: Tensor) -> Tensor:
    return torch.cat([values[..., group] * factors[..., index, None] for index, group in enumerate(_GROUPS)], -1)


def compose(base: Tensor, scale: Tensor, residual: Tensor) -> Tensor:
    """Features from a residual, whose travel is in the base's heading."""
    travel = ft.turn(residual[..., ft.TRAVEL], base[..., ft.YAW])
    return base + _by_group(torch.cat([travel, residual[..., 2:]], -1), scale)


def _distances(known: Tensor) -> tuple[Tensor, Tensor]:
    """Frames back to the last key and on to the next (B, T): zero on a key, about FAR without one."""
    time = torch.arange(known.shape[1], device=known.device, dtype=torch.float32)
    last = torch.where(known, time, -FAR).cummax(1).values
    following = torch.where(known, time, FAR).flip(1).cummin(1).values.flip(1)
    return time - last, following - time


def _pick(rows: Tensor, step: Tensor) -> Tensor:
    """For each frame, the row of `rows` (B, T, N) that lies `step` (B, T) frames away, clamped to the window."""
    count, length = step.shape
    index = (torch.arange(length, device=step.device) + step.long()).clamp(0, length - 1)
    index = index + torch.arange(count, device=step.device)[:, None] * length
    return rows.reshape(count * length, -1).index_select(0, index.flatten()).view(count, length, -1)


def _curve_weights(back: Tensor, ahead: Tensor, fade: float) -> Tensor:
    """Weights (B, T, T) of the keys in a C1 curve through them whose tangents fade into the straight line."""
    count, length = back.shape
    eye = torch.eye(length, device=back.device).expand(count, -1, -1).contiguous()
    none = torch.full_like(back[:, :1], FAR)
    before, after = torch.cat([none, back[:, :-1] + 1], 1), torch.cat([ahead[:, 1:] + 1, none], 1)
    # A key's tangent is a mean of the slopes to its neighbours, dominated by the nearer one.
    left, right = (before < FAR / 2) / before**2, (after < FAR / 2) / after**2
    total = (left + right).clamp(min=1e-9)
    tangents = (eye - _pick(eye, -before)) * (left / total / before)[..., None]
    tangents += (_pick(eye, after) - eye) * (right / total / after)[..., None]

    has_last, has_next = back < FAR / 2, ahead < FAR / 2
    closed, width = has_last & has_next, (back + ahead).clamp(min=1)
    share = torch.where(closed, back / width, has_next.float())
    leaving = has_last * fade * (1 - torch.exp(-back / fade)) * (1 - share) ** 2
    arriving = has_next * fade * (1 - torch.exp(-ahead / fade)) * share**2
    slope = closed * (arriving - leaving) / width
    return (
        _pick(eye, -back) * (has_last * (1 - share) - slope)[..., None]
        + _pick(eye, ahead) * (share + slope)[..., None]
        + _pick(tangents, -back) * leaving[..., None]
        - _pick(tangents, ahead) * arriving[..., None]
    )


def _timing(base: Tensor, known: Tensor, scale: Tensor, distances: list[tuple[Tensor, Tensor]]) -> Tensor:
    travel, yaw = base[..., ft.TRAVEL], base[..., ft.YAW]
    window_yaw = yaw - yaw.mean(1, keepdim=True)
    parts = [known.float(), scale.clamp(max=4), window_yaw.sin(), window_yaw.cos()]
    for group, (back, ahead) in enumerate(distances):
        for frames, direction in ((back, -1), (ahead, 1)):
            exists = (frames < FAR / 2)[..., None]
            if group == 0:
                to_key = ft.turn(_pick(travel, direction * frames) - travel, -yaw)
                parts += [exists * torch.asinh(2 * to_key), exists * to_key * 30 / (frames[..., None] + 4)]
            if group == 1:
                to_key = _pick(yaw, direction * frames) - yaw
                parts += [exists * torch.asinh(2 * to_key), exists * to_key.sin()]
            reaches = frames.new_tensor([2, 5, 12, 30, 80] if group == 2 else [12, 80])
            parts.append(2 * torch.exp(-frames[..., None] / reaches))
    back, ahead = distances[2]
    phase = (back / (back + ahead).clamp(min=1))[..., None] * torch.pi
    return torch.cat([*parts, phase.cos(), phase.sin(), (2 * phase).sin()], -1)


def _pull(given: Conditions, rows: Tensor, base: Tensor) -> tuple[Tensor, Tensor]:
    """How far noisy pins lie from `base`, and how far exact ones do, eased to nothing at the key poses."""
    pinned, keyed, exact = given.pinned[rows], given.known[rows, :, 2:], given.noise[rows] == 0
    away = ft.turn(given.pins[rows] - ft.world_positions(base), -base[..., None, ft.YAW])
    held = torch.where((pinned & exact & ~keyed)[..., None], away, 0).transpose(1, 2).flatten(0, 1)
    back, ahead = _distances((pinned | keyed).transpose(1, 2).flatten(0, 1))
    share = (0.5 - 0.5 * torch.cos(torch.pi * back / (back + ahead).clamp(min=1)))[..., None]
    eased = torch.lerp(_pick(held, -back), _pick(held, ahead), share).unflatten(0, (len(rows), -1)).transpose(1, 2)
    return torch.where((pinned & ~exact)[..., None], NOISY_GAIN * away, 0), eased


def lay_out(conditions: Conditions, mean: Tensor) -> Layout:
    """`mean` (CHANNELS,) is the base of a window with no key pose."""
    known, noise = conditions.known, conditions.noise.mean(-1)
    distances = [_distances(known[..., group]) for group in range(3)]
    bases = []
    for index, (group, fade) in enumerate(zip(_GROUPS, (PATH_FADE, PATH_FADE / 2, POSE_FADE), strict=True)):
        weights = _curve_weights(*distances[index], fade)
        keys = torch.where(known[..., index, None], conditions.values[..., group] - mean[group], 0)
        bases.append(weights @ keys)
    base = torch.cat(bases, -1) + mean
    rows = (conditions.pinned | (conditions.noise > 0)).flatten(1).any(1).nonzero()[:, 0]
    pull = base.new_zeros(0, base.shape[1], skeleton.COUNT, 3)
    if len(rows):
        measured, eased = _pull(conditions, rows, base[rows])
        base[rows, :, ft.POSITIONS] += eased.flatten(2)
        pull = measured + eased

    travel, yaw, pose = (back * ahead / (back + ahead).clamp(min=1) for back, ahead in distances)
    scale = torch.stack([travel / 12, yaw / (yaw / 2 + 9), pose / (pose + 6)], -1)
    scale = torch.hypot(scale, noise.sqrt()[..., None].expand_as(scale))
    back, ahead = distances[2]
    span = torch.where(back + ahead < FAR / 2, back + ahead, 4 * torch.minimum(back, ahead).clamp(max=MAX_FRAMES))
    return Layout(base, scale, span, _timing(base, known, scale, distances), rows, pull, conditions)
