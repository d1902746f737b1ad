"""Move the body out of whatever it is still inside: duck, lean the hips away, and bring arms and feet clear."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from motionfill.polish.limbs import ARMS, LEGS, lower_pelvis, reach
from motionfill.polish.solver import Wish, solve, solve_above
from motionfill.polish.terrain import stances
from motionfill.shared import capsules, skeleton
from motionfill.shared import rotations as rot
from motionfill.shared.skeleton import Motion

Inside = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # spheres (T, 64, 3) to depths and ways out

ROUNDS = 5
TOUCHING = 0.012  # m; flesh gives this much
ALLOWANCE_FRAMES = 14  # over which the depth of a key, as on a seat, stops being allowed
FARTHEST_LEAN = 0.3  # m
SINKING, STOOPING = 0.5, 1.6  # m that the hips drop, and radians that the back bends, for each metre of ducking
_UPPER = np.isin(capsules.OWNERS, [skeleton.CHEST, skeleton.HEAD, *skeleton.SHOULDERS])
_BELOW_KNEE = np.isin(capsules.OWNERS, skeleton.ANKLES + skeleton.BALLS)
_TRUNK = _UPPER | np.isin(capsules.OWNERS, skeleton.KNEES)


def _turn(motion: Motion, joint: int, turns: np.ndarray) -> None:
    """In place, a joint with all below it, by rotation vectors (T, 3) in the world."""
    below = skeleton.ANCESTRY[:, joint] > 0
    motion.rotations[:, below] = rot.from_rotvec(turns)[:, None] @ motion.rotations[:, below]


def _moved(motion: Motion, root: np.ndarray, ankles: np.ndarray, fixed: np.ndarray) -> Motion:
    stance = stances(replace(motion, root=motion.root * (1, 1, 0) + (0, 0, -9)))
    motion = lower_pelvis(
        Motion(motion.offsets, root, motion.rotations.copy()),
        ankles,
        stance * (root[:, 2:] <= motion.root[:, 2:] + 1e-3),
        fixed,
    )
    for side in range(2):
        reach(motion, LEGS[side], ankles[:, side], fixed)
    return motion


def duck(motion: Motion, ceiling: Callable[[np.ndarray], np.ndarray], fixed: np.ndarray) -> Motion:
    """`ceiling` gives the height (T, N) over points (T, N, 3). The knees and the back share the stoop."""
    given, lowered = motion, np.zeros((len(motion), 1))
    for _ in range(ROUNDS):
        centres = capsules.MIX[_UPPER] @ motion.positions()
        over = (centres[..., 2] + capsules.RADII[_UPPER] + 0.03 - ceiling(centres)).max(1, keepdims=True).clip(-1, 0.7)
        if over[~fixed].max(initial=0) < 0.02:
            break
        least = np.where(over > -0.02, lowered + over, (lowered + over / 2).clip(0))
        lowered = solve_above(least, 1000, fixed, Wish(0, 1), Wish(1, 30), Wish(2, 1500)).clip(0, 0.75)
        sideways, motion = given.rotations[:, skeleton.PELVIS, :, 0], given[np.arange(len(given))]
        for joint, share in ((skeleton.SPINE[0], 0.6), (skeleton.SPINE[1], 0.4), (skeleton.HEAD, -0.3)):
            _turn(motion, joint, sideways * share * STOOPING * lowered)
        for shoulder in skeleton.SHOULDERS:  # arms go on hanging
            _turn(motion, shoulder, -sideways * 0.9 * STOOPING * lowered)
        back = np.cross((0, 0, 1), sideways) * 0.15 - (0, 0, SINKING)
        motion = _moved(motion, given.root + back * lowered, given.positions()[:, skeleton.ANKLES], fixed)
    return motion


def allowance(depths: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """How deep each sphere may be (T, 64): as deep as in a key nearby, which is the animator's contact."""
    time, found = np.arange(len(keys)), np.zeros_like(depths)
    before = np.maximum.accumulate(np.where(keys, time, 0))
    after = np.minimum.accumulate(np.where(keys, time, len(keys) - 1)[::-1])[::-1]
    for rows in (before, after):
        fading = (2 - 2 * abs(time - rows) / ALLOWANCE_FRAMES).clip(0, 1) * keys[rows]
        found = np.maximum(found, depths[rows] * fading[:, None])
    return found


def _away(pushes: np.ndarray, fixed: np.ndarray, stiffness: float, *more: Wish) -> np.ndarray:
    """A smooth curve (T, 3) that follows the greatest of each frame's pushes (T, N, 3)."""
    sizes = np.linalg.norm(pushes, axis=-1, keepdims=True)
    wanted = rot.unit((pushes * sizes).sum(1)) * sizes.max(1)
    weight = 400 * (sizes.max(1)[:, 0] / max(sizes.max(), 1e-9)) ** 2
    return solve(fixed, 3, Wish(0, 1), Wish(1, 3), Wish(2, stiffness), Wish(0, weight, wanted), *more)


def clear(motion: Motion, inside: Inside, keys: np.ndarray, fixed: np.ndarray) -> Motion:
    """`keys` (T,) are the animator's poses. They are among the `fixed` frames, which do not move."""
    given, allowed, best = motion, None, (np.inf, motion)
    for done in range(ROUNDS + 1):
        joints = motion.positions()
        centres = capsules.MIX @ joints
        depths, out = map(np.array, inside(centres))
        # A leg that grazes a step's edge seems to have its foot behind the riser. Lifting it is right either way.
        buried = _BELOW_KNEE & (depths > capsules.RADII)
        depths, out[buried] = np.where(buried, capsules.RADII, depths), (0, 0, 1)
        allowed = np.maximum(allowance(depths, keys), TOUCHING) if allowed is None else allowed
        excess = (depths - allowed) * ~fixed[:, None]
        # Among edges, as on stairs, a push out of one face can lead into another.
        best = min(best, ((excess.clip(0) ** 2).sum(), motion), key=lambda pair: pair[0])
        if excess.max() < 0.003 or done == ROUNDS:
            break
        pushes = np.where(excess > 0, excess.clip(0, 0.12) + 0.008, 0)[..., None] * out
        shift = _away(pushes[:, _TRUNK], fixed, 200) if pushes[:, _TRUNK].any() else np.zeros(3)
        root = given.root + (motion.root + shift - given.root).clip(-FARTHEST_LEAN, FARTHEST_LEAN)
        ankles, stance = joints[:, skeleton.ANKLES], stances(replace(motion, root=motion.root - (0, 0, 9)))
        for side, (ankle, ball) in enumerate(zip(skeleton.ANKLES, skeleton.BALLS, strict=True)):
            if (own := pushes[:, np.isin(capsules.OWNERS, (ankle, ball))]).any():
                # A planted foot moves for its whole stance, unless it is only coming up out of the floor.
                grip = stance[1:, side] & stance[:-1, side]
                ankles[:, side, :2] += _away(own * (1, 1, 0), fixed, 10, Wish(1, 3e4 * grip))[:, :2]
                ankles[:, side, 2] += _away(own * (0, 0, 1), fixed, 5)[:, 2]
        if (ankles != joints[:, skeleton.ANKLES]).any() or shift.any():
            motion = _moved(motion, root, ankles, fixed)
        motion = motion[np.arange(len(motion))]
        for limb in ARMS:
            upper, fore = (joint == capsules.OWNERS for joint in (limb.middle, limb.end))
            if pushes[:, upper | fore].any():
                wrist = joints[:, limb.end] + _away(pushes[:, fore], fixed, 30)
                bones = centres[:, upper | fore] - joints[:, limb.top, None]
                turns = np.cross(bones, pushes[:, upper | fore]) / np.maximum(rot.dot(bones, bones), 0.04)
                _turn(motion, limb.top, _away(turns, fixed, 30))
                swung = motion.positions()[:, limb.end]
                along = rot.unit(swung - joints[:, limb.top])  # what a swing cannot do, the elbow does
                reach(motion, limb, swung + along * rot.dot(along, wrist - joints[:, limb.end]).clip(max=0), fixed)
    return best[1]
