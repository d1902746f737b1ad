"""A frame of motion as the prior's channels.

Travel (x, y) and unwrapped yaw come first. Joint positions and 6D world rotations follow, with travel and yaw
taken out, so that they interpolate safely through any turn. Heights are above the floor.
"""

import numpy as np
import torch
from torch import Tensor

from motionfill.shared import skeleton
from motionfill.shared.rotations import about_axis, heading, unit
from motionfill.shared.skeleton import Motion

ROTATED = [joint for joint in range(skeleton.COUNT) if joint not in skeleton.BALLS]  # the capture's toes never bend
TRAVEL = slice(0, 2)
YAW = slice(2, 3)
POSITIONS = slice(3, 3 + 3 * skeleton.COUNT)
ROTATIONS = slice(POSITIONS.stop, POSITIONS.stop + 6 * len(ROTATED))
POSE = slice(POSITIONS.start, ROTATIONS.stop)
CHANNELS = ROTATIONS.stop
CONTACT_JOINTS = skeleton.ANKLES + skeleton.BALLS
CONTACT_MIRROR = [1, 0, 3, 2]
PLANTED_SPEED = 0.25  # m/s; a slower ankle or ball is in contact
_ROTATION_OF = [
    ROTATED.index(joint if joint in ROTATED else skeleton.PARENTS[joint]) for joint in range(skeleton.COUNT)
]


def turn(vectors: Tensor, angle: Tensor) -> Tensor:
    """Turn 2D or 3D vectors about Z. `angle` broadcasts against one component, last axis kept."""
    x, y, cos, sin = vectors[..., :1], vectors[..., 1:2], angle.cos(), angle.sin()
    x, y = cos * x - sin * y, sin * x + cos * y
    return torch.cat([x, y, vectors[..., 2:].expand(*x.shape[:-1], -1)], -1)


def split_heading(motion: Motion, yaw: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A motion's path (T, 4) as x, y, yaw, height, and its rotations (T, 20, 3, 3) with the yaw taken out."""
    if yaw is None:
        yaw = heading(motion.rotations[:, skeleton.PELVIS])
    path = np.column_stack([motion.root[:, :2], yaw, motion.root[:, 2]])
    return path, about_axis(2, -yaw)[:, None] @ motion.rotations[:, ROTATED]


def encode(path: Tensor, rotations: Tensor, offsets: Tensor) -> Tensor:
    """Features (B, T, CHANNELS) from batches of what `split_heading` gives and bone offsets (B, 22, 3)."""
    carriers = rotations[:, :, [_ROTATION_OF[joint] for joint in skeleton.CARRIERS]]
    bones = sum(carriers[..., axis] * offsets[:, None, :, None, axis] for axis in range(3))
    chain = torch.kron(torch.from_numpy(skeleton.ANCESTRY.T.copy()), torch.eye(3)).to(path)
    positions = torch.as_tensor(bones).flatten(2) @ chain
    positions[..., 2::3] += path[..., 3:]
    return torch.cat([path[..., :3], positions, rotations[..., ::2].flatten(2)], -1)


def encode_motion(motion: Motion, yaw: np.ndarray | None = None) -> Tensor:
    """Features (T, CHANNELS) of one motion."""
    arrays = (*split_heading(motion, yaw), motion.offsets)
    return encode(*(torch.tensor(array, dtype=torch.float32)[None] for array in arrays))[0]


def world_positions(features: Tensor) -> Tensor:
    """Joint positions (..., 22, 3)."""
    turned = turn(features[..., POSITIONS].unflatten(-1, (-1, 3)), features[..., None, YAW])
    return turned + torch.nn.functional.pad(features[..., None, TRAVEL], (0, 1))


def axes(features: Tensor) -> Tensor:
    """Each joint's X and Z axes (..., 22, 2, 3), in the heading's frame."""
    return features[..., ROTATIONS].unflatten(-1, (-1, 3, 2))[..., _ROTATION_OF, :, :].transpose(-1, -2)


def planted(features: Tensor) -> Tensor:
    """How surely each ankle and ball stands still (B, T, 4), at any height: many takes climb stairs."""
    feet = world_positions(features)[:, :, CONTACT_JOINTS]
    speed = torch.gradient(feet, dim=1)[0].norm(dim=-1) * skeleton.FPS
    return torch.sigmoid((PLANTED_SPEED - speed) / 0.04)


def world_rotations(features: np.ndarray) -> np.ndarray:
    """Joint rotations (T, 22, 3, 3): the nearest ones to the two stored axes, favouring neither."""
    x, z = unit(np.moveaxis(features[:, ROTATIONS].reshape(len(features), -1, 3, 2), -1, 0))
    middle, apart = unit(x + z), unit(x - z)
    x, z = unit(middle + apart), unit(middle - apart)
    return about_axis(2, features[:, YAW]) @ np.stack([x, np.cross(z, x), z], -1)[:, _ROTATION_OF]


def _mirror_table() -> tuple[Tensor, Tensor]:
    joints = np.array(skeleton.MIRROR)
    rotated = np.array([ROTATED.index(skeleton.MIRROR[joint]) for joint in ROTATED])
    source = [
        np.arange(3),
        POSITIONS.start + (joints[:, None] * 3 + np.arange(3)).ravel(),
        ROTATIONS.start + (rotated[:, None] * 6 + np.arange(6)).ravel(),
    ]
    sign = [np.array([-1, 1, -1]), np.tile([-1, 1, 1], len(joints)), np.tile([1, -1, -1, 1, -1, 1], len(rotated))]
    return torch.from_numpy(np.concatenate(source)), torch.from_numpy(np.concatenate(sign)).float()


_MIRROR_SOURCE, _MIRROR_SIGN = _mirror_table()


def mirror(features: Tensor) -> Tensor:
    """Swap left and right."""
    return features[..., _MIRROR_SOURCE.to(features.device)] * _MIRROR_SIGN.to(features.device)


def mirror_joints(vectors: Tensor) -> Tensor:
    """Swap left and right in a vector for each joint (..., 22, 3)."""
    return vectors[..., list(skeleton.MIRROR), :] * vectors.new_tensor([-1, 1, 1])
