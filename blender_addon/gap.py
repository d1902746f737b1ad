"""One Fill Gap: from an armature's keys to a request, and from a candidate back to its channels."""

import hashlib
from dataclasses import dataclass

import bpy
import numpy as np

from . import armature, curves
from .keyposes import KeyPoses, key_times
from .shared import skeleton
from .shared.binding import Binding, bind, posed_bones
from .shared.channels import respell, to_channels
from .shared.easing import ease_through
from .shared.errors import MotionFillError
from .shared.floor import floor_samples, planted_height
from .shared.jobs import FillRequest, check_size
from .shared.mapping import MISSING, map_rig
from .shared.rig import Poses, Posing
from .shared.rotations import heading
from .shared.skeleton import Motion
from .splice import NEAREST_KEY, Edit


@dataclass(frozen=True)
class Track:
    """A bone's rotation or location, as the animator left it, at the range's frames."""

    bone: int
    mode: str | None  # the rotation mode; None for a location
    addresses: list[curves.Address]
    values: np.ndarray  # (T, C)
    keyed: np.ndarray  # (T, C) bool

    def through_keys(self, posing: Posing, times: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, ...]:
        """New values that meet every key exactly, with the sign and offset that respell those keys. All (T, C)."""
        fixed = self.keyed | known[:, None]
        whole = fixed.all(1)
        partly = fixed.any(1) & ~whole
        values = to_channels(posing.rotations[self.bone], self.mode) if self.mode else posing.location.copy()
        values[whole] = self.values[whole]
        sign, offset = np.ones_like(values), np.zeros_like(values)
        if self.mode:
            sign, offset = respell(values, self.mode)
            values = sign * values + offset
            for row in np.flatnonzero(partly):
                signs, offsets = respell(np.stack([values[row], self.values[row]]), self.mode)
                sign[row], offset[row] = signs[1], offsets[1]
        for axis in np.flatnonzero(fixed[partly].any(0)):
            misses = (sign * self.values + offset - values)[fixed[:, axis], axis]
            values[:, axis] += ease_through(times, fixed[:, axis], misses)
        return values, sign, offset


@dataclass(frozen=True)
class Gap:
    """Holds nothing of Blender's, so it is safe across undo and file load."""

    request: FillRequest
    inside: slice  # the range, among the request's frames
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


def _check_writable(obj: bpy.types.Object, addresses: list[curves.Address], start: float, end: float) -> None:
    existing, animation = curves.by_address(obj), obj.animation_data
    for curve in (existing[address] for address in addresses if address in existing):
        if curve.lock or curve.mute or (curve.group and (curve.group.lock or curve.group.mute)):
            raise MotionFillError(f"The curve of {curve.data_path} is locked or muted. Unlock and enable it.")
        first, last = curve.range()
        covered = first <= start + curves.SAME_TIME and last >= end - curves.SAME_TIME
        if curve.sampled_points or any(not (m.mute or (m.type == "CYCLES" and covered)) for m in curve.modifiers):
            raise MotionFillError(
                f"The curve of {curve.data_path} has a modifier or samples. Mute it, or bake it to keys."
            )
    # A new curve would hide what the NLA plays on that channel, on every frame.
    for track in animation.nla_tracks if animation.use_nla else ():
        for strip in (strip for strip in track.strips if strip.action and not strip.mute and not track.mute):
            played = getattr(curves.holder(strip), "fcurves", ())
            if hidden := {(curve.data_path, curve.array_index) for curve in played} & (set(addresses) - set(existing)):
                raise MotionFillError(
                    f"{min(hidden)[0]} is animated only by the NLA track '{track.name}'. Key it too, or mute the track."
                )


def _frames(start: float, end: float, poses: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times to sample from `start` to `end`, and which of them are key poses."""
    poses = np.union1d(poses[(poses > start + NEAREST_KEY) & (poses < end - NEAREST_KEY)], (start, end))
    keys = keys[(keys > start) & (keys < end) & ~curves.near(keys, poses, NEAREST_KEY)]
    whole = np.arange(np.floor(start) + 1, end)
    whole = whole[~curves.near(whole, np.union1d(poses, keys), NEAREST_KEY)]
    frames = np.union1d(np.union1d(poses, keys), whole)
    # Key poses a frame apart leave nothing to fill, even when they fall between whole frames.
    after = np.searchsorted(poses, frames).clip(1, len(poses) - 1)
    return frames, np.isin(frames, poses) | (poses[after] - poses[after - 1] <= 1 + NEAREST_KEY)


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

    frames, known = _frames(start, end, key_poses.times, key_times(key_poses.body_curves))
    if known.all():
        raise MotionFillError(
            f"Every frame from {start:g} to {end:g} is a key pose already. Delete the keys that you want filled."
        )
    free = np.flatnonzero(~known)
    frames, known = frames[free[0] - 1 : free[-1] + 2], known[free[0] - 1 : free[-1] + 2]
    before, after = key_poses.context(frames[0], -1, fps)[::-1], key_poses.context(frames[-1], 1, fps)
    inside, every = slice(len(before), len(before) + len(frames)), np.concatenate([before, frames, after])

    existing = curves.by_address(obj)

    def track(bone: int, mode: str | None, addresses: list[curves.Address]) -> Track:
        _check_writable(obj, addresses, frames[0], frames[-1])
        values, keyed = np.empty((len(frames), len(addresses))), np.zeros((len(frames), len(addresses)), bool)
        for axis, address in enumerate(addresses):
            if (curve := existing.get(address)) and curve.keyframe_points:
                values[:, axis] = [curve.evaluate(frame) for frame in frames]
                keyed[:, axis] = curves.near(frames, curves.column(curve, "co")[:, 0])
            else:
                values[:, axis] = curves.get_value(obj, address)
        return Track(bone, mode, addresses, values, keyed)

    bones = {bone: obj.pose.bones[rig.names[bone]] for bone in posed}
    turned = {index: track(index, bone.rotation_mode, armature.rotation_address(bone)) for index, bone in bones.items()}
    moved = track(mover, None, armature.location_address(bones[mover]))

    samples = key_poses.times[floor_samples(len(key_poses.times))]
    with curves.keeping_unkeyed_pose(obj), armature.sampler(obj, rig) as sample:
        sampled, guide = sample(samples), sample(every)
    if np.abs(np.linalg.det(guide.world[:, list(posed)])).min() < 1e-18:
        raise MotionFillError("A bone of the body is scaled to nothing in this range. Clear its scale.")
    binding = bind(rig, mapping, guide[np.pad(known, (len(before), len(after)), constant_values=True)])
    if obj.motionfill.auto_floor:
        planted = planted_height(binding.to_motion(sampled), samples / fps, binding.clearance)
    else:
        planted = obj.motionfill.floor + binding.clearance

    keyed, placed = np.ones((len(every), skeleton.COUNT), bool), np.ones(len(every), bool)
    for joint, bone in enumerate(mapping.bones):
        keyed[inside, joint] = known | (bone != MISSING and turned[bone].keyed.all(1))
    placed[inside] = known | moved.keyed.all(1)
    motion = binding.to_motion(guide)
    yaw = heading(motion.rotations[:, skeleton.PELVIS])
    request = FillRequest(every, fps, motion, keyed, placed, yaw, planted, candidates, seed, variety)
    return Gap(request, inside, binding, guide[inside], [*turned.values(), moved])
