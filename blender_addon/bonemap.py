"""Which bone is which joint: found, corrected by the animator, or read from a preset."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import bpy
import numpy as np

from . import armature, curves
from .shared import skeleton
from .shared.errors import MotionFillError
from .shared.hidden import deforming_skeleton, usual_pose
from .shared.mapping import MAX_BONES, MISSING, Mapping, map_rig, named_mapping
from .shared.rig import Rig
from .standin import stand_in

FORMAT = 1
_found: dict[int, tuple[Rig, Mapping]] = {}  # by a hash of the bones; mapping 700 of them takes a while


def _skeletons(obj: bpy.types.Object, rig: Rig) -> Iterator[Rig]:
    """The sets of bones to look in, likeliest first."""
    deforming = [index for index, bone in enumerate(obj.data.bones) if bone.use_deform]
    if len(deforming) == len(rig.names):
        skins = [child for child in obj.children_recursive if child.type == "MESH"]
        groups = {group.name for skin in skins for group in skin.vertex_groups}
        deforming = [index for index in deforming if rig.names[index] in groups]
    lineages = {rig.names[link] for bone in deforming for link in rig.lineage(bone)}
    plain = not any(obj.pose.bones[name].constraints for name in lineages)
    if plain:
        yield rig
    if 12 <= len(deforming) < len(rig.names):
        yield deforming_skeleton(rig, deforming)
    if not plain:
        yield rig


def _search(obj: bpy.types.Object, rig: Rig) -> tuple[Rig, Mapping]:
    key = hash((rig.names, rig.parents, rig.rest.tobytes(), tuple(bone.use_deform for bone in obj.data.bones)))
    errors = []
    for option in _skeletons(obj, rig) if key not in _found else ():
        try:
            mapping = map_rig(option)
        except MotionFillError as error:
            errors.append(error)
            continue
        if len(_found) > 16:
            _found.clear()
        _found[key] = option, mapping
        break
    if key not in _found:
        raise errors[-1]
    return _found[key]


def names_of(rig: Rig, mapping: Mapping) -> list[str]:
    return ["" if bone == MISSING else rig.names[bone] for bone in mapping.bones]


def find(obj: bpy.types.Object, automatic: bool) -> tuple[Rig, Mapping]:
    """The mapping, on the whole rig. If its rest pose is no human pose, the rig comes back in its usual pose."""

    def attempt(rig: Rig) -> tuple[Rig, Mapping]:
        if not automatic:
            return rig, named_mapping(rig, [getattr(obj.motionfill.bones, joint) for joint in skeleton.JOINTS])
        option, mapping = _search(obj, rig)
        bones = tuple(rig.names.index(name) if name else MISSING for name in names_of(option, mapping))
        return rig, Mapping(bones, mapping.facing)

    rig = armature.read_rig(obj)
    try:
        return attempt(rig)
    except MotionFillError:
        if curves.container(obj) and len(rig.names) <= MAX_BONES:
            first, last = obj.animation_data.action.frame_range
            frames = curves.clock(obj).to_scene(np.linspace(first, last, 24))
            with suppress(MotionFillError, np.linalg.LinAlgError), stand_in(obj) as stand:
                world = stand.sample(rig.names, frames, bases=False)[0].world
                world[..., :3, :] /= abs(obj.matrix_world.median_scale)
                return attempt(usual_pose(rig, world))
        raise


def save_preset(obj: bpy.types.Object, path: Path) -> None:
    bones = dict(zip(skeleton.JOINTS, names_of(*find(obj, obj.motionfill.auto_bones)), strict=True))
    path.write_text(json.dumps({"format": FORMAT, "bones": bones}, ensure_ascii=False, indent=1), "utf-8")


def load_preset(obj: bpy.types.Object, path: Path) -> None:
    rig = armature.read_rig(obj)
    try:
        preset = json.loads(path.read_text("utf-8-sig"))
        if preset["format"] != FORMAT:
            raise MotionFillError(f"{path.name} was saved by a newer MotionFill. Update the add-on.")
        names = [str(preset["bones"].get(joint, "")) for joint in skeleton.JOINTS]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise MotionFillError(f"{path.name} is not a bone map. Choose a file that Save Preset wrote.") from error
    # Mixamo numbers its prefix, and importers add others.
    bare = {name.rpartition(":")[2]: name for name in rig.names}
    names = [name if name in rig.names else bare.get(name.rpartition(":")[2], name) for name in names]
    if missing := [name for name in names if name and name not in rig.names]:
        raise MotionFillError(f"'{obj.name}' has no bone '{missing[0]}'. Choose a preset that was made for this rig.")
    obj.motionfill.show_bones(names, False)
