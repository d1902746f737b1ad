"""The capsule body against a set's exact triangles, worked out apart from all that a fill uses."""

import numpy as np
from trimesh.triangles import closest_point

from motionfill.shared import capsules, skeleton
from motionfill.shared import rotations as rot
from motionfill.shared.scenery import Scenery


def _parts(scenery: Scenery) -> list[np.ndarray]:
    return [
        (scenery.meshes[index].vertices @ matrix[:3, :3].T + matrix[:3, 3])[scenery.meshes[index].triangles]
        for index, matrix in zip(scenery.which, scenery.placements, strict=True)
    ]


def _enclosed(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    """By the winding number, which an open or doubled mesh does not upset."""
    a, b, c = (rot.unit(triangles[:, corner] - points[:, None]) for corner in range(3))
    angles = np.arctan2(rot.dot(a, np.cross(b, c)), 1 + rot.dot(a, b) + rot.dot(b, c) + rot.dot(c, a))
    return abs(angles.sum((1, 2))) / rot.TAU > 0.6


def depths(scenery: Scenery, joints: np.ndarray) -> np.ndarray:
    """How far the body is inside the set in each frame (T,), from joints (T, 22, 3) at the canonical size."""
    centres, radii = (capsules.MIX @ joints).reshape(-1, 3), np.tile(capsules.RADII, len(joints))
    found = np.zeros(len(centres))
    for triangles in _parts(scenery):
        low, high = triangles.min(1), triangles.max(1)
        rows = np.flatnonzero(
            ((centres + radii[:, None] > low.min(0)) & (centres - radii[:, None] < high.max(0))).all(1)
        )
        room = _enclosed(triangles, joints[[0, -1], skeleton.PELVIS]).any()  # whose inside is the free side
        for part in np.array_split(rows, len(rows) * len(triangles) // 400_000 + 1) if len(rows) else ():
            inside = np.zeros(len(part), bool) if room else _enclosed(triangles, centres[part])
            boxes = np.linalg.norm(np.maximum(low - centres[part, None], centres[part, None] - high).clip(0), axis=-1)
            spheres, faces = np.nonzero(boxes < np.where(inside, 0.6, radii[part])[:, None])
            distances = np.full(len(part), 0.6)
            if len(faces):
                nearest = closest_point(triangles[faces], centres[part[spheres]])
                np.fmin.at(distances, spheres, np.linalg.norm(nearest - centres[part[spheres]], axis=-1))
            found[part] = np.maximum(found[part], radii[part] + np.where(inside, distances, -distances))
    return found.reshape(len(joints), -1).max(1)


def over_support(scenery: Scenery, joints: np.ndarray) -> np.ndarray:
    """The joints with each ball's height counted from the highest face under it."""
    triangles, balls = np.vstack(_parts(scenery)), joints[:, skeleton.BALLS].reshape(-1, 3)
    triangles = triangles[
        ((triangles.max(1) >= balls.min(0) - (0, 0, 9)) & (triangles.min(1) <= balls.max(0) + 0.05)).all(1)
    ]
    a, b, c = (triangles[:, corner] - balls[:, None] for corner in range(3))
    weights = np.stack([np.cross(*pair)[..., 2] for pair in ((b, c), (c, a), (a, b))])
    weights /= np.where(abs(weights.sum(0)) > 1e-9, weights.sum(0), np.nan)
    below = (weights * np.stack([a, b, c])[..., 2]).sum(0)
    lifted = joints.copy()
    lifted[:, skeleton.BALLS, 2] = (
        -np.where((weights >= 0).all(0) & (below < 0.05), below, -9).max(1, initial=-9).reshape(-1, 2)
    )
    return lifted
