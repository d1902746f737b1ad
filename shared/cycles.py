"""Cycles: motion that is keyed in place, and motion that loops."""

from dataclasses import replace

import numpy as np

from . import rotations as rot
from . import skeleton
from .skeleton import Motion

STAYS_WITHIN = 0.25  # m at the canonical size, for the pelvis of a cycle in place
STRIDE = 0.2  # m between the feet, along the way of travel
LONGEST_STEP = 1.0  # s between two key poses of a cycle
SLOWEST = 0.25  # m/s


def treadmill(keys: Motion, seconds: np.ndarray, sure: bool) -> np.ndarray:
    """The velocity (3,) at which key poses that stay in place pretend to travel, or zero.

    Unless the animator is `sure`, it takes a whole cycle, since one change of stance is no walk.
    """
    size, still = skeleton.size_of(keys.offsets), np.zeros(3)
    if np.ptp(keys.root[:, :2], axis=0).max() > STAYS_WITHIN * size:
        return still
    balls, back = keys.positions()[:, skeleton.BALLS] / size, keys.rotations[:, skeleton.PELVIS, :, 1].mean(0)
    steps, heights = np.diff(balls, axis=0) * (1, 1, 0), (balls[1:] + balls[:-1])[..., 2] / 2
    # The lower foot carries the body. Between two contact poses neither is lower, and the character goes forward.
    bearing = np.where(np.ptp(heights, axis=1) > 0.02, heights.argmin(1), (steps @ back).argmax(1))
    carried = steps[np.arange(len(steps)), bearing]
    brief = np.diff(seconds) < LONGEST_STEP
    carried = carried * brief[:, None]
    lengths, way = np.linalg.norm(carried, axis=-1), -rot.unit(carried.sum(0))
    moving = lengths > 0.03 * np.diff(seconds)
    if not moving.any() or -carried.sum(0) @ way < 0.7 * lengths.sum():
        return still
    lead = (balls[:, 0] - balls[:, 1]) @ way
    changes = np.count_nonzero(np.diff(np.sign((lead - lead.mean())[abs(lead - lead.mean()) > STRIDE])))
    velocity = -carried[moving].sum(0) / np.diff(seconds)[moving].sum()
    return velocity * size if np.linalg.norm(velocity) > SLOWEST and changes >= (0 if sure else 2) else still


def carried(motion: Motion, source: Motion, target: Motion) -> Motion:
    """The motion turned and moved over the ground, as from one single pose to another."""
    turn = rot.about_axis(2, rot.heading(target.rotations[:, 0] @ rot.transpose(source.rotations[:, 0]))[0])
    root = (motion.root - source.root * (1, 1, 0)) @ turn.T + target.root * (1, 1, 0)
    return replace(motion, root=root, rotations=turn @ motion.rotations)
