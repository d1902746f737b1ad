"""The demo in Blender: the same key poses on two characters, one of them filled; a room; and a group."""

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


def _blocked(path: str, frames: list[int], alone: bool) -> bpy.types.Object:
    obj = takes.load(path, alone)
    takes.keep_only(obj, takes.all_points(obj), np.array(frames))
    return obj


def _fill(frames: list[int]) -> None:
    bpy.ops.motionfill.fill_gap(frame_start=frames[0], frame_end=frames[-1], candidates=1)
    bpy.ops.motionfill.accept()


def _room(path: str, frames: list[int], meshes: list[tuple[list, list]]) -> None:
    obj = _blocked(path, frames, False)
    obj.name, obj.location.x = "In the Room", -5
    for vertices, faces in meshes:
        prop = bpy.data.objects.new("Room", bpy.data.meshes.new("Room"))
        prop.data.from_pydata(vertices, [], faces)
        prop.location = obj.location
        bpy.context.collection.objects.link(prop)
    bpy.context.view_layer.update()
    _fill(frames)
    _dress(obj, (0.25, 0.5, 0.8, 1))


def _group(last: int) -> None:
    bpy.context.view_layer.objects.active, bpy.context.scene.cursor.location = None, (6, -2, 0)
    for prompt in ("shakes hands with them", "walks up to them", "watches them"):
        bpy.ops.motionfill.add_character(prompt=prompt, frame_start=0, frame_end=last, candidates=1)
        bpy.ops.motionfill.accept()


def main(walk: tuple[str, list[int]], room: tuple[str, list[int]], meshes: list[tuple[list, list]], blend: str) -> None:
    filled = _blocked(*walk, True)
    blocked = filled.copy()
    blocked.animation_data.action = filled.animation_data.action.copy()
    bpy.context.collection.objects.link(blocked)
    filled.name, blocked.name, blocked.location.x = "Filled", "Blocking", 1.5

    _fill(walk[1])
    _dress(filled, (0.85, 0.4, 0.2, 1))
    _dress(blocked, (0.6, 0.6, 0.6, 1))
    _room(*room, meshes)
    _group(room[1][-1])
    bpy.context.view_layer.objects.active = filled
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = 0, room[1][-1]
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(filepath=blend)
