"""Rotations as the numbers an animator keys, in Blender's rotation modes, and free of flips.

Every rotation has two spellings (q and -q, or two Euler triples), and angles repeat every turn. Any spelling is
`sign * values + offset` of any other, so whole curves can be respelled without changing a pose.
"""

import numpy as np

from . import rotations as rot


def to_channels(matrices: np.ndarray, mode: str) -> np.ndarray:
    if mode == "QUATERNION":
        return rot.to_quaternion(matrices)
    if mode == "AXIS_ANGLE":
        vectors = rot.to_rotvec(matrices)
        angle = np.linalg.norm(vectors, axis=-1, keepdims=True)
        return np.concatenate([angle, np.where(angle > 1e-9, rot.unit(vectors), (0, 1, 0))], -1)
    return rot.to_euler(matrices, mode)


def from_channels(values: np.ndarray, mode: str) -> np.ndarray:
    if mode == "QUATERNION":
        return rot.from_quaternion(values)
    if mode == "AXIS_ANGLE":
        return rot.from_rotvec(values[..., :1] * rot.unit(values[..., 1:]))
    return rot.from_euler(values, mode)


def respell(values: np.ndarray, mode: str, joined: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
    """The sign and offset (T, C) that bring each row of `values` nearest the row before. The first row stays.

    A row (T,) that is not `joined` to the one before is spelled as that one is, however far apart they are.
    """
    width = values.shape[1]
    if mode in ("QUATERNION", "AXIS_ANGLE"):
        other_sign, other_offset = -np.ones(width), np.zeros(width)
        angles = (np.arange(width) == 0) & (mode == "AXIS_ANGLE")
    else:
        other_sign, other_offset = np.where(np.arange(width) == "XYZ".index(mode[1]), -1.0, 1.0), np.full(width, np.pi)
        angles = np.ones(width, bool)

    def distance(rows: np.ndarray) -> np.ndarray:
        step = rows[1:] - values[:-1]
        return ((step - angles * rot.TAU * np.round(step / rot.TAU)) ** 2).sum(-1)

    swaps = np.append(False, distance(values * other_sign + other_offset) < distance(values)) & joined
    swapped = (np.cumsum(swaps) % 2 == 1)[:, None]
    sign, offset = np.where(swapped, other_sign, 1), swapped * other_offset
    turns = np.round(np.diff(sign * values + offset, axis=0, prepend=values[:1]) / rot.TAU)
    return sign, offset - angles * rot.TAU * (turns.T * joined).T.cumsum(0)
