"""Take the ground's shape out of the keys, so that motion is made on a flat floor, and put it back under the result."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import binary_closing, maximum_filter1d

from motionfill.polish.limbs import LEGS, lower_pelvis, reach
from motionfill.polish.solver import Wish, solve, solve_above
from motionfill.scene.surface import Surface
from motionfill.shared import rotations as rot
from motionfill.shared import skeleton
from motionfill.shared.skeleton import Motion
from motionfill.shared.spans import runs

FLAT = 0.003  # m; ground that strays less is left alone
STANCE_SPEED = 0.2  # m/s
STRIDE_REACH = 0.42  # m above and below the way's own level, within which a foot finds its tread
SHIFTS = np.array(sorted(np.linspace(-0.18, 0.18, 13), key=abs))  # m that a footprint may move, to fit on a tread
FOOTPRINT = np.array([-0.2, -0.12, -0.05, 0, 0.06])  # m ahead of the ball
HIGHER_FOOT = 0.2  # its share in the height of the pelvis
_UP, _FIRM = np.array([0, 0, 1.0]), 3000.0


@dataclass(frozen=True)
class Relief:
    """What the ground adds to a motion on a flat floor."""

    pelvis: np.ndarray  # (T, 3)
    balls: np.ndarray  # (T, 2, 3)
    tilts: np.ndarray  # (T, 2, 3) rotation vectors of the feet


def _pelvis_level(heights: np.ndarray) -> np.ndarray:
    """The lower foot must reach its tread; the higher one can bend its knee."""
    return heights.min(1) + HIGHER_FOOT * np.ptp(heights, axis=1)


def shaped(motion: Motion, relief: Relief, sign: int, stance: np.ndarray) -> Motion:
    """With the relief added, or for a `sign` of -1 taken out. The pelvis sinks to reach feet in `stance` (T, 2)."""
    loose, feet = np.zeros(len(motion), bool), [skeleton.ANKLES, skeleton.BALLS]
    balls = motion.positions()[:, skeleton.BALLS] + sign * relief.balls
    motion = Motion(motion.offsets, motion.root + sign * relief.pelvis, motion.rotations.copy())
    if max(abs(relief.balls - relief.pelvis[:, None]).max(), abs(relief.tilts).max() / 5) < FLAT:
        return motion
    motion.rotations[:, feet] = rot.from_rotvec(sign * relief.tilts)[:, None] @ motion.rotations[:, feet]
    ankles = balls - rot.rotate(motion.rotations[:, skeleton.ANKLES], motion.offsets[skeleton.BALLS])
    for _ in range(2 * stance.any()):
        motion = lower_pelvis(motion, ankles, stance, loose)
    for side in range(2):
        reach(motion, LEGS[side], ankles[:, side], loose)
    return motion


def _treads(
    surface: Surface, points: np.ndarray, level: np.ndarray, top: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The height and normal under points (..., 2 or 3), near `level` or up to `top`. With no tread, `level`."""
    probes = np.concatenate(
        [
            points[..., :2],
            np.broadcast_to((level if top is None else top) + STRIDE_REACH, points.shape[:-1])[..., None],
        ],
        -1,
    )
    heights, normals = surface.support(probes)
    found = heights > level - STRIDE_REACH
    return np.where(found, heights, level), np.where(found[..., None], normals, _UP)


def under_keys(surface: Surface, motion: Motion, given: np.ndarray, sole: float, level: np.ndarray) -> Relief:
    """The ground under the `given` frames (T, 2) of each foot. `level` (T,) is for feet that are over nothing."""
    balls = motion.positions()[:, skeleton.BALLS]
    heights, normals = surface.support(balls + 0.1 * _UP)
    heights = np.where(heights > level[:, None] - STRIDE_REACH, heights, level[:, None])
    found = np.dstack([heights, rot.to_rotvec(rot.between(_UP, normals))])
    for side in range(2):  # a foot in the air goes evenly from one tread to the next
        down = 1e-3 + 100 * np.exp(-(((balls[:, side, 2] - sole - heights[:, side]).clip(0) / 0.04) ** 2))
        wishes = Wish(0, down, found[:, side]), Wish(1, given[1:, side] & given[:-1, side])
        found[:, side] = solve(np.zeros(len(motion), bool), 4, *wishes)
    found[..., 0] += sole - skeleton.BALL_HEIGHT
    return Relief(_pelvis_level(found[..., 0])[:, None] * _UP, found[..., :1] * _UP, found[..., 1:])


def flattened(motion: Motion, relief: Relief, rows: np.ndarray) -> Motion:
    """The frames `rows` on a flat floor. The others are only lowered."""
    flat = replace(motion, root=motion.root - relief.pelvis, rotations=motion.rotations.copy())
    part = Relief(relief.pelvis[rows], relief.balls[rows], relief.tilts[rows])
    flat.rotations[rows] = shaped(motion[rows], part, -1, np.zeros(1)).rotations
    return flat


def _footprint(surface: Surface, ball: np.ndarray, forward: np.ndarray, level: np.ndarray, free: bool) -> np.ndarray:
    """The shift, with its height, and the tilt (6,) that rest a foot on one tread, with its toes clear of the next."""
    shifts = SHIFTS[: len(SHIFTS) if free else 1]
    points = ball + (shifts[:, None] + FOOTPRINT)[..., None] * forward
    heights, normals = _treads(surface, points, level)
    height, normal = heights[:, -2], normals[:, -2]
    above = heights - height[:, None] + FOOTPRINT * (normal @ forward / normal[:, 2])[:, None]
    costs = 3 * (above > 0.02).any(1) + (above < -0.02) @ (0.05, 0.15, 1, 0, 0.1) + 2 * abs(shifts)
    best = costs.argmin()
    return np.append(shifts[best] * forward + height[best] * _UP, rot.to_rotvec(rot.between(_UP, normal[best])))


def stances(motion: Motion) -> np.ndarray:
    """Whether each foot stands still (T, 2)."""
    feet = motion.positions()[:, [skeleton.ANKLES, skeleton.BALLS]]
    speed = np.linalg.norm(np.gradient(feet, axis=0), axis=-1).min(1) * skeleton.FPS
    still = (speed < STANCE_SPEED) & (feet[:, 1, :, 2] < skeleton.BALL_HEIGHT + 0.08)
    return still | binary_closing(still, np.ones((3, 1)))


def on_terrain(
    surface: Surface,
    motion: Motion,
    keys: Relief,
    given: np.ndarray,
    placed: np.ndarray,
    sole: float,
    level: np.ndarray,
) -> Motion:
    """Motion from a flat floor, on the ground. It meets `keys` where feet are `given` and the pelvis is `placed`."""
    joints, stance, loose = motion.positions(), stances(motion), np.zeros(len(motion), bool)
    feet, thicker = np.zeros((len(motion), 2, 6)), sole - skeleton.BALL_HEIGHT
    for side, (ankle, ball) in enumerate(zip(skeleton.ANKLES, skeleton.BALLS, strict=True)):
        forward = rot.unit(np.cross(motion.rotations[:, ankle, :, 0], _UP))
        keyed, wanted, held = given[:, side], np.hstack([keys.balls[:, side], keys.tilts[:, side]]), stance[:, side]
        steps = wanted.copy()
        steps[~keyed] = np.column_stack([0 * level, 0 * level, level + thicker, np.zeros((len(level), 3))])[~keyed]
        for start, stop in runs(held):
            middle, rows = (start + stop - 1) // 2, start + np.flatnonzero(keyed[start:stop])
            fitted = _footprint(surface, joints[middle, ball], forward[middle], level[middle], not len(rows))
            steps[start:stop] = wanted[rows[0]] if len(rows) else fitted + thicker * np.eye(6)[2]
        steps[keyed] = wanted[keyed]
        wishes = Wish(0, _FIRM * (held | keyed) + 1e-3, steps), Wish(1, 1), Wish(2, 6)
        feet[:, side] = solve(loose, 6, *wishes)
        # A swinging foot must clear whatever it passes over, from heel to toe.
        heel = joints[:, ankle] + motion.rotations[:, ankle] @ (motion.offsets[ball] * _UP + (0, 0.04, 0))
        outline = np.stack([heel, joints[:, ankle] - 0.03 * _UP, joints[:, ball], joints[:, ball] + 0.08 * forward], 1)
        outline = joints[:, ball, None] + (outline - joints[:, ball, None]) @ rot.transpose(
            rot.from_rotvec(feet[:, side, 3:])
        )
        under = _treads(
            surface, outline + feet[:, side, None, :3], level[:, None], maximum_filter1d(feet[:, side, 2:3], 21, axis=0)
        )[0]
        least = (
            under + sole - np.maximum(outline[..., 2], joints[:, ball, None, 2].clip(max=skeleton.BALL_HEIGHT))
        ).max(1)
        least = least.clip(under[:, 2] + thicker, under.max(1) + thicker + 0.05)
        least = np.where(held | keyed, -1e3, least)
        heights = Wish(0, wishes[0].weight, steps[:, 2:3]), *wishes[1:]
        feet[:, side, 2:3] = solve_above(least[:, None], 1000, loose, *heights)
    aim = np.column_stack([feet[..., :2].mean(1), _pelvis_level(feet[..., 2])])
    pelvis = solve(loose, 3, Wish(0, 1, aim), Wish(0, 1e4 * placed, keys.pelvis), Wish(2, 80))
    return shaped(motion, Relief(pelvis, feet[..., :3], feet[..., 3:]), 1, stance * ~placed[:, None])
