"""Polish a group's sample: smooth its seams, plant its feet, lean it clear, and put its hand in the pivot's."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from motionfill.group.company import Company, hands
from motionfill.model import features as ft
from motionfill.model import pair
from motionfill.polish import clearance
from motionfill.polish.feet import plant_feet
from motionfill.polish.keys import meet_keys
from motionfill.polish.limbs import ARMS, reach
from motionfill.polish.solver import Wish, solve
from motionfill.shared import skeleton
from motionfill.shared.jobs import FillRequest
from motionfill.shared.skeleton import Motion

FARTHEST_HAND = 0.6  # m that a hand is brought


def _smoothed(features: np.ndarray, past: np.ndarray, seams: list[int]) -> np.ndarray:
    """The residual's scale has a corner at every waypoint, and where a window starts."""
    at_seams = 25 * gaussian_filter1d(np.isin(np.arange(1, len(past) - 1), seams).astype(float), 1.5)
    parts = []
    for part, stiffness in ((features[:, :3], 6.0), (features[:, 3:], 0.0)):
        bends = Wish(2, stiffness + at_seams, -np.diff(part, 2, axis=0))
        parts.append(part + solve(past, part.shape[1], Wish(0, 1), bends))
    return np.hstack(parts)


def _grounded(features: np.ndarray, contacts: np.ndarray, past: np.ndarray) -> np.ndarray:
    """With no key pose to say where the floor is, a sample may stand a little off it."""
    heights = slice(ft.POSITIONS.start + 2, ft.POSITIONS.stop, 3)
    above = features[:, heights][:, skeleton.BALLS].min(1, keepdims=True) - skeleton.BALL_HEIGHT
    features[:, heights] -= solve(past, 1, Wish(0, 1e-3 + contacts[:, 2:].max(1) ** 2, above), Wish(1, 300))
    return features


def _take_hand(motion: Motion, hand: np.ndarray, touching: np.ndarray, past: np.ndarray) -> None:
    """In place, with whichever hand is nearer."""
    side = int(np.linalg.norm(hands(motion.positions())[touching] - hand[touching, None], axis=-1).mean(0).argmin())
    for _ in range(4):  # the forearm turns as the wrist moves
        joints = motion.positions()
        miss = hand - hands(joints)[:, side]
        wanted = Wish(0, 300 * (touching & (np.linalg.norm(miss, axis=-1) < FARTHEST_HAND)), 0.7 * miss)
        before = motion.rotations[:, ARMS[side].middle].copy()
        reach(
            motion,
            ARMS[side],
            joints[:, ARMS[side].end] + solve(past, 3, Wish(0, 1), Wish(1, 15), Wish(2, 150), wanted),
            past,
        )
        motion.rotations[:, ARMS[side].end] = (
            motion.rotations[:, ARMS[side].middle] @ before.swapaxes(1, 2) @ motion.rotations[:, ARMS[side].end]
        )


def finished(
    company: Company, sample: np.ndarray, seams: list[int], inside: clearance.Inside | None, touch: bool
) -> Motion:
    """`seams` are the last frames that each later window was shown."""
    features, contacts = np.split(sample, [ft.CHANNELS], 1)
    past = np.arange(len(sample)) < pair.HISTORY * bool(company.request.history)
    draft = company.body.decode(_grounded(_smoothed(features, past, seams), contacts, past), contacts)
    frames = np.arange(len(sample), dtype=float)
    job = FillRequest.from_poses(
        frames, skeleton.FPS, company.own[: len(sample)], past, features[:, 2], skeleton.BALL_HEIGHT
    )
    motion = plant_feet(draft, job)
    motion = clearance.clear(motion, inside, past, past) if inside else motion
    if touch and (touching := company.touching[: len(sample)] & ~past).any():
        motion = replace(motion, rotations=motion.rotations.copy())
        _take_hand(motion, company.hand[: len(sample)], touching, past)
    return meet_keys(motion, job) if past.any() else motion
