"""How deep the capsule body is in the set, or in other characters, and the way out."""

from dataclasses import dataclass

import numpy as np

from motionfill.scene.surface import SPACING, Surface
from motionfill.shared import capsules, skeleton
from motionfill.shared import rotations as rot

SENSED = 0.16  # m from a sphere's centre
_REST = capsules.MIX @ skeleton.ANCESTRY @ skeleton.TYPICAL_OFFSETS
# For each sphere, its neighbour on the way to the pelvis.
_INNER = [0] + [int(np.linalg.norm(_REST[:row] - _REST[row], axis=-1).argmin()) for row in range(1, capsules.COUNT)]


def in_surface(surface: Surface, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Depths (T, 64) and ways out (T, 64, 3) of the spheres. Behind a surface is the side away from the pelvis."""
    away, normals = surface.nearest(centres, SENSED)
    distances, out = np.linalg.norm(away, axis=-1), rot.unit(away)
    heights = rot.dot(away, normals)[..., 0]
    facing, outside = abs(heights) > distances - 1e-3, centres.copy()
    behind = np.zeros(distances.shape, bool)
    inner = heights + rot.dot(centres[:, _INNER] - centres, normals)[..., 0]
    crossed = facing & (inner * heights < 0)
    share = (heights[crossed] / (heights - inner)[crossed])[:, None]
    crossings = centres[crossed] + share * (centres[:, _INNER] - centres)[crossed]
    crossed[crossed] = surface.tree.query(crossings, distance_upper_bound=SPACING)[0] < SPACING
    for row, neighbour in enumerate(_INNER if crossed.any() else ()):
        beyond = (
            heights[:, row] * (heights[:, row] + ((outside[:, neighbour] - centres[:, row]) * normals[:, row]).sum(1))
            < 0
        )
        behind[:, row] = np.where(behind[:, neighbour], beyond & facing[:, row], crossed[:, row])
        outside[behind[:, row], row] = outside[behind[:, row], neighbour]
    sides = np.where(behind, -1, 1)
    return capsules.RADII - sides * distances, sides[..., None] * out


@dataclass(frozen=True)
class Crowd:
    """Other characters, frame by frame."""

    joints: np.ndarray  # (K, T, 22, 3)
    sizes: np.ndarray  # (K,) beside the canonical one

    def inside(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        depths, out = np.full(centres.shape[:2], -SENSED), np.zeros_like(centres)
        for joints, size in zip(self.joints, self.sizes, strict=True):
            rows = np.flatnonzero(np.linalg.norm(joints[:, 0] - centres[:, 0], axis=-1) < 0.9 * (1 + size))
            theirs = capsules.MIX @ joints[rows] - centres[rows, :1]
            own = centres[rows] - centres[rows, :1]
            apart = (own**2).sum(-1)[..., None] + (theirs**2).sum(-1)[:, None] - 2 * own @ rot.transpose(theirs)
            overlap = capsules.RADII[:, None] + size * capsules.RADII - np.sqrt(apart.clip(0))
            # Leaning the way out toward the pelvis keeps neighbouring spheres from leaving by opposite sides.
            away = rot.unit(own - np.take_along_axis(theirs, overlap.argmax(-1)[..., None], 1))
            away = rot.unit(away - 0.7 * rot.unit(theirs[:, :1] * (1, 1, 0)))
            deeper = overlap.max(-1, initial=-SENSED) > depths[rows]
            depths[rows] = np.where(deeper, overlap.max(-1, initial=-SENSED), depths[rows])
            out[rows] = np.where(deeper[..., None], away, out[rows])
        return depths, out


def deepest(*found: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    depths, out = map(np.stack, zip(*found, strict=True))
    return depths.max(0), np.take_along_axis(out, depths.argmax(0)[None, ..., None], 0)[0]


def worst_spheres(centres: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """For each frame (T, 4), the deepest sphere's centre and its depth."""
    return np.column_stack([centres[np.arange(len(centres)), depths.argmax(1)], depths.max(1)])
