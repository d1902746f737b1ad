"""Which actions a take shows, and when.

A description names what happens somewhere in a take, so each action has both words to find in the description and a
test of the motion that finds its frames.
"""

import re

import numpy as np
from scipy.ndimage import binary_closing, binary_opening, maximum_filter1d, uniform_filter1d

from motionfill.shared import skeleton
from motionfill.shared.actions import ACTIONS
from motionfill.shared.rotations import about_axis

WORDS = {
    "lie": "lay|lying|crawl|get(ting)? up|roll|ground|yoga|pushup",
    "sit": "sit|stool|chair",
    "crouch": "squat|crouch|duck|creep|sneak|stealth|knees bent|pick|under|monkey|plant",
    "bend": "bend|bent|pick|lean|bow|lift|scoop|placing|stretch",
    "stand": "stand|wait|idle|stop|still|pause|look",
    "gesture": "signal|gesture|convers|quarrel|story|rhyme|wave|drink|coffee|laugh|shrug|traffic|wash|vacation",
    "reach": "reach|stretch|wave|jacks|yawn|high|window|range ?of ?motion|signal|shoot",
    "strike": "punch|boxing|throw|strike|pitch|sword|swat|attack|chop|bassai|empi|heian|oiduki|swing|toss|frisbee",
    "kick": "kick|yokogeri|flamingo|wild legs|arabesque|leg",
    "dance": "danc|salsa|charleston|charelston|macarena|lambada",
    "turn": "turn|spin|pirouette|twist|whirl|twirl",
    "sidestep": "sideway|sidestep|side ?to ?side",
    "back": "backward",
    "walk": "walk|march|navigate|pacing|wander",
    "run": r"\brun|jog",
    "jump": "jump|hop|leap|jete|skip",
}
# The share of a window that an action must fill to name it. Rarer and briefer actions come first.
SALIENT = {
    "lie": 0.3, "sit": 0.3, "jump": 0.07, "kick": 0.1, "dance": 0.7, "crouch": 0.2, "bend": 0.2, "strike": 0.08,
    "run": 0.4, "reach": 0.2, "turn": 0.25, "back": 0.35, "sidestep": 0.35, "walk": 0.35, "gesture": 0.3, "stand": 0.6,
}  # fmt: skip


def described(description: str) -> np.ndarray:
    """The actions (A,) that a description names."""
    return np.array([bool(re.search(WORDS[action], description, re.IGNORECASE)) for action in ACTIONS])


def _rate(values: np.ndarray, frames: int = 1) -> np.ndarray:
    return uniform_filter1d(np.gradient(values, axis=0), frames, axis=0) * skeleton.FPS


def shown(joints: np.ndarray, yaw: np.ndarray, named: np.ndarray) -> np.ndarray:
    """The actions (T, A) in each frame of joints (T, 22, 3) at the canonical size. Several may hold at once."""
    pelvis, facing = joints[:, skeleton.PELVIS], about_axis(2, yaw)
    body = (joints - pelvis[:, None]) @ facing
    left, backward, _ = (_rate(pelvis, 15)[:, None] @ facing)[:, 0].T
    pace, effort = np.hypot(left, backward), np.linalg.norm(_rate(joints), axis=-1).mean(1)
    ankles, hands = joints[:, skeleton.ANKLES], body[:, skeleton.WRISTS]
    tall = pelvis[:, 2] - ankles[..., 2].min(1)
    torso = body[:, skeleton.NECK, 2] / np.linalg.norm(body[:, skeleton.NECK], axis=-1)
    hand_speed = np.linalg.norm(_rate(hands), axis=-1)
    foot_speed = np.linalg.norm(_rate(joints[:, skeleton.BALLS]), axis=-1)
    flying = (_rate(_rate(joints[:, :10, 2].mean(1)), 3) < -6) & (foot_speed.min(1) > 0.4)
    lying = (pelvis[:, 2] < 0.3) | ((torso < 0.3) & (pelvis[:, 2] < 0.55))
    seated = named[ACTIONS.index("sit")] & (tall < 0.72) & (body[:, skeleton.KNEES, 2].min(1) > -0.33) & (pace < 0.12)
    running = (pace > 1.8) & (backward < -1.2)
    upright = (tall > 0.72) & (torso > 0.8)
    tests = {
        "lie": lying,
        "sit": seated & ~lying,
        "crouch": (tall < 0.68) & ~lying & ~seated & (maximum_filter1d(flying, 21) == 0) & (torso > 0.2),
        "bend": (torso < 0.7) & (tall > 0.55) & ~lying & ~seated,
        "stand": upright & (uniform_filter1d(effort, 9) < 0.13),
        "gesture": upright & (uniform_filter1d(((hands[..., 2] > 0.2) * hand_speed.clip(0, 1)).max(1), 15) > 0.3),
        "reach": (hands[..., 2].max(1) > body[:, skeleton.HEAD, 2] + 0.08) & (torso > 0.7),
        "strike": (maximum_filter1d((hand_speed * (hands[..., 2] > 0.2)).max(1), 5) > 3.3) & ~running,
        "kick": (np.ptp(ankles[..., 2], axis=1) > 0.4) & (body[:, skeleton.ANKLES, 1].min(1) < -0.3) & (tall > 0.65),
        "dance": named[ACTIONS.index("dance")] & (uniform_filter1d(effort, 21) > 0.4),
        "turn": np.abs(_rate(yaw, 15)) > 1.6,
        "sidestep": (np.abs(left) > 0.35) & (np.abs(left) > 1.2 * np.abs(backward)),
        "back": (backward > 0.3) & (backward > np.abs(left)),
        "walk": (backward < -0.3) & (-backward > np.abs(left)) & ~running & ~lying,
        "run": running,
        "jump": binary_opening(flying, np.ones(7)) | (flying & (pace < 1.5)),
    }
    found = np.column_stack([tests[action] for action in ACTIONS])
    return binary_opening(binary_closing(found, np.ones((3, 1))), np.ones((4, 1)))


def name_windows(actions: np.ndarray) -> np.ndarray:
    """The one action (B,) that names each window of frames (B, T, A), or -1."""
    order = np.array([ACTIONS.index(action) for action in SALIENT])
    enough = actions.mean(1)[:, order] >= list(SALIENT.values())
    return np.where(enough.any(1), order[enough.argmax(1)], -1)
