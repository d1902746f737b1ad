"""The demo in Blender: the same key poses on two characters, one of them filled."""

import bpy
import numpy as np
import takes


def _dress(obj: bpy.types.Object, colour: tuple[float, ...]) -> None:
    """A capsule-like limb on every bone."""
    material = bpy.data.materials.new(obj.name)
    material.diffuse_color = colour
    for bone in obj.data.bones:
        bpy.ops.mesh.primitive_uv_sphere_add(segments=16, ring_count=8)
        limb = bpy.context.object
        radius = {"pelvis": 0.13, "spine": 0.12, "head": 0.09}.get(bone.name.rstrip("123"), 0.05)
        limb.name, limb.scale = bone.name, (radius, bone.length / 2 + 0.03, radius)
        limb.parent, limb.parent_type, limb.parent_bone, limb.location.y = obj, "BONE", bone.name, -bone.length / 2
        limb.data.materials.append(material)
        limb.data.shade_smooth()
        limb.hide_select = True


def main(bvh: str, frames: list[int], blend: str) -> None:
    filled = takes.load(bvh)
    takes.keep_only(filled, takes.all_points(filled), np.array(frames))
    blocked = filled.copy()
    blocked.animation_data.action = filled.animation_data.action.copy()
    bpy.context.collection.objects.link(blocked)
    filled.name, blocked.name, blocked.location.x = "Filled", "Blocking", 1.5

    bpy.ops.motionfill.fill_gap(frame_start=frames[0], frame_end=frames[-1], candidates=1)
    bpy.ops.motionfill.accept()

    _dress(filled, (0.85, 0.4, 0.2, 1))
    _dress(blocked, (0.6, 0.6, 0.6, 1))
    bpy.context.view_layer.objects.active = filled
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = frames[0], frames[-1]
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(filepath=blend)
