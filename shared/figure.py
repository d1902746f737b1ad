"""The stick figure that stands for a motion in pictures and overlays."""

import numpy as np

from . import skeleton
from .skeleton import Motion

_TIPS = {skeleton.HEAD: (0, 0, 0.1), 20: (0.1, 0, 0), 21: (-0.1, 0, 0), 10: (0, -0.06, 0), 11: (0, -0.06, 0)}
ENDS = [*range(skeleton.COUNT), *_TIPS]  # the joint of each segment
SKULL = skeleton.COUNT  # the segment that is drawn thick


def segments(motion: Motion) -> np.ndarray:
    """Both ends of each bone (T, bones, 2, 3), then of the head, hands and toes."""
    joints, size = motion.positions(), skeleton.size_of(motion.offsets)
    tips = [joints[:, joint] + size * motion.rotations[:, joint] @ tip for joint, tip in _TIPS.items()]
    starts = joints[:, skeleton.CARRIERS + list(_TIPS)]
    return np.stack([starts, np.concatenate([joints, np.stack(tips, 1)], 1)], 2)
