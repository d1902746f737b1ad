"""Find a humanoid where the hierarchy or the rest pose hides it: among a control rig's bones, or in its poses."""

from dataclasses import replace

import numpy as np

from . import rotations as rot
from .rig import Rig


def _distances(point: np.ndarray, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    along = tails - heads
    share = (rot.dot(point - heads, along) / np.maximum(rot.dot(along, along), 1e-18)).clip(0, 1)
    return np.linalg.norm(heads + share * along - point, axis=-1)


def deforming_skeleton(rig: Rig, bones: list[int]) -> Rig:
    """Just these bones, joined up as a body. Control rigs hang each of them from a mechanism of its own."""
    heads, tails, close = rig.heads[bones], rig.tails[bones], 2e-3 * float(np.ptp(rig.heads[bones], axis=0).max())
    place = {bone: index for index, bone in enumerate(bones)}
    parents = [place.get(rig.parents[bone], -1) for bone in bones]

    def free(child: int, parent: int) -> bool:
        while parent not in (child, -1):
            parent = parents[parent]
        return parent != child

    def ending_at(point: np.ndarray) -> list[int]:
        return np.flatnonzero(np.linalg.norm(tails - point, axis=-1) < close).tolist()

    def continued(index: int) -> list[int]:
        return ending_at(heads[index])

    def standing_in(index: int) -> list[int]:
        """Bones that lie along one of its ancestors, nearest ancestor first."""
        found = []
        for ancestor in rig.lineage(bones[index])[-2::-1]:
            ends = rig.heads[ancestor], rig.tails[ancestor]
            twins = [twin for twin in ending_at(ends[1]) if _distances(heads[twin], *ends) < close]
            found += [place[ancestor]] if ancestor in place else twins
        return found

    def nearest(index: int) -> list[int]:
        distances = _distances(heads[index], heads, tails)
        return [other for other in np.argsort(distances).tolist() if distances[other] < 80 * close]

    def descendants(index: int) -> int:
        return sum(not free(index, other) for other in range(len(bones)))

    for options in (continued, standing_in, nearest):
        loose = [index for index, parent in enumerate(parents) if parent < 0]
        if options is nearest:  # the piece that carries the most is the trunk
            loose.remove(max(loose, key=descendants))
        for index in loose:
            parents[index] = next((parent for parent in options(index) if free(index, parent)), -1)

    def depth(index: int) -> int:
        return 0 if index < 0 else 1 + depth(parents[index])

    order = sorted(range(len(bones)), key=depth)
    joined = tuple(order.index(parents[index]) if parents[index] >= 0 else -1 for index in order)
    return replace(rig.only([bones[index] for index in order]), parents=joined)


def usual_pose(rig: Rig, world: np.ndarray) -> Rig:
    """The rig at rest in the mean of its taller poses (T, B, 4, 4), for a rest pose that is no human pose."""
    heights = np.ptp(world[..., 2, 3], axis=1)
    world = world[heights >= np.median(heights)]
    rest = np.empty_like(rig.rest)
    for bone, parent in enumerate(rig.parents):
        local = np.linalg.solve(world[:, parent], world[:, bone]) if parent >= 0 else world[:, bone]
        left, _, right = np.linalg.svd(local[:, :3, :3].mean(0))
        left[:, 2] *= np.linalg.det(left @ right)
        rest[bone] = local.mean(0)
        rest[bone, :3, :3] = left @ right
        rest[bone] = rest[parent] @ rest[bone] if parent >= 0 else rest[bone]
    tails = rot.rotate(rest @ np.linalg.inv(rig.rest), np.pad(rig.tails, ((0, 0), (0, 1)), constant_values=1))
    return replace(rig, rest=rest, tails=tails[:, :3])
