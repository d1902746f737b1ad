"""The canonical skeleton: SMPL's first 22 joints, in metres, Z up.

With all rotations at identity it stands in a T-pose facing -Y, its left hand toward +X.
"""

from dataclasses import dataclass, replace

import numpy as np

JOINTS = (
    "pelvis", "l_hip", "r_hip", "spine1", "l_knee", "r_knee", "spine2", "l_ankle", "r_ankle", "spine3", "l_foot",
    "r_foot", "neck", "l_collar", "r_collar", "head", "l_shoulder", "r_shoulder", "l_elbow", "r_elbow", "l_wrist",
    "r_wrist",
)  # fmt: skip
PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19)
MIRROR = (0, 2, 1, 3, 5, 4, 6, 8, 7, 9, 11, 10, 12, 14, 13, 15, 17, 16, 19, 18, 21, 20)
COUNT = len(JOINTS)

# Pairs are (left, right), and are lists so that they index arrays.
PELVIS, CHEST, NECK, HEAD = 0, 9, 12, 15
SPINE = [3, 6, 9]
HIPS, KNEES, ANKLES, BALLS = [1, 2], [4, 5], [7, 8], [10, 11]
COLLARS, SHOULDERS, ELBOWS, WRISTS = [13, 14], [16, 17], [18, 19], [20, 21]

FPS = 30.0  # the rate the prior works at
LEG_LENGTH = 0.82  # thigh plus shin; every character is scaled to this
BALL_HEIGHT = 0.025  # of a planted ball of the foot above the floor, in capture
ELBOW_HINGE = np.array([0, -0.5, -0.866])  # of the left arm in capture; the right one's is opposite

_LEFT_AND_CENTRE = {
    "l_hip": (0.089, -0.047, -0.097), "l_knee": (0, 0, -0.397), "l_ankle": (0, 0, -0.423),
    "l_foot": (0, -0.133, -0.03), "spine1": (0, 0, 0.115), "spine2": (0, 0, 0.115), "spine3": (0, 0, 0.115),
    "neck": (0, 0, 0.095), "head": (0, 0, 0.095), "l_collar": (0.045, 0.01, 0.074), "l_shoulder": (0.135, 0, 0),
    "l_elbow": (0.286, 0, 0), "l_wrist": (0.19, 0, 0), "pelvis": (0, 0, 0),
}  # fmt: skip
# An average actor's bones (22, 3).
TYPICAL_OFFSETS = np.array(
    [
        np.multiply(_LEFT_AND_CENTRE[JOINTS[MIRROR[joint]]], (-1, 1, 1)) if name[:2] == "r_" else _LEFT_AND_CENTRE[name]
        for joint, name in enumerate(JOINTS)
    ]
)


def _ancestry() -> np.ndarray:
    table = np.eye(COUNT)
    for joint in range(1, COUNT):
        table[joint] += table[PARENTS[joint]]
    return table


ANCESTRY = _ancestry()  # [a, b] is 1 where b is a or one of its ancestors
CARRIERS = [max(parent, 0) for parent in PARENTS]  # whose rotation turns each joint's offset


def leg_length(offsets: np.ndarray) -> float:
    return float(np.linalg.norm(offsets[KNEES + ANKLES], axis=-1).sum() / 2)


def size_of(offsets: np.ndarray) -> float:
    """Beside the canonical character."""
    return leg_length(offsets) / LEG_LENGTH


@dataclass(frozen=True)
class Motion:
    """A character moving, on the canonical skeleton."""

    offsets: np.ndarray  # (22, 3) rest offset of each joint from its parent; the pelvis's is zero
    root: np.ndarray  # (T, 3) pelvis position
    rotations: np.ndarray  # (T, 22, 3, 3) in world space

    def __len__(self) -> int:
        return len(self.root)

    def __getitem__(self, frames: slice | np.ndarray | list[int]) -> "Motion":
        return replace(self, root=self.root[frames], rotations=self.rotations[frames])

    def positions(self) -> np.ndarray:
        """World positions of the joints (T, 22, 3)."""
        bones = (self.rotations[:, CARRIERS] @ self.offsets[..., None])[..., 0]
        return self.root[:, None] + ANCESTRY @ bones

    def local_rotations(self) -> np.ndarray:
        """Rotations relative to each joint's parent (T, 22, 3, 3)."""
        local = self.rotations[:, CARRIERS].swapaxes(-1, -2) @ self.rotations
        local[:, PELVIS] = self.rotations[:, PELVIS]
        return local

    @staticmethod
    def from_local(offsets: np.ndarray, root: np.ndarray, local: np.ndarray) -> "Motion":
        rotations = local.copy()
        for joint in range(1, COUNT):
            rotations[:, joint] = rotations[:, PARENTS[joint]] @ local[:, joint]
        return Motion(offsets, root, rotations)

    @staticmethod
    def joined(parts: "list[Motion]") -> "Motion":
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in ("root", "rotations"))
        return Motion(parts[0].offsets, *arrays)

    def mirrored(self) -> "Motion":
        """Across the plane x = 0, with left and right swapped."""
        flip, joints = np.array([-1.0, 1, 1]), list(MIRROR)
        return Motion(self.offsets[joints] * flip, self.root * flip, self.rotations[:, joints] * np.outer(flip, flip))

    def scaled(self, factor: float) -> "Motion":
        return replace(self, offsets=self.offsets * factor, root=self.root * factor)
