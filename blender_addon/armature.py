"""Read an armature: its bones at rest, and its poses over time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import bpy
import numpy as np

from . import curves
from .shared.errors import MotionFillError
from .shared.rig import Poses, Rig

_HARMLESS_CONSTRAINTS = {"LIMIT_ROTATION", "LIMIT_LOCATION", "LIMIT_SCALE"}


def active(context: bpy.types.Context) -> bpy.types.Object:
    obj = context.view_layer.objects.active
    if not obj or obj.type != "ARMATURE":
        raise MotionFillError("No armature is active. Select the character's armature, then try again.")
    if obj.mode == "EDIT":
        raise MotionFillError("The armature is in Edit Mode. Switch to Pose Mode or Object Mode.")
    if obj.hide_viewport:
        raise MotionFillError("The armature is disabled in viewports, so it does not play. Enable it in the Outliner.")
    return obj


def read_rig(obj: bpy.types.Object) -> Rig:
    bones = sorted(obj.data.bones, key=lambda bone: len(bone.parent_recursive))
    index = {bone.name: place for place, bone in enumerate(bones)}

    def shift_axes(bone: bpy.types.Bone) -> np.ndarray:
        if bone.use_connect and bone.parent:
            return np.zeros((3, 3))
        return np.eye(3) if bone.use_local_location else np.array(bone.matrix).T

    return Rig(
        names=tuple(index),
        parents=tuple(index[bone.parent.name] if bone.parent else -1 for bone in bones),
        rest=np.array([bone.matrix_local for bone in bones]).reshape(-1, 4, 4),
        tails=np.array([bone.tail_local for bone in bones]).reshape(-1, 3),
        shift_axes=np.array([shift_axes(bone) for bone in bones]),
        inherits_rotation=np.array([bone.use_inherit_rotation for bone in bones]),
    )


def rotation_address(bone: bpy.types.PoseBone) -> list[curves.Address]:
    name = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}.get(bone.rotation_mode)
    return [(bone.path_from_id(name or "rotation_euler"), axis) for axis in range(4 if name else 3)]


def location_address(bone: bpy.types.PoseBone) -> list[curves.Address]:
    return [(bone.path_from_id("location"), axis) for axis in range(3)]


def check_forward_kinematics(obj: bpy.types.Object, names: Iterable[str]) -> None:
    """Refuse a rig on which keying these bones would not move them."""
    moved: dict[str, str] = {}
    for bone in obj.pose.bones:
        for constraint in bone.constraints:
            if constraint.enabled and constraint.influence and constraint.type not in _HARMLESS_CONSTRAINTS:
                chain = [bone, *bone.parent_recursive][: getattr(constraint, "chain_count", 1) or None]
                moved |= {link.name: f"the constraint '{constraint.name}'" for link in chain}
    driven = {driver.data_path for driver in obj.animation_data.drivers if not driver.mute}
    for name in names:
        bone = obj.pose.bones[name]
        if name in moved or driven & {rotation_address(bone)[0][0], location_address(bone)[0][0]}:
            raise MotionFillError(
                f"'{name}' is moved by {moved.get(name, 'a driver')}. Fill Gap needs an FK rig: "
                "turn that off, or bake the action onto the bones."
            )


def _placement(matrix: np.ndarray) -> np.ndarray:
    """An object's matrix, with uneven or mirroring scale made even. Heights stay true, and bones stay square."""
    left, _, right = np.linalg.svd(matrix[:3, :3])
    even = matrix.copy()
    even[:3, :3] = left @ right * np.linalg.norm(matrix[2, :3])
    if np.linalg.det(even) < 0:
        even[0] *= -1
    return even


@contextmanager
def sampler(obj: bpy.types.Object, rig: Rig) -> Iterator[Callable[[np.ndarray], Poses]]:
    """Gives a function from frames to poses. It plays the rig alone in a scene of its own, which spares evaluating
    the skin and leaves the animator's scene on its frame."""
    order = [obj.pose.bones.find(name) for name in rig.names]

    def matrices(evaluated: bpy.types.Object, name: str) -> np.ndarray:
        values = np.empty((len(order), 4, 4), np.float32)
        evaluated.pose.bones.foreach_get(name, values.ravel())
        return values[order].swapaxes(1, 2)

    def sample(frames: np.ndarray) -> Poses:
        world, basis = np.empty((2, len(frames), len(order), 4, 4))
        for row, frame in enumerate(frames):
            scene.frame_set(int(frame // 1), subframe=frame % 1)
            evaluated = obj.evaluated_get(scene.view_layers[0].depsgraph)
            placement, pose = np.array(evaluated.matrix_world), matrices(evaluated, "matrix")
            if not np.isfinite(placement).all() or not np.isfinite(pose).all():
                raise MotionFillError(f"The pose at frame {frame:g} holds NaN. Reset that pose and key it again.")
            world[row], basis[row] = _placement(placement) @ pose, matrices(evaluated, "matrix_basis")
        return Poses(world, basis)

    scene = bpy.data.scenes.new("MotionFill")
    try:
        scene.render.fps, scene.render.fps_base = bpy.context.scene.render.fps, bpy.context.scene.render.fps_base
        scene.collection.objects.link(obj)
        yield sample
    finally:
        bpy.data.scenes.remove(scene)
