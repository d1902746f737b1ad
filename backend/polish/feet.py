"""Hold planted feet still, lift moving ones clear, and keep both out of the floor."""

from dataclasses import replace

import numpy as np

from motionfill.body import Draft
from motionfill.polish.keys import leg_keyed
from motionfill.polish.legs import lower_pelvis, reach
from motionfill.polish.solver import Wish, solve
from motionfill.shared import rotations as rot
from motionfill.shared import skeleton
from motionfill.shared.easing import smoothstep
from motionfill.shared.jobs import FillRequest
from motionfill.shared.skeleton import Motion

CONTACT_ODDS = (0.3, 0.7)  # from free to planted
GRIP = 600.0  # a planted foot's step costs this many times its distance from where the prior put it
SNAP_HEIGHT = (0.035, 0.07)  # a planted foot this near the floor is on it; higher, it is on a step or a seat
SWING_SPEED = (0.2, 0.6)  # m/s from dragging to swinging
SWING_HEIGHT = 0.032  # of a swinging ball above a planted one
SUPPLE = (Wish(0, 1), Wish(1, 2), Wish(2, 4))  # corrections stay small and smooth


def _steps(values: np.ndarray) -> np.ndarray:
    """What holds in both of two neighbouring frames."""
    return np.minimum(values[1:], values[:-1])


def _slide(ankle: np.ndarray, ball: np.ndarray, planted: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """The shift on the ground (T, 2) that stops the ball, or else the heel, from moving while planted (T, 2)."""
    heel, toe = _steps(planted).T ** 2
    holds = [
        Wish(1, GRIP * weight, -np.diff(point[:, :2], axis=0))
        for weight, point in ((toe, ball), (heel * (1 - toe), ankle))
    ]
    return solve(fixed, 2, *SUPPLE, *holds)


def _ground(heights: np.ndarray, fixed: np.ndarray, floor: float) -> np.ndarray:
    """The floor (T,), giving way around keys that the animator put below it."""
    frames = np.arange(len(heights))
    return np.interp(frames, frames[fixed], np.minimum(heights[fixed], floor))


def _rise(ball: np.ndarray, heel: np.ndarray, planted: np.ndarray, fixed: np.ndarray, floor: float) -> np.ndarray:
    """The change of height (T, 1) that rests a planted foot on the floor, and lifts a moving one off it."""
    ground = _ground(ball[:, 2], fixed, floor)
    sole = np.minimum(ball[:, 2] - ground, heel[:, 2] - _ground(heel[:, 2], fixed, floor))
    rests = planted[:, 1] * (1 - smoothstep(sole, *SNAP_HEIGHT))
    speed = np.linalg.norm(np.diff(ball[:, :2], axis=0), axis=-1) * skeleton.FPS
    speed = np.maximum(np.append(speed, 0), np.append(0, speed))
    clear = ground + SWING_HEIGHT * smoothstep(speed, *SWING_SPEED) * (1 - planted.max(1)) - ball[:, 2]
    least = np.maximum(clear, -sole)[:, None]

    wishes = [
        *SUPPLE,
        Wish(0, 10 * rests, -sole[:, None]),
        Wish(1, 50 * _steps(planted[:, 1]), -np.diff(ball[:, 2:], axis=0)),
    ]
    rise, below = solve(fixed, 1, *wishes), np.zeros(len(ball), bool)
    for _ in range(3):
        below |= (rise < least - 1e-4)[:, 0]
        rise = solve(fixed, 1, *wishes, Wish(0, 100 * below, least))
    return rise


def _bend_toes(motion: Motion, job: FillRequest) -> None:
    """The prior has no toes. Ease them between their keys, and fold them up where they would cut the floor."""
    heights = motion.positions()[:, skeleton.BALLS, 2] - job.planted_height
    given = job.motion.local_rotations()
    for side, (ankle, ball) in enumerate(zip(skeleton.ANKLES, skeleton.BALLS, strict=True)):
        keyed, foot = job.keyed[:, ball], motion.rotations[:, ankle]
        dip = np.arcsin(foot[:, 2, 1].clip(-1, 1))
        fold = (dip - np.arcsin((heights[:, side] / 0.08).clip(0, 1))).clip(0, 1) * smoothstep(foot[:, 2, 2], -0.2, 0.2)
        bend = -fold[:, None] * (1, 0, 0)
        miss = (rot.to_rotvec(given[:, ball]) - bend) * keyed[:, None]
        # Keyed values fade over a few frames, as the rest of a pose does.
        eased = solve(np.zeros_like(keyed), 3, Wish(0, 1 + 1e7 * keyed, miss), Wish(1, 12))
        motion.rotations[:, ball] = foot @ rot.from_rotvec(bend + eased)


def plant_feet(draft: Draft, job: FillRequest) -> Motion:
    motion, ankles = draft.motion, draft.ankles.copy()
    planted = smoothstep(draft.contacts, *CONTACT_ODDS).reshape(-1, 2, 2)  # frame, heel or ball, side
    planted[job.known] = 1  # on a step out of a key, the free frame decides
    for side in range(2):
        foot, offset = motion.rotations[:, skeleton.ANKLES[side]], motion.offsets[skeleton.BALLS[side]]
        ball, heel, fixed = foot @ offset, foot @ (offset * (0, 0, 1)), leg_keyed(job, side)
        ankle = ankles[:, side]
        ankle[:, :2] += _slide(ankle, ankle + ball, planted[..., side], fixed)
        ankle[:, 2:] += _rise(ankle + ball, ankle + heel, planted[..., side], fixed, job.planted_height)
    motion = lower_pelvis(replace(motion, rotations=motion.rotations.copy()), ankles, planted.max(1), job.placed)
    for side in range(2):
        reach(motion, side, ankles[:, side], leg_keyed(job, side))
    _bend_toes(motion, job)
    return motion
