"""The set as points on its surfaces. Points need no inside, so open, thin and scanned meshes all work alike."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from motionfill.shared import rotations as rot
from motionfill.shared.scenery import REACH, Scenery

SPACING = 0.03  # m between points
COLUMN = 0.045  # m; wide enough that every column over a surface holds a point
WALKABLE = 0.6  # the least upward part of a normal that can be stood on
LONGEST_EDGE = 1.5  # m; a larger triangle is halved, so that its far parts can be dropped
BATCH = 250_000  # triangles
REGION = REACH + 1  # m around a line that its table of distances covers


def cells(points: np.ndarray, size: float) -> np.ndarray:
    """One integer for each cell on the ground, such that a step in y is 1."""
    x, y = np.moveaxis(np.floor(points[..., :2] / size).astype(np.int64), -1, 0)
    return (x << 21) + y


def by_column(points: np.ndarray, size: float) -> np.ndarray:
    """Keys that sort points by their cell, then by height."""
    return (cells(points, size) << 20) + (points[..., 2] * 1000 + 2**19).clip(0, 2**20 - 1).astype(np.int64)


class Surface:
    def __init__(self, points: np.ndarray, normals: np.ndarray) -> None:
        self.points, self.normals = points, normals  # a normal may point either way, but never down

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points, 32, balanced_tree=False, compact_nodes=False)

    @cached_property
    def _treads(self) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(self.normals[:, 2] > WALKABLE)
        keys = by_column(self.points[rows], COLUMN)
        order = np.argsort(keys)
        return np.append(np.iinfo(np.int64).min, keys[order]), np.append(0, rows[order])

    def support(self, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The height and normal of the highest tread under each of some points (..., 3). Without one, NaN and up."""
        (keys, rows), wanted = self._treads, by_column(probes, COLUMN)
        places = np.searchsorted(keys, wanted, "right") - 1
        found = (keys[places] >> 20) == (wanted >> 20)
        points, normals = self.points[rows[places]], np.where(found[..., None], self.normals[rows[places]], (0, 0, 1))
        heights = points[..., 2] - ((probes - points) * normals)[..., :2].sum(-1) / normals[..., 2]
        return np.where(found, heights, np.nan), normals

    def nearest(self, points: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """From the surface to each of some points (..., 3), and its normal there. Beyond `reach`, that far up."""
        distances, rows = self.tree.query(points, distance_upper_bound=reach, eps=0.05)
        found = np.isfinite(distances)
        away, normals = np.zeros((2, *points.shape))
        away[..., 2], normals[found] = reach, self.normals[rows[found]]
        # Each point stands for a small disc, which fills the gaps between them.
        offset = points[found] - self.points[rows[found]]
        along = offset - normals[found] * rot.dot(offset, normals[found])
        away[found] = offset - along * np.minimum(
            0.7 * SPACING / np.linalg.norm(along, axis=-1, keepdims=True).clip(1e-9), 1
        )
        return away, normals


def _distance_from(line: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that is never more than the distance on the ground from a densely sampled line (N, 2)."""
    size = max(0.25, float(np.ptp(line, axis=0).max()) / 1000)
    low, high = line.min(0) - REGION, line.max(0) + REGION
    free = np.ones(((high - low) / size).astype(int) + 1, bool)
    free[tuple(((line - low) / size).astype(int).T)] = False
    table = (distance_transform_edt(free) - 1.5) * size

    def distance(points: np.ndarray) -> np.ndarray:
        inside = points[:, :2].clip(low, high)
        return np.hypot(
            table[tuple(((inside - low) / size).astype(int).T)].clip(0), np.hypot(*(points[:, :2] - inside).T)
        )

    return distance


def triangles(scenery: Scenery, origin: np.ndarray, size: float) -> Iterator[np.ndarray]:
    """The set's triangles (F, 3, 3) in batches, about `origin` and at the canonical size."""
    for index, mesh in enumerate(scenery.meshes):
        placed = scenery.placements[scenery.which == index]
        for group in np.array_split(placed, -(-len(placed) * len(mesh.triangles) // BATCH) or 1):
            if len(group):
                vertices = (
                    mesh.vertices @ rot.transpose(group[:, :3, :3]) + (group[:, :3, 3] - origin)[:, None]
                ) / size
                for start in range(0, len(mesh.triangles), BATCH):
                    yield vertices.astype(np.float32)[:, mesh.triangles[start : start + BATCH]].reshape(-1, 3, 3)


def _lattice(corners: np.ndarray, longest: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points in rows along the first edge of each triangle, and the triangle of each."""

    def spread(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        owners = np.repeat(np.arange(len(counts)), counts)
        shares = (np.arange(len(owners)) - (counts.cumsum() - counts)[owners] + 0.5) / counts[owners]
        return owners, shares.astype(np.float32)[:, None]

    faces, up = spread(np.ceil(np.linalg.norm(normals, axis=-1) / longest / SPACING).astype(int))
    a, b = (corners[faces, end] * (1 - up) + corners[faces, 2] * up for end in (0, 1))
    rows, along = spread(np.ceil(longest[faces] * (1 - up[:, 0]) / SPACING).astype(int))
    return a[rows] + (b - a)[rows] * along, faces[rows]


def _thinned(points: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One point to a small cube, or two if only one can be stood on."""
    size = 0.7 * SPACING
    heights = (np.floor(points[:, 2] / size).astype(np.int64) & (2**18 - 1)) * 2 + (normals[:, 2] > WALKABLE)
    rows = np.unique((cells(points, size) << 19) + heights, return_index=True)[1]
    return points[rows], normals[rows]


def sample(batches: Iterator[np.ndarray], line: np.ndarray, margin: float, low: float, high: float) -> Surface | None:
    """The surfaces within `margin` of a line on the ground (N, 2), and between two heights."""
    distance, found, waiting = _distance_from(line), [], []

    def add(corners: np.ndarray) -> None:
        while len(corners):
            a, b, c = corners.swapaxes(0, 1)
            edges = np.sqrt(np.stack([np.einsum("ij,ij->i", edge, edge) for edge in (b - a, c - b, a - c)], 1))
            longest, centres = np.maximum(np.maximum(*edges.T[:2]), edges[:, 2]), (a + b + c) / 3
            near = (distance(centres) < margin + 0.67 * longest) & (longest > 1e-6)
            near &= (np.maximum(np.maximum(a, b), c)[:, 2] > low) & (np.minimum(np.minimum(a, b), c)[:, 2] < high)
            tiny, others = near & (longest < SPACING), np.flatnonzero(near & (longest >= SPACING))
            corners = corners[others[:, None], (edges[others].argmax(1)[:, None] + np.arange(3)) % 3]
            small = longest[others] <= LONGEST_EDGE
            sides = np.cross(*(corners[small, end] - corners[small, 0] for end in (1, 2)))
            points, faces = _lattice(corners[small], longest[others][small], sides)
            points = np.vstack([points, centres[tiny]])
            normals = np.vstack([rot.unit(sides)[faces], rot.unit(np.cross((b - a)[tiny], (c - a)[tiny]))])
            kept = (points[:, 2] > low) & (points[:, 2] < high)
            found.append(_thinned(points[kept], (normals * np.where(normals[:, 2:] < 0, -1, 1).astype("f"))[kept]))
            a, b, c = corners[~small].swapaxes(0, 1)
            corners = np.vstack([np.stack([a, (a + b) / 2, c], 1), np.stack([(a + b) / 2, b, c], 1)])

    for batch in batches:  # many small meshes are worked on together
        waiting.append(batch)
        if sum(map(len, waiting)) >= BATCH or len(waiting) > 200:
            add(np.vstack(waiting))
            waiting.clear()
    add(np.vstack([np.zeros((0, 3, 3), np.float32), *waiting]))
    if not sum(len(points) for points, _ in found):
        return None
    points, normals = _thinned(*map(np.vstack, zip(*found, strict=True)))
    return Surface(points.astype(float), normals)
