"""Carry motion between a rig's own bones and the canonical skeleton.

Each joint turns with its bone, apart from one constant rotation that takes the rest pose to a T-pose. The canonical
skeleton gets the rig's own bone lengths, so nothing is retargeted and a planted foot stays planted on the way back.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from . import rotations as rot
from . import skeleton
from .errors import MotionFillError
from .mapping import MISSING, Mapping
from .rig import Poses, Posing, Rig
from .skeleton import Motion

_X, _Y, _Z = np.eye(3)

Followers = dict[int, tuple[int, int, float]]  # bone: it turns as a blend of two joints, by this share of the second


@dataclass(frozen=True)
class Binding:
    rig: Rig
    sources: list[int]  # for each joint, its bone or else the nearest ancestor joint's
    corrections: np.ndarray  # (22, 3, 3) joint rotation = bone rotation @ correction
    offsets: np.ndarray  # (22, 3) in world units
    clearance: float  # height of a planted ball of the foot above the floor, in world units

    @property
    def size(self) -> float:
        return skeleton.size_of(self.offsets)

    def to_motion(self, poses: Poses) -> Motion:
        world = poses.world[:, self.sources]
        rotations = rot.rotation_part(world) @ self.corrections
        hips = world[:, skeleton.HIPS][..., :3, 3].mean(1)
        root = hips - rot.rotate(rotations[:, skeleton.PELVIS], self.offsets[skeleton.HIPS].mean(0))
        return Motion(self.offsets, root, rotations)

    def to_posing(self, motion: Motion, guide: Poses, followers: Followers, mover: int) -> Posing:
        """Channel values that give `motion`. Bones that are not posed go on doing what they do in `guide`."""
        turns = motion.rotations @ rot.transpose(self.to_motion(guide).rotations)
        carriers = [*followers, mover, *(self.sources[hip] for hip in skeleton.HIPS)]
        changes: dict[int, np.ndarray] = {}  # bone: new world matrix @ inverse of its old one
        rotations = {}
        for bone in sorted({link for posed in carriers for link in self.rig.lineage(posed)}):
            old, basis = guide.world[:, bone], guide.basis[:, bone]
            new = changes[self.rig.parents[bone]] @ old if self.rig.parents[bone] >= 0 else old.copy()
            if not self.rig.inherits_rotation[bone]:
                new[:, :3, :3] = old[:, :3, :3]
            if bone in followers:
                first, second, share = followers[bone]
                turn = rot.slerp(turns[:, first], turns[:, second], share) if share else turns[:, first]
                wanted = turn @ old[:, :3, :3]
                rotations[bone] = rot.rotation_part(basis[:, :3, :3] @ rot.inverse(new[:, :3, :3]) @ wanted)
                new[:, :3, :3] = wanted
            changes[bone] = new @ rot.inverse(old)

        hips = [changes[self.sources[hip]] @ guide.world[:, self.sources[hip]] for hip in skeleton.HIPS]
        shift = motion.positions()[:, skeleton.HIPS].mean(1) - np.mean(hips, 0)[:, :3, 3]
        old, basis = guide.world[:, mover, :3, :3], guide.basis[:, mover]
        axes = old @ rot.inverse(basis[:, :3, :3]) @ self.rig.shift_axes[mover]
        return Posing(rotations, mover, basis[:, :3, 3] + rot.rotate(rot.inverse(axes), shift))


def posed_bones(rig: Rig, mapping: Mapping) -> tuple[Followers, int]:
    """The bones of the body, and the one among them that carries the travel."""
    bones = mapping.bones
    followers = {bone: (joint, joint, 0.0) for joint, bone in enumerate(bones) if bone != MISSING}
    leg = float(np.linalg.norm(rig.heads[bones[skeleton.HIPS[0]]] - rig.heads[bones[skeleton.ANKLES[0]]]))
    hips = rig.heads[[bones[hip] for hip in skeleton.HIPS]].mean(0)

    # Bones just above the pelvis carry skin or the spine, and must travel with it. A root on the ground must not.
    line = rig.lineage(bones[skeleton.PELVIS])
    trunk = rig.lineage(bones[skeleton.SHOULDERS[0]])
    top = max(place for place, bone in enumerate(line) if bone in trunk)
    while top and (np.linalg.norm(rig.heads[line[top - 1]] - hips) < 0.25 * leg or not rig.shift_axes[line[top]].any()):
        top -= 1
    if not rig.shift_axes[line[top]].any():
        raise MotionFillError(f"'{rig.names[line[top]]}' cannot move. Give the skeleton's root position channels.")
    followers |= dict.fromkeys(line[top:], (skeleton.PELVIS, skeleton.PELVIS, 0.0))

    # Extra spine and neck bones share the bend.
    column = [
        joint for joint in (skeleton.PELVIS, *skeleton.SPINE, skeleton.NECK, skeleton.HEAD) if bones[joint] != MISSING
    ]
    for lower, upper in pairwise(column):
        extra = [bone for bone in rig.lineage(bones[upper])[:-1] if bone not in rig.lineage(bones[lower])]
        followers |= {bone: (lower, upper, (place + 1) / (len(extra) + 1)) for place, bone in enumerate(extra)}

    # A foot with a bone for each toe bends them all.
    for ball in skeleton.BALLS:
        if bones[ball] != MISSING:
            toes = rig.children[rig.parents[bones[ball]]]
            near = [toe for toe in toes if np.linalg.norm(rig.heads[toe] - rig.heads[bones[ball]]) < 0.1 * leg]
            followers |= dict.fromkeys(near, (ball, ball, 0.0))
    return dict(sorted(followers.items())), line[top]


def _rest_rotations(rig: Rig, mapping: Mapping, sources: list[int]) -> np.ndarray:
    """The canonical rotations (22, 3, 3) of the rig's rest pose, in the character's own frame."""
    heads = rig.heads[sources] @ mapping.facing
    rest = np.tile(np.eye(3), (skeleton.COUNT, 1, 1))
    for side, outward in enumerate((_X, -_X)):
        leg = [joints[side] for joints in (skeleton.HIPS, skeleton.KNEES, skeleton.ANKLES)]
        arm = [joints[side] for joints in (skeleton.SHOULDERS, skeleton.ELBOWS, skeleton.WRISTS)]
        for (upper, lower, end), straight in ((leg, -_Z), (arm, outward)):
            rest[upper] = rot.between(straight, heads[lower] - heads[upper])
            rest[lower] = rot.between(rest[upper] @ straight, heads[end] - heads[lower]) @ rest[upper]
        rest[arm[2]] = rest[arm[1]]
        ankle, ball = leg[2], skeleton.BALLS[side]
        if mapping.bones[ball] != MISSING:  # feet rest flat, but often splayed
            rest[ankle] = rest[ball] = rot.between(-_Y, (heads[ball] - heads[ankle]) * (1, 1, 0))
    return rest


def _align_elbows(corrections: np.ndarray, world: np.ndarray) -> None:
    """Roll each arm's joints so that the model bends the elbow about the axis that these poses bend it about."""
    heads = world[..., :3, 3]
    for shoulder, elbow, wrist, sign in zip(skeleton.SHOULDERS, skeleton.ELBOWS, skeleton.WRISTS, (1, -1), strict=True):
        upper, fore = rot.unit(np.diff(heads[:, [shoulder, elbow, wrist]], axis=1)).swapaxes(0, 1)
        turned = rot.rotation_part(world[:, shoulder]) @ corrections[shoulder]
        hinge = rot.rotate(rot.transpose(turned), np.cross(upper, fore)).mean(0) - 0.1 * sign * _Z
        roll = np.arctan2(sign * hinge[2], sign * hinge[1]) - np.arctan2(
            skeleton.ELBOW_HINGE[2], skeleton.ELBOW_HINGE[1]
        )
        corrections[[shoulder, elbow, wrist]] @= rot.about_axis(0, roll)


def bind(rig: Rig, mapping: Mapping, poses: Poses) -> Binding:
    """Bone lengths are measured in `poses`, which takes in every scale between a bone and the world."""
    sources = list(mapping.bones)
    rest = _rest_rotations(rig, mapping, sources)
    corrections = rot.transpose(rot.rotation_part(rig.rest[sources])) @ mapping.facing @ rest
    for joint, parent in enumerate(skeleton.PARENTS):
        if sources[joint] == MISSING:
            sources[joint], corrections[joint] = sources[parent], corrections[parent]
    world = poses.world[:, sources]
    _align_elbows(corrections, world)

    carriers = (rot.rotation_part(world) @ corrections)[:, skeleton.CARRIERS]
    steps = world[..., :3, 3] - world[:, skeleton.CARRIERS][..., :3, 3]
    offsets = np.median(rot.rotate(rot.transpose(carriers), steps), 0)

    size = skeleton.size_of(offsets)
    heads, tails = (points[sources] @ mapping.facing for points in (rig.heads, rig.tails))
    to_world = skeleton.leg_length(offsets) / skeleton.leg_length(heads - heads[skeleton.CARRIERS])
    ankle_height = heads[skeleton.ANKLES, 2].mean() * to_world
    for ankle, ball in zip(skeleton.ANKLES, skeleton.BALLS, strict=True):
        if mapping.bones[ball] == MISSING:
            offsets[ball] = skeleton.TYPICAL_OFFSETS[ball] * size
            if 0.055 < ankle_height / size < 0.2:
                offsets[ball, 2] = skeleton.BALL_HEIGHT * size - ankle_height
            # A foot without toes rolls over its tip.
            if 0.08 < (length := (heads - tails)[ankle, 1] * to_world) / size < 0.26:
                offsets[ball, 1] = -length
    # Most rigs stand on their origin, which tells how thick their soles are.
    clearance = ankle_height + offsets[skeleton.BALLS, 2].mean()
    if not -0.005 < clearance / size < 0.06:
        clearance = skeleton.BALL_HEIGHT * size
    return Binding(rig, sources, corrections, offsets, float(clearance))
