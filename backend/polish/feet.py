"""Hold planted feet still, lift moving ones clear, and keep both out of the floor."""

from dataclasses import replace

import numpy as np

from motionfill.body import Draft
from motionfill.model.features import CONTACT_JOINTS, PLANTED_SPEED
from motionfill.polish.keys import corner_stiffness, leg_keyed, lone_keys
from motionfill.polish.legs import lower_pelvis, reach
from motionfill.polish.solver import Wish, solve, solve_above, through_fixed
from motionfill.shared import rotations as rot
from motionfill.shared import skeleton
from motionfill.shared.easing import smoothstep
from motionfill.shared.jobs import FillRequest
from motionfill.shared.skeleton import Motion

CONTACT_ODDS = (0.4, 0.95)  # from free to planted
GRIP = 3000.0  # a planted foot's step costs this many times its distance from where the prior put it
KEYED_ON_FLOOR = (0.03, 0.045)  # a keyed foot this near the floor stands on it, and sets its level nearby
SNAP_HEIGHT = (0.02, 0.04)  # a planted foot this near the floor is put on it; higher, it is on a step or a seat
SWING_SPEED = (0.25, 0.7)  # m/s from dragging to swinging
SWING_HEIGHT = 0.025  # of a swinging ball above a planted one
STIFFNESS = (40.0, 400.0)  # of a foot's correction: everywhere, and more around a lone key


def _supple(fixed: np.ndarray) -> list[Wish]:
    """Corrections stay small and smooth."""
    return [Wish(0, 1), Wish(1, 5), Wish(2, STIFFNESS[0] + STIFFNESS[1] * corner_stiffness(fixed))]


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
    return solve(fixed, 2, *_supple(fixed), *holds)


def _ground(heights: np.ndarray, standing: np.ndarray, fixed: np.ndarray, floor: float) -> np.ndarray:
    """The level (T,) at which a point of the sole rests: the floor, give or take what the keys say."""
    above = heights - floor
    resting = fixed & (standing > 0.5) & (above < KEYED_ON_FLOOR[1])
    level = through_fixed(above * (1 - smoothstep(above, *KEYED_ON_FLOOR)), resting) if resting.any() else 0
    return floor + level + through_fixed(np.minimum(above - level, 0), fixed)


def _rise(
    ball: np.ndarray, heel: np.ndarray, planted: np.ndarray, carried: np.ndarray, fixed: np.ndarray, floor: float
) -> np.ndarray:
    """The change of height (T, 1) that rests a planted foot on the floor, and lifts a moving one off it.

    `carried` (T,) is how surely the other foot bears the weight. Lifting both would only make the character float.
    """
    ground = _ground(ball[:, 2], planted[:, 1], fixed, floor)
    heel_ground = _ground(np.minimum(heel[:, 2], ball[:, 2]), planted[:, 1], fixed, floor)
    sole = np.minimum(ball[:, 2] - ground, heel[:, 2] - heel_ground)
    rests = planted[:, 1] * (1 - smoothstep(sole, *SNAP_HEIGHT))
    speed = np.linalg.norm(np.diff(ball[:, :2], axis=0), axis=-1) * skeleton.FPS
    swing = smoothstep(np.maximum(np.append(speed, 0), np.append(0, speed)), *SWING_SPEED) * (1 - planted.max(1))
    # A key's foot is as high as it needs to be, so the lift fades out toward it.
    swing *= carried * solve(fixed, 1, Wish(0, 1, 1.0), Wish(2, 3))[:, 0].clip(0, 1)
    least = np.maximum(ground + SWING_HEIGHT * swing - ball[:, 2], -sole)[:, None]

    return solve_above(least, 30, fixed, *_supple(fixed), Wish(0, 5 * rests, -sole[:, None]))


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


def _with_known_contacts(draft: Draft, known: np.ndarray) -> np.ndarray:
    """The prior says nothing of known frames. Motion shows its own contacts, and a lone key takes its neighbours'."""
    speed = np.linalg.norm(np.gradient(draft.motion.positions()[:, CONTACT_JOINTS], axis=0), axis=-1) * skeleton.FPS
    odds = np.where(known[:, None], 1 - smoothstep(speed, 0.5 * PLANTED_SPEED, 1.5 * PLANTED_SPEED), draft.contacts)
    around = np.pad(odds, ((1, 1), (0, 0)), "reflect")
    return np.where(lone_keys(known)[:, None], (around[2:] + around[:-2]) / 2, odds)


def plant_feet(draft: Draft, job: FillRequest) -> Motion:
    motion, ankles = draft.motion, draft.ankles.copy()
    odds = _with_known_contacts(draft, job.known)
    planted = smoothstep(odds, *CONTACT_ODDS).reshape(-1, 2, 2)  # frame, heel or ball, side
    for side in range(2):
        foot, offset = motion.rotations[:, skeleton.ANKLES[side]], motion.offsets[skeleton.BALLS[side]]
        ball, heel, fixed = foot @ offset, foot @ (offset * (0, 0, 1)), leg_keyed(job, side)
        ankle = ankles[:, side]
        ankle[:, :2] += _slide(ankle, ankle + ball, planted[..., side], fixed)
        ankle[:, 2:] += _rise(
            ankle + ball, ankle + heel, planted[..., side], planted[:, 1, 1 - side], fixed, job.planted_height
        )
    motion = lower_pelvis(replace(motion, rotations=motion.rotations.copy()), ankles, planted.max(1), job.placed)
    for side in range(2):
        reach(motion, side, ankles[:, side], leg_keyed(job, side))
    _bend_toes(motion, job)
    return motion
