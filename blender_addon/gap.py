"""One Fill Gap: from an armature's keys to a request, and from a candidate back to its channels."""

import hashlib
from dataclasses import dataclass

import bpy
import numpy as np

from . import armature, curves
from .keyposes import KeyPoses
from .shared import skeleton
from .shared.binding import Binding, bind, posed_bones
from .shared.errors import MotionFillError
from .shared.floor import floor_samples, is_standing, planted_height
from .shared.jobs import FillRequest, check_size
from .shared.mapping import map_rig
from .shared.rig import Poses
from .shared.rotations import heading
from .shared.skeleton import Motion
from .splice import Edit
from .tracks import Track, read_tracks


@dataclass(frozen=True)
class Gap:
    """Holds nothing of Blender's, so it is safe across undo and file load."""

    request: FillRequest
    inside: np.ndarray  # which of the request's frames are in the range
    binding: Binding
    guide: Poses  # over the range
    tracks: list[Track]

    @property
    def floor(self) -> float:
        return self.request.planted_height - self.binding.clearance

    def edits(self, candidate: Motion) -> list[Edit]:
        times, known = self.request.frames[self.inside], self.request.known[self.inside]
        posing, edits = self.binding.to_posing(candidate[self.inside], self.guide), []
        for track in self.tracks:
            values, sign, offset = track.through_keys(posing, times, known)
            if not np.allclose(values, track.values, rtol=0, atol=1e-6):
                group = self.binding.rig.names[track.bone]
                columns = zip(track.addresses, values.T, sign.T, offset.T, strict=True)
                edits += [Edit(address, group, times, *rest) for address, *rest in columns]
        return edits


def fingerprint(obj: bpy.types.Object) -> bytes:
    """Changes when a result made for this armature would no longer fit it."""
    digest = hashlib.sha256(repr([(bone.name, bone.rotation_mode) for bone in obj.pose.bones]).encode())
    for address, curve in curves.by_address(obj).items():
        digest.update(repr(address).encode() + curves.column(curve, "co").tobytes())
    return digest.digest()


def _check_action(obj: bpy.types.Object) -> None:
    animation = obj.animation_data
    if not curves.container(obj):
        raise MotionFillError(f"'{obj.name}' has no keys in an active action. Key at least two poses, then try again.")
    if animation.action.library:
        raise MotionFillError(f"The action '{animation.action.name}' is linked from another file. Make it local.")
    if animation.use_tweak_mode or animation.action_blend_type != "REPLACE" or animation.action_influence < 1:
        raise MotionFillError(
            "The action is tweaked or blended in the NLA. Make it the active action, with Replace at full influence."
        )
    if obj.data.pose_position == "REST":
        raise MotionFillError("The armature shows its Rest Position. Switch it to Pose Position.")


def read_gap(
    obj: bpy.types.Object, start: float | None, end: float | None, candidates: int, seed: int, variety: float
) -> Gap:
    scene, rig = bpy.context.scene, armature.read_rig(obj)
    fps = scene.render.fps / scene.render.fps_base
    mapping = map_rig(rig)
    _check_action(obj)
    posed, mover = posed_bones(rig, mapping)
    names = [rig.names[bone] for bone in posed]
    armature.check_forward_kinematics(obj, names)
    key_poses = KeyPoses.read(obj, names)
    start, end = key_poses.range(start, end, scene.frame_current_final)
    check_size(end - start, fps, candidates)

    frames, known = key_poses.frames(start, end)
    tracks = read_tracks(obj, rig, list(posed), mover, frames)
    before, after = key_poses.context(frames[0], -1, fps)[::-1], key_poses.context(frames[-1], 1, fps)
    every, margins = np.concatenate([before, frames, after]), (len(before), len(after))

    samples = key_poses.times[floor_samples(len(key_poses.times))]
    with curves.keeping_unkeyed_pose(obj), armature.sampler(obj, rig) as sample:
        sampled, guide = sample(samples), sample(every)
    if np.abs(np.linalg.det(guide.world[:, list(posed)])).min() < 1e-18:
        raise MotionFillError("A bone of the body is scaled to nothing in this range. Clear its scale.")
    binding = bind(rig, mapping, guide[np.pad(known, margins, constant_values=True)])
    motion = binding.to_motion(guide)
    if obj.motionfill.auto_floor:
        planted = planted_height(binding.to_motion(sampled), samples / fps, binding.clearance)
    else:
        planted = obj.motionfill.floor + binding.clearance

    # Past the action's ends the curves only hold. A character standing there is at rest; one in mid-stride is not.
    shown = is_standing(motion, planted) | ((every >= key_poses.times[0]) & (every <= key_poses.times[-1]))
    turned = {track.bone: track.keyed.all(1) for track in tracks if track.mode}
    keyed = np.column_stack([known | turned.get(bone, False) for bone in mapping.bones])
    keyed = np.pad(keyed, (margins, (0, 0)), constant_values=True)[shown]
    placed = np.pad(known | tracks[-1].keyed.all(1), margins, constant_values=True)[shown]
    yaw = heading(motion.rotations[shown, skeleton.PELVIS])
    request = FillRequest(every[shown], fps, motion[shown], keyed, placed, yaw, planted, candidates, seed, variety)
    return Gap(request, np.isin(request.frames, frames), binding, guide[np.isin(every, frames)], tracks)
