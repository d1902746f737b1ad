"""How long a move between two poses should take: equation 9 of MCG-IMM, scaled to real gaps and aware of distance."""

import numpy as np

from . import rotations as rot
from . import skeleton
from .skeleton import Motion

SHORTEST, LONGEST = 0.4, 2.0  # s; the paper has 5 and 15 frames
UNLIKE = 0.9  # the cosine at which two poses count as having nothing in common
WALKING, TURNING = 1.05, 2.2  # m/s and rad/s
SETTING_OFF = 0.25  # s


def likeness(first: Motion, last: Motion) -> float:
    """The paper's S, from 0 to 1, of two single poses with their places and headings taken out."""
    a, b = (
        (pose.positions()[0] - pose.root[0]) @ rot.about_axis(2, rot.heading(pose.rotations[:, 0])[0])
        for pose in (first, last)
    )
    cosine = float(rot.unit(a.ravel()) @ rot.unit(b.ravel()))
    return 1 - min(np.arccos(min(cosine, 1)) / np.arccos(UNLIKE), 1)


def suggested_seconds(first: Motion, last: Motion, turn: float, pace: float = 0) -> float:
    """`turn` is the change of heading, and `pace` the speed of any motion beside the gap, in the motion's units."""
    size = skeleton.size_of(first.offsets)
    distance = float(np.linalg.norm((last.root - first.root)[0, :2])) / size
    moving = pace / size > WALKING / 2
    travel = distance / (pace / size) if moving else SETTING_OFF + distance / WALKING
    posing = SHORTEST + (LONGEST - SHORTEST) * (1 - likeness(first, last))
    # A stride changes the pose all the time, so in mid-walk the pose says little of the time.
    return max(SHORTEST if moving and distance > 0.5 else posing, travel, abs(turn) / TURNING)
