"""The body as capsules, and as 64 spheres along them. Metres at the canonical size."""

import numpy as np

from . import skeleton

# Two joints, how far the capsule runs from the first toward the second, its radius, and its number of spheres.
_Capsule = tuple[str, str, tuple[float, float], float, int]
_CENTRE: list[_Capsule] = [
    ("pelvis", "spine3", (0, 1), 0.11, 5),
    ("neck", "head", (0, 0.7), 0.055, 2),
    ("neck", "head", (1.2, 2), 0.09, 3),
]
_SIDE: list[_Capsule] = [
    ("hip", "knee", (0, 1), 0.07, 6),
    ("knee", "ankle", (0.15, 1), 0.045, 7),
    ("ankle", "foot", (0.35, 1.15), 0.028, 3),
    ("collar", "shoulder", (0.6, 0.6), 0.06, 1),
    ("shoulder", "elbow", (0, 1), 0.045, 5),
    ("elbow", "wrist", (0.25, 1.4), 0.037, 5),
]
CAPSULES = _CENTRE + [(side + row[0], side + row[1], *row[2:]) for side in ("l_", "r_") for row in _SIDE]


def _spheres() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mixes, radii, owners, unit = [], list[float](), list[int](), np.eye(skeleton.COUNT)
    for first, second, reach, radius, count in CAPSULES:
        a, b = map(skeleton.JOINTS.index, (first, second))
        mixes += [unit[a] + share * (unit[b] - unit[a]) for share in np.linspace(*reach, count)]
        radii, owners = radii + [radius] * count, owners + [b] * count
    return np.array(mixes), np.array(radii), np.array(owners)


# Centres are MIX @ joints. Each sphere belongs to the joint at the far end of its capsule.
MIX, RADII, OWNERS = _spheres()
COUNT = len(RADII)
