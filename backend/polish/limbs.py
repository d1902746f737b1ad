"""Inverse kinematics for legs and arms, without knee pops."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from motionfill.polish.solver import Wish, solve, solve_above, through_fixed
from motionfill.shared import rotations as rot
from motionfill.shared import skeleton
from motionfill.shared.skeleton import Motion

COMFORTABLE = 0.992  # of a leg's full length; the pelvis comes down rather than stretch a planted leg further
STRAIGHTEST = np.radians(2)  # a knee never bends less, unless its keys do
KNEE_SMOOTHNESS = 5e-3  # m² of foot error that is worth 1 rad² of bend in a knee's correction


class Limb(NamedTuple):
    top: int
    middle: int
    end: int
    hinge: np.ndarray  # what the middle joint bends about, in the top one's frame


LEGS = [Limb(*joints, np.eye(3)[0]) for joints in zip(skeleton.HIPS, skeleton.KNEES, skeleton.ANKLES, strict=True)]
ARMS = [
    Limb(skeleton.SHOULDERS[side], skeleton.ELBOWS[side], skeleton.WRISTS[side], sign * skeleton.ELBOW_HINGE)
    for side, sign in enumerate((1, -1))
]


def lower_pelvis(motion: Motion, ankles: np.ndarray, planted: np.ndarray, fixed: np.ndarray) -> Motion:
    """Bring planted ankles (T, 2, 3) within reach. Lifting the heels instead would put the character on tiptoe."""
    joints = motion.positions()
    full = np.linalg.norm(motion.offsets[[skeleton.KNEES, skeleton.ANKLES]], axis=-1).sum(0)
    usual = np.maximum(
        np.linalg.norm(joints[:, skeleton.HIPS] - joints[:, skeleton.ANKLES], axis=-1), COMFORTABLE * full
    )
    leg = joints[:, skeleton.HIPS] - ankles
    upright = np.maximum(leg[..., 2] / np.linalg.norm(leg, axis=-1), 0)
    drop = ((np.linalg.norm(leg, axis=-1) - usual).clip(0, 0.08) * upright * planted).max(1, keepdims=True)
    lowered = solve(fixed, 1, Wish(0, 1 + 60 * (drop[:, 0] > 1e-3), drop), Wish(1, 4), Wish(2, 30))
    return replace(motion, root=motion.root - lowered * (0, 0, 1))


def reach(motion: Motion, limb: Limb, ankle: np.ndarray, fixed: np.ndarray) -> None:
    """Turn a leg, in place, to bring the ankle to (T, 3). The foot keeps its world rotation. Likewise an arm."""
    hip, knee = limb.top, limb.middle
    thigh = motion.rotations[:, hip] @ motion.offsets[knee]
    shin = motion.rotations[:, knee] @ motion.offsets[limb.end]
    wanted = ankle - motion.positions()[:, hip]

    # The plane of a nearly straight leg is noise, so there the thigh's own sideways axis is the hinge.
    sideways, normal = motion.rotations[:, hip] @ limb.hinge, np.cross(rot.unit(thigh), rot.unit(shin))
    axis = rot.unit(0.15 * sideways + normal * (4 * rot.dot(sideways, normal)).clip(0, 1))
    a, b = (part - axis * rot.dot(axis, part) for part in (thigh, shin))
    product = np.maximum(np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1), 1e-9)
    bend = np.arctan2(rot.dot(axis, np.cross(a, b)), rot.dot(a, b))[:, 0]
    growth = (rot.dot(wanted, wanted) - rot.dot(thigh + shin, thigh + shin))[:, 0] / 2 / product
    exact = np.arccos((np.cos(bend) + growth).clip(-0.97, 1))

    # A millimetre of reach swings a straight knee by degrees. Weighing each frame's angle by how far it moves the
    # foot keeps bent knees exact and lets straight ones be smooth.
    leverage = product * np.sin(np.maximum((exact + bend) / 2, 0.06)) / np.linalg.norm(wanted, axis=-1).clip(0.2)
    wishes = Wish(0, leverage**2, (exact - bend)[:, None]), Wish(1, KNEE_SMOOTHNESS), Wish(2, KNEE_SMOOTHNESS)
    straightest = through_fixed(np.minimum(bend, STRAIGHTEST), fixed, min(bend.min(), STRAIGHTEST))
    flex = rot.from_rotvec(axis * solve_above((straightest - bend)[:, None], 0.05, fixed, *wishes))
    swing = rot.between(thigh + rot.rotate(flex, shin), wanted)
    motion.rotations[:, hip] = swing @ motion.rotations[:, hip]
    motion.rotations[:, knee] = swing @ flex @ motion.rotations[:, knee]
