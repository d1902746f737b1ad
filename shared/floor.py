"""Where the floor is, judged by where the feet rest."""

import numpy as np

from . import skeleton
from .skeleton import Motion

MOST_SAMPLES = 80


def floor_samples(count: int) -> np.ndarray:
    """Which of an action's key poses to look at: an even spread of them, each with its successor for speed."""
    chosen = np.linspace(0, count - 1, min(count, MOST_SAMPLES)).round().astype(int)
    return np.union1d(chosen, np.minimum(chosen + 1, count - 1))


def planted_height(keys: Motion, seconds: np.ndarray, standing: float) -> float:
    """The height of a planted ball of the foot, from key poses at `seconds`.

    `standing` is its height when the character stands on the world's origin, which is the answer for an action
    that never touches down.
    """
    size = skeleton.size_of(keys.offsets)
    balls = keys.positions()[:, skeleton.BALLS]
    speed = np.linalg.norm(np.diff(balls, axis=0), axis=-1) / np.diff(seconds)[:, None] / size
    still = np.pad(speed < 0.3, ((1, 0), (0, 0))) | np.pad(speed < 0.3, ((0, 1), (0, 0)))
    flat = keys.rotations[:, skeleton.ANKLES, 2, 2] > np.cos(np.radians(35))
    lowest = float(np.quantile(balls[..., 2].min(1), 0.1, method="lower"))
    resting = (still | flat) & (balls[..., 2] < lowest + 0.04 * size)
    if (resting & still).any():
        resting &= still
    if resting.any():
        return float(np.quantile(balls[resting, 2], 0.5, method="lower"))
    return lowest if still.any() else min(lowest, standing)


def is_standing(motion: Motion, planted: float) -> np.ndarray:
    """Frames (T,) in which both feet are flat on the floor, side by side: a pose that a person can hold."""
    size = skeleton.size_of(motion.offsets)
    balls = motion.positions()[:, skeleton.BALLS]
    flat = motion.rotations[:, skeleton.ANKLES, 2, 2] > np.cos(np.radians(20))
    stride = ((balls[:, 0] - balls[:, 1]) * motion.rotations[:, skeleton.PELVIS, :, 1]).sum(-1)
    return (flat & (abs(balls[..., 2] - planted) < 0.025 * size)).all(1) & (abs(stride) < 0.25 * size)
